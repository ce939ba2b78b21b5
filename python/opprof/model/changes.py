"""What differs between two sets of runs. A change is a fraction: 0.2 is 20 % more. `None` means unknown."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

Verdict = Literal["faster", "slower", "same", "too noisy", "added", "removed"]
Gate = Literal["time", "calls", "bytes"]

# Calls whose mean sizes differ by no more than this factor are of like size.
LIKE_SIZE = 1.1


@dataclass(frozen=True)
class Side:
    """A row in the old runs or in the new ones. Each tuple has a figure for each run."""

    calls_by_run: tuple[float, ...]
    total_ns_by_run: tuple[float, ...]
    bytes_by_run: tuple[float, ...] | None
    gil_ns: float
    is_sampled: bool = False

    @property
    def calls(self) -> float:
        return statistics.fmean(self.calls_by_run)

    @property
    def bytes(self) -> float | None:
        return None if self.bytes_by_run is None else statistics.fmean(self.bytes_by_run)

    @property
    def total_ns(self) -> float:
        return _typical(self.total_ns_by_run)

    @property
    def mean_ns(self) -> float:
        """Unlike `total_ns`, this adds up over rows."""
        return statistics.fmean(self.total_ns_by_run)

    @property
    def call_ns_by_run(self) -> tuple[float, ...]:
        """Of the runs that made a call."""
        return tuple(
            ns / calls for ns, calls in zip(self.total_ns_by_run, self.calls_by_run, strict=True) if calls
        )

    @property
    def call_ns(self) -> float | None:
        return _typical(times_ns) if (times_ns := self.call_ns_by_run) else None


@dataclass(frozen=True)
class Change:
    """The verdict is about `total_change`, which is of the row's whole time in a run.

    `time_change` is of the time for each call; in a total, of the time for each run. The figures that end in
    `_low` and `_high` bound these two, allowing for the number of rows that were looked at.
    """

    name: str
    old: Side
    new: Side
    verdict: Verdict
    time_change: float | None
    time_low: float | None = None
    time_high: float | None = None
    old_name: str | None = None  # Of a line that has moved.
    total_change: float | None = None
    total_low: float | None = None
    total_high: float | None = None

    @property
    def delta_ns(self) -> float:
        """The time that it added to a run, or below 0, saved."""
        return self.new.mean_ns - self.old.mean_ns

    @property
    def call_change(self) -> float | None:
        """`time_change`, if the calls are of like size. Where sizes are unknown, their number must agree."""
        old, new = self.old, self.new
        if not (old.calls and new.calls):
            return None
        if old.bytes and new.bytes:
            growth = (new.bytes / new.calls) / (old.bytes / old.calls)
            return self.time_change if 1 / LIKE_SIZE <= growth <= LIKE_SIZE else None
        return self.time_change if old.calls == new.calls and not (old.bytes or new.bytes) else None

    @property
    def calls_change(self) -> float | None:
        return change_of(self.old.calls, self.new.calls)

    @property
    def bytes_change(self) -> float | None:
        return change_of(self.old.bytes, self.new.bytes)


@dataclass(frozen=True)
class PartChanges:
    """One phase of one configuration of llama.cpp. `settings` says which, as in "tg16, 2 threads".

    PyTorch's prefill and decoding are parts too, with no settings or rows.
    """

    phase: str
    settings: str
    token_time: Change | None  # Its times are for one token.
    rows: tuple[Change, ...]

    @property
    def old_tokens_per_second(self) -> float | None:
        return None if self.token_time is None else _per_second(self.token_time.old)

    @property
    def new_tokens_per_second(self) -> float | None:
        return None if self.token_time is None else _per_second(self.token_time.new)


def _per_second(side: Side) -> float | None:
    return 1e9 / side.total_ns if side.total_ns else None


@dataclass(frozen=True)
class Regression:
    row: Change
    gate: Gate
    change: float


@dataclass(frozen=True)
class Changes:
    """The rows are in order of how much time they gained or lost. `total` and `rows` are of ops alone."""

    by: str
    total: Change
    rows: tuple[Change, ...]
    old_runs: int
    new_runs: int
    notes: tuple[str, ...]
    _: KW_ONLY
    wall: Change | None = None  # Without imports, if both sides were sampled.
    budget: tuple[Change, ...] = ()  # The wall time by kind.
    outside: tuple[Change, ...] = ()  # The rows of time outside ops.
    old_name: str = ""
    new_name: str = ""
    in_turns: bool = False
    parts: tuple[PartChanges, ...] = ()
    about: tuple[tuple[str, tuple[str, ...], tuple[str, ...]], ...] = ()  # A title, and each side's texts.

    @property
    def token_times(self) -> list[Change]:
        """Of the parts that both sides have."""
        times = (part.token_time for part in self.parts)
        return [time for time in times if time is not None and time.verdict not in ("added", "removed")]


def change_of(old: float | None, new: float | None) -> float | None:
    if old is None or new is None:
        return None
    return new / old - 1 if old else math.inf if new else 0.0


def _typical(times_ns: Sequence[float]) -> float:
    """The geometric mean, as noise scales a time. Equal times give that very time."""
    if min(times_ns) == max(times_ns):
        return times_ns[0]
    return statistics.geometric_mean(times_ns) if min(times_ns) > 0 else statistics.fmean(times_ns)
