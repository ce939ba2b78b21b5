"""Holds each record against the limits that its profile carries. See docs/internals/methods.md."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from opprof.analysis.launches import is_mostly_launch
from opprof.analysis.table.caveats import steady_ns
from opprof.analysis.traits import (
    ARRAY_LIBRARIES,
    is_fully_modelled,
    is_streaming,
    is_unmodelled,
    threads_of,
    traffic_bytes,
)
from opprof.model.contents import Contents
from opprof.model.limits import DeviceLimits, Limits
from opprof.model.record import HOST_DEVICE, Record
from opprof.model.roofline import ARITHMETIC, LEAST_JUDGED_SHARE, MEMORY, OVERHEAD, Roofline, RooflinePoint

# A call of this size takes as long to start as to do its work.
TINY_BYTES = 4096
TINY_FLOPS = 8192
# So few elements take no time, whatever is done to each.
_FEW_BYTES = 256
# About the least that any call from Python takes, and the most that one spends on getting started.
LEAST_CALL_NS = 250
LONGEST_OVERHEAD_NS = 50_000
# About the least time for which the scheduler gives a CPU to one thread.
_TIME_SLICE_NS = 1_000_000
# A working set of this many times a cache's size gets next to no help from it.
_FAR_SIZES = 4
# Past this share, either the limit or the op's model is wrong, and the record is not judged.
MOST_SHARE = 1.1
# Only costly records can show that a limit is too low: a very short call may have skipped its work.
_LEAST_CHECKED_SHARE = 0.005
_RECORDS_CHECKED = 1000

_PEAK_DTYPES = {
    **dict.fromkeys(("float32", "complex64", "int32", "uint32"), "float32"),
    **dict.fromkeys(("float64", "complex128", "int64", "uint64"), "float64"),
}


@dataclass(frozen=True)
class RooflineEvaluator:
    """An op calls this only when its roofline is read, as most rows of a large profile are never shown."""

    limits: Limits
    shares_without_cpu: Mapping[int | None, float] = field(default_factory=dict, compare=False)  # By thread.
    _known_ns: dict[object, float | None] = field(default_factory=dict, compare=False, repr=False)

    def __call__(self, records: Sequence[Record]) -> Roofline | None:
        points = tuple(point for point in map(self.point, records) if point and point.share <= MOST_SHARE)
        working = [record for record in records if record.calls > 0 and not record.relay]
        placed_ns = sum(point.record.share_ns for point in points)
        if not points or placed_ns < LEAST_JUDGED_SHARE * sum(record.share_ns for record in working):
            return None
        tight = sum(not point.is_loose for point in points)
        return Roofline(points, is_partial=(tight or len(points)) < len(working))

    def point(self, record: Record) -> RooflinePoint | None:
        limits = self.limits.of(record.device)
        time_ns = self._time_ns(record)
        if limits is None or not time_ns or is_unmodelled(record):
            return None
        if (record.bytes_in, record.bytes_out, record.flops) == (None,) * 3:
            return None
        if record.counters.get("to_host_bytes") or record.counters.get("to_device_bytes"):
            return _transfer_point(record, limits, time_ns)
        threads = threads_of(record)
        memory_ns, arithmetic_ns = self._work_ns(record, limits, threads)
        level = limits.level(working_set_bytes(record), threads)
        for far_level, far_ns in _far_reads_ns(record, limits, threads):
            # An op that beat that level had its data nearer, by a way that no op was seen to bring it.
            if memory_ns < far_ns <= MOST_SHARE * time_ns:
                level, memory_ns = far_level, far_ns
        work_ns = max(memory_ns, arithmetic_ns)
        is_overhead = is_bound_by_overhead(record, time_ns, work_ns)
        is_loose = _is_loose(record, is_overhead, arithmetic_ns)
        if is_overhead:
            limit_ns = max(work_ns, _quickest_ns(record, time_ns))
            return RooflinePoint(record, OVERHEAD, None, time_ns, limit_ns, is_loose)
        if not work_ns:
            return None
        is_costly_maths = is_loose and record.category in ("elementwise", "fft", "linalg", "random", "sort")
        if arithmetic_ns > memory_ns or (is_costly_maths and 2 * memory_ns < time_ns):
            return RooflinePoint(record, ARITHMETIC, None, time_ns, work_ns, is_loose)
        return RooflinePoint(record, MEMORY, level, time_ns, work_ns, is_loose)

    def _time_ns(self, record: Record) -> float | None:
        """No more than the table shows, and only the part in which the op had a CPU."""
        if not (time_ns := steady_ns(record)):
            return None
        time_ns = min(time_ns, record.share_ns)
        if record.device != HOST_DEVICE:
            return time_ns
        with_cpu_ns = time_ns * (1 - self.shares_without_cpu.get(record.thread, 0))
        # The time was lost in a few time slices, which the quickest of many calls has escaped.
        return max(with_cpu_ns, _quickest_ns(record, time_ns) if (record.min_ns or 0) < _TIME_SLICE_NS else 0)

    def _work_ns(self, record: Record, limits: DeviceLimits, threads: int | None) -> tuple[float, float]:
        """The least time for the calls' traffic, and for their arithmetic; 0 where it is not known."""
        sizes = (record.bytes_in or 0) / record.calls, (record.bytes_out or 0) / record.calls
        in_place = _may_be_in_place(record)
        key = (limits.device, *sizes, threads, in_place)
        if key not in self._known_ns:
            self._known_ns[key] = _memory_ns(limits, *sizes, threads, in_place)
        dtype = peak_dtype(record, limits)
        peak = None if dtype is None else limits.flops_per_second(dtype, threads)
        arithmetic_ns = done_flops(record) / peak * 1e9 if peak else 0
        return (self._known_ns[key] or 0) * record.calls, arithmetic_ns


def evaluator_of(contents: Contents) -> RooflineEvaluator | None:
    if contents.limits is None:
        return None
    threads = contents.samples.threads if contents.samples else ()
    return RooflineEvaluator(contents.limits, {it.thread: it.share_without_cpu for it in threads})


def beating_limits(contents: Contents) -> list[RooflinePoint]:
    """The costly records that ran faster than their limit allows, the costliest first."""
    if contents.limits is None:
        return []
    costliest = heapq.nlargest(_RECORDS_CHECKED, contents.records, key=lambda record: record.total_ns)
    least_ns = _LEAST_CHECKED_SHARE * sum(record.share_ns for record in costliest)
    points = map(RooflineEvaluator(contents.limits).point, (r for r in costliest if r.total_ns >= least_ns))
    return [point for point in points if point is not None and point.share > MOST_SHARE]


def shortfalls(contents: Contents) -> dict[str | None, float]:
    """By how many times each device's limits look too low. The stated cost of a user's op proves nothing."""
    points = sorted(beating_limits(contents), key=lambda point: point.share)
    return {
        p.record.device: p.share for p in points if p.record.library in ARRAY_LIBRARIES and p.record.bytes_in
    }


def is_bound_by_overhead(record: Record, time_ns: float, work_ns: float | None) -> bool:
    """`work_ns` is the least time for the calls' bytes and operations, if the limits are known."""
    calls = record.calls
    if is_mostly_launch((record,)):
        return True
    if time_ns > LONGEST_OVERHEAD_NS * calls or record.bytes_in is None or record.bytes_out is None:
        return False
    if traffic_bytes(record) <= TINY_BYTES * calls and (record.flops or 0) <= TINY_FLOPS * calls:
        return "object" not in (record.dtypes or ()) or record.category in ("view", "index")
    if not work_ns or record.layout == "strided" or record.device != HOST_DEVICE:
        return False
    return work_ns < LEAST_CALL_NS * calls and is_streaming(record)


def working_set_bytes(record: Record) -> float:
    """The distinct bytes of one call, or the fewest that they can be."""
    if _may_be_in_place(record):
        return max(record.bytes_in or 0, record.bytes_out or 0) / record.calls
    return traffic_bytes(record) / record.calls


def done_flops(record: Record) -> float:
    return float(max(0, (record.flops or 0) - record.counters.get("spared_flops", 0)))


def peak_dtype(record: Record, limits: DeviceLimits) -> str | None:
    """The peak that bounds the op. Narrower types may have units of their own, whose peak is not measured."""
    own = [p for p in limits.arithmetic if any(dtype.startswith(p.dtype) for dtype in record.dtypes or ())]
    if any(peak.dtype not in _PEAK_DTYPES for peak in own):
        # A GPU's published peaks include those units.
        return max(own, key=lambda peak: peak.flops_per_second).dtype
    dtypes = {_PEAK_DTYPES.get(dtype) for dtype in record.dtypes or ("float32",) if dtype != "bool"}
    return None if None in dtypes else min(filter(None, dtypes), default=None)


def _is_loose(record: Record, is_overhead: bool, arithmetic_ns: float) -> bool:
    """Whether the calls' time may hold work that their limit leaves out, so that no code could reach it."""
    call_bytes = traffic_bytes(record) / record.calls
    if is_overhead:
        # The limit is the quickest call, which is fair unless the elements took some of the host's time.
        return record.device == HOST_DEVICE and call_bytes > _FEW_BYTES and not is_fully_modelled(record)
    # A tiny call that overhead does not explain was slow for another reason, such as a library's first use.
    is_tiny = call_bytes <= TINY_BYTES and arithmetic_ns < LEAST_CALL_NS * record.calls
    return is_tiny or not is_fully_modelled(record)


def _quickest_ns(record: Record, time_ns: float) -> float:
    """The time if every call had been as quick as the quickest."""
    return min((record.min_ns or 0) * record.calls, time_ns)


def _memory_ns(
    limits: DeviceLimits, bytes_in: float, bytes_out: float, threads: int | None, in_place: bool
) -> float | None:
    if in_place and bytes_in > bytes_out and limits.caches and limits.level(bytes_in, threads) == MEMORY:
        # No probe is like `a += b`, whose writes go back to memory behind its reads at next to no cost.
        parts = limits.memory_ns(bytes_in, 0, threads), limits.memory_ns(bytes_out, bytes_out, threads)
        return max(filter(None, parts), default=None)
    return limits.memory_ns(bytes_in, bytes_out, threads, in_place=in_place)


def _far_reads_ns(record: Record, limits: DeviceLimits, threads: int | None) -> Iterator[tuple[str, float]]:
    """For each cache that had lost some of the reads: the level behind it, and their least time there."""
    if record.warm_calls:
        return
    for cache in limits.caches:
        far_bytes = record.counters.get(f"past_{cache.name.lower()}_bytes")
        # Only the calling thread's cache is followed, and the others' may have held the data.
        if not far_bytes or cache.bytes_for(threads) > cache.size_bytes:
            continue
        size_bytes = _FAR_SIZES * cache.size_bytes
        if rate := limits.bytes_per_second("read", size_bytes, threads):
            yield limits.level(cache.size_bytes + 1, threads), far_bytes / rate * 1e9


def _may_be_in_place(record: Record) -> bool:
    return bool(record.counters.get("new_bytes", 0) < 0.99 * (record.bytes_out or 0))


def _transfer_point(record: Record, limits: DeviceLimits, time_ns: float) -> RooflinePoint | None:
    if is_bound_by_overhead(record, time_ns, None):
        return RooflinePoint(record, OVERHEAD, None, time_ns, _quickest_ns(record, time_ns), False)
    limit_ns = 0.0
    for counter, direction in (("to_host_bytes", "device_to_host"), ("to_device_bytes", "host_to_device")):
        if moved_bytes := record.counters.get(counter):
            curves = [curve for curve in limits.bandwidth if curve.pattern.startswith(direction)]
            if not curves:
                return None
            limit_ns += moved_bytes / max(curve.at(moved_bytes / record.calls) for curve in curves) * 1e9
    return RooflinePoint(record, MEMORY, "link", time_ns, limit_ns, False)
