"""The `limits` section: the most that the profiled machine can move and compute.

Every rate is the best of several repetitions, and every lookup errs on the fast side: it is a bound.
"""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

from opprof.model.file.checks import BadValue, unexpected
from opprof.model.file.schema import decode, encode
from opprof.model.frozen import FrozenDict

MEMORY = "memory"
# The part of each pattern's traffic that is read. `update` writes what it read back in place.
READ_SHARES = {"read": 1.0, "write": 0.0, "copy": 1 / 2, "triad": 2 / 3, "update": 1 / 2}
# Some processors write zeros twice as fast as other data. That rate is only for an op that reads no array.
ZERO = "zero"
_SCALAR_BYTES = 64


def _at_least_one(wanted: str, value: float) -> float:
    if value < 1:
        raise unexpected(value, wanted)
    return value


Count = Annotated[int, partial(_at_least_one, "a whole number from 1 up")]
Rate = Annotated[float, partial(_at_least_one, "a rate of 1 or more")]


def _ascending(points: tuple[tuple[int, float], ...]) -> tuple[tuple[int, float], ...]:
    if not points:
        raise BadValue("is empty")
    return tuple(sorted(points))


@dataclass(frozen=True)
class Cache:
    """`size_bytes` is what one thread can use, and `total_bytes` what all of them can."""

    name: str
    size_bytes: Count
    total_bytes: Count | None = None
    line_bytes: Count | None = None
    ways: Count | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)

    def bytes_for(self, threads: int | None) -> int:
        total_bytes = self.total_bytes or self.size_bytes
        return total_bytes if threads is None else min(total_bytes, threads * self.size_bytes)


@dataclass(frozen=True)
class Curve:
    """Pairs of the distinct bytes touched, ascending, and the bytes read and written each second.

    A transfer between two memories, such as `host_to_device_pinned`, counts each byte once.
    """

    pattern: str
    points: Annotated[tuple[tuple[Count, Rate], ...], _ascending]
    threads: Count = 1
    extra: FrozenDict = field(default_factory=FrozenDict)

    def at(self, size_bytes: float) -> float:
        """For 3 MB, the best rate measured at 2 MB or more, as less data is never slower to move."""
        below = max(0, bisect_right(self.points, size_bytes, key=lambda point: point[0]) - 1)
        return max(rate for _, rate in self.points[below:])


@dataclass(frozen=True)
class Peak:
    dtype: str
    flops_per_second: Rate
    threads: Count = 1
    extra: FrozenDict = field(default_factory=FrozenDict)


@dataclass(frozen=True)
class DeviceLimits:
    """In a lookup, `threads` is how many the op may use, `None` for all. What is unknown gives `None`."""

    device: str
    name: str | None = None
    threads: Count = 1
    instructions: str | None = None
    caches: tuple[Cache, ...] = ()
    bandwidth: tuple[Curve, ...] = ()
    arithmetic: tuple[Peak, ...] = ()
    # What the first write to newly mapped memory costs, without and with a request for huge pages.
    fresh_ns_per_byte: float | None = None
    fresh_huge_ns_per_byte: float | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)

    def level(self, size_bytes: float, threads: int | None = 1) -> str:
        """The smallest cache that holds this many distinct bytes, such as `"L2"`, or `MEMORY`."""
        for cache in sorted(self.caches, key=lambda cache: cache.size_bytes):
            if size_bytes <= cache.bytes_for(threads):
                return cache.name
        return MEMORY

    def bytes_per_second(self, pattern: str, size_bytes: float, threads: int | None = 1) -> float | None:
        curves = [curve for curve in self.bandwidth if curve.pattern == pattern]
        # Each thread has only its share of the data to keep in its caches.
        alone = [curve.at(size_bytes / (threads or 1)) for curve in curves if curve.threads == 1]
        return _best_rate([curve.at(size_bytes) for curve in curves], alone, threads)

    def memory_ns(
        self, bytes_in: float, bytes_out: float, threads: int | None = 1, *, in_place: bool = True
    ) -> float | None:
        """The least time for one call's traffic.

        Pass `in_place=False` only if the output is known to be no input: the bound is then tighter.
        """
        shares = {**READ_SHARES, ZERO: 0.0} if bytes_in <= _SCALAR_BYTES else READ_SHARES
        in_place = in_place and bytes_in > 0 and bytes_out > 0
        size_bytes = max(bytes_in, bytes_out) if in_place else bytes_in + bytes_out
        rates = [
            (rate, share)
            for pattern, share in shares.items()
            if (in_place or pattern != "update")
            and (rate := self.bytes_per_second(pattern, size_bytes, threads)) is not None
        ]
        if not rates:
            return None
        seconds = (bytes_in + bytes_out) / max(rate for rate, _ in rates)
        # If reading or writing was measured alone, that also bounds the time.
        if any(share == 1 for _, share in rates):
            seconds = max(seconds, bytes_in / max(rate * share for rate, share in rates))
        if any(share == 0 for _, share in rates):
            seconds = max(seconds, bytes_out / max(rate * (1 - share) for rate, share in rates))
        return seconds * 1e9

    def flops_per_second(self, dtype: str, threads: int | None = 1) -> float | None:
        """For `"float32"` or `"float64"`. A fused multiply-add counts as two."""
        peaks = [peak for peak in self.arithmetic if peak.dtype == dtype]
        alone = [peak.flops_per_second for peak in peaks if peak.threads == 1]
        return _best_rate([peak.flops_per_second for peak in peaks], alone, threads)


def _best_rate(of_any_team: list[float], of_one_thread: list[float], threads: int | None) -> float | None:
    """No more than the best of any team, and no more than each thread reaches alone."""
    best, alone = max(of_any_team, default=None), max(of_one_thread, default=None)
    if threads == 1:
        return alone
    return best if best is None or alone is None or threads is None else min(best, threads * alone)


@dataclass(frozen=True)
class Limits:
    """`machine` names the hardware and CPU allowance. If `busy`, other work may have lowered the rates."""

    machine: str
    devices: tuple[DeviceLimits, ...]
    sweep: str | None = None
    busy: bool = False
    measured_at: str | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)

    def of(self, device: str | None) -> DeviceLimits | None:
        return next((limits for limits in self.devices if limits.device == device), None)

    def to_json(self) -> dict[str, Any]:
        """The section as `check_limits` reads it."""
        section: dict[str, Any] = encode(self)
        return section


def check_limits(section: Any) -> Limits:
    limits: Limits = decode(Limits, section)
    return limits
