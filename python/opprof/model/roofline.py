"""Where an op stands against the machine's limits. docs/roofline.md describes each attribute."""

from dataclasses import dataclass
from typing import NamedTuple

from opprof.model.record import Record

MEMORY, ARITHMETIC, OVERHEAD = "memory", "arithmetic", "overhead"


class RooflinePoint(NamedTuple):
    """One record, which is one line and one size, against the limit for that size."""

    record: Record
    bound: str
    level: str | None
    time_ns: float
    limit_ns: float
    is_loose: bool  # The op does more than its bytes and operations say, so the limit is out of reach.

    @property
    def share(self) -> float:
        return self.limit_ns / self.time_ns

    @property
    def headroom_ns(self) -> float:
        return max(0, self.time_ns - self.limit_ns)

    @property
    def limit_name(self) -> str:
        return "compute" if self.bound == ARITHMETIC else self.level or self.bound


@dataclass(frozen=True)
class Roofline:
    points: tuple[RooflinePoint, ...]
    is_partial: bool

    @property
    def bound(self) -> str:
        return self._main_point.bound

    @property
    def level(self) -> str | None:
        return self._main_point.level

    @property
    def limit_name(self) -> str:
        return self._main_point.limit_name

    @property
    def share(self) -> float:
        return sum(point.limit_ns for point in self.points) / sum(point.time_ns for point in self.points)

    @property
    def headroom_ns(self) -> float:
        return sum(point.headroom_ns for point in self.points)

    @property
    def is_loose(self) -> bool:
        return sum(point.headroom_ns for point in self.points if point.is_loose) > 0.1 * self.headroom_ns

    @property
    def _main_point(self) -> RooflinePoint:
        """A point of the limit under which most time was spent."""
        times_ns: dict[str, float] = {}
        for point in self.points:
            times_ns[point.limit_name] = times_ns.get(point.limit_name, 0) + point.time_ns
        return max(self.points, key=lambda point: times_ns[point.limit_name])
