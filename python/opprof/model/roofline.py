"""Where an op stands against the machine's limits. docs/reference/roofline.md describes each attribute."""

from dataclasses import dataclass
from typing import NamedTuple

from opprof.model.record import Record

MEMORY, ARITHMETIC, OVERHEAD = "memory", "arithmetic", "overhead"
# A verdict on less of a row's time than this would be taken for one on the row.
LEAST_JUDGED_SHARE = 0.25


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
    def is_loose(self) -> bool:
        """Too little of the time has a model of its work, so the figures below are only bounds."""
        tight_ns = sum(point.time_ns for point in self.points if not point.is_loose)
        return tight_ns < LEAST_JUDGED_SHARE * sum(point.time_ns for point in self.points)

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
        points = self._judged
        return sum(point.limit_ns for point in points) / sum(point.time_ns for point in points)

    @property
    def headroom_ns(self) -> float:
        return sum(point.headroom_ns for point in self._judged)

    @property
    def _judged(self) -> tuple[RooflinePoint, ...]:
        return self.points if self.is_loose else tuple(point for point in self.points if not point.is_loose)

    @property
    def _main_point(self) -> RooflinePoint:
        """A point of the limit under which most time was spent."""
        times_ns: dict[str, float] = {}
        for point in self._judged:
            times_ns[point.limit_name] = times_ns.get(point.limit_name, 0) + point.time_ns
        return max(self._judged, key=lambda point: times_ns[point.limit_name])
