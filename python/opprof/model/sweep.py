"""Bandwidth against size, as `opprof.load_sweep` gives it. `None` means unknown."""

from dataclasses import dataclass

from opprof.model.limits import Limits


@dataclass(frozen=True)
class Point:
    """One benchmark over its repetitions. The deviations are the sample's, and need two repetitions."""

    name: str
    bytes: int | None
    repetitions: int
    mean_bytes_per_second: float | None
    stddev_bytes_per_second: float | None
    mean_ns: float
    stddev_ns: float | None


@dataclass(frozen=True)
class Series:
    """A pattern with its ids, such as a pair of devices. `label` says in words what the ids mean."""

    name: str
    pattern: str
    ids: tuple[str, ...]
    label: str
    points: tuple[Point, ...]

    @property
    def sized_points(self) -> tuple[Point, ...]:
        return tuple(point for point in self.points if point.bytes is not None)


@dataclass(frozen=True)
class Sweep:
    series: tuple[Series, ...]
    warnings: tuple[str, ...] = ()
    limits: Limits | None = None

    def by_pattern(self) -> dict[str, list[Series]]:
        """The series that have sizes, for each pattern."""
        patterns: dict[str, list[Series]] = {}
        for series in self.series:
            if series.sized_points:
                patterns.setdefault(series.pattern, []).append(series)
        return patterns
