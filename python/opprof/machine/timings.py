"""Every repetition of a sweep, and the bounds that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import NamedTuple

from opprof import _native

# A repetition was disturbed if its slowest thread was off its CPU for more than this part of it.
_DISTURBED = 0.1
_BUSY_POINTS = 0.1
_BUSY_TIME = 0.2


class Line(NamedTuple):
    """A pattern on some threads, or from one place to another."""

    pattern: str
    threads: int | None = None
    places: tuple[str, ...] = ()


class Repetition(NamedTuple):
    work: float  # bytes, or operations
    wall_ns: int
    cpu_ns: int
    way: str

    @property
    def is_disturbed(self) -> bool:
        return self.cpu_ns < (1 - _DISTURBED) * self.wall_ns


@dataclass
class Timings:
    lines: dict[Line, dict[int, list[Repetition]]] = field(default_factory=dict)
    # The runs that chose each point's way count towards its best, and not towards its mean.
    trials: dict[tuple[Line, int], list[Repetition]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, line: Line, size_bytes: int, measurement: _native.ProbeMeasurement) -> None:
        self.lines.setdefault(line, {}).setdefault(size_bytes, []).extend(repetitions_of(measurement))
        trials = (Repetition(run.work, run.wall_ns, run.cpu_ns, "") for run in measurement.trials)
        self.trials.setdefault((line, size_bytes), []).extend(trials)

    def best_points(self, line: Line) -> tuple[tuple[int, float], ...]:
        return tuple(
            (size, best_rate(runs + self.trials[line, size]))
            for size, runs in sorted(self.lines[line].items())
        )

    @property
    def is_busy(self) -> bool:
        """Whether other work took the CPUs so often that even the best repetitions are in doubt."""
        points = [runs for sizes in self.lines.values() for runs in sizes.values()]
        spoiled = sum(all(run.is_disturbed for run in runs) for runs in points)
        wall_ns = sum(run.wall_ns for runs in points for run in runs)
        cpu_ns = sum(run.cpu_ns for runs in points for run in runs)
        return spoiled > _BUSY_POINTS * len(points) or cpu_ns < (1 - _BUSY_TIME) * wall_ns


def repetitions_of(measurement: _native.ProbeMeasurement) -> list[Repetition]:
    return [Repetition(run.work, run.wall_ns, run.cpu_ns, measurement.way) for run in measurement.samples]


def best_rate(runs: Sequence[Repetition]) -> float:
    """If all were disturbed, the time off the CPU is left out: a bound must err on the fast side."""
    calm = [run.work / run.wall_ns for run in runs if not run.is_disturbed]
    return float(f"{1e9 * max(calm or (run.work / run.cpu_ns for run in runs)):.4g}")


def timestamp() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")
