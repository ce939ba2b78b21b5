"""What a roofline plot shows, whatever draws it: the ops, and the limits over them."""

import math
from collections.abc import Sequence
from itertools import groupby

from opprof.analysis.traits import traffic_bytes
from opprof.model import units
from opprof.model.limits import MEMORY, READ_SHARES, DeviceLimits
from opprof.model.op import Op
from opprof.model.record import HOST_DEVICE
from opprof.model.roofline import RooflinePoint

OPS_SHOWN = 10  # As many as there are colours.
POINTS_FOR_EACH_OP = 20

Plotted = list[tuple[Op, list[RooflinePoint]]]


def plotted_ops(ops: Sequence[Op], device: str) -> Plotted:
    """The first ops that have a place on the plot, each with its costliest points first."""
    plotted: Plotted = []
    for op in ops:
        points = roofline.points if (roofline := op.roofline) else ()
        drawn = [p for p in points if p.record.device == device and traffic_bytes(p.record)]
        if drawn:
            plotted.append((op, sorted(drawn, key=lambda point: -point.time_ns)[:POINTS_FOR_EACH_OP]))
        if len(plotted) == OPS_SHOWN:
            break
    return plotted


def level_rates(limits: DeviceLimits) -> dict[str, float]:
    """The best rate well inside each cache, and past the last."""
    sizes = {cache.name: cache.size_bytes / 2 for cache in limits.caches} | {MEMORY: math.inf}
    return {name: rate for name, size in sizes.items() if (rate := _best_rate(limits, size, None))}


def peak_rates(limits: DeviceLimits) -> dict[str, float]:
    if limits.device != HOST_DEVICE:
        # Types with the same peak share a line.
        peaks = sorted(limits.arithmetic, key=lambda peak: -peak.flops_per_second)
        alike = groupby(peaks, key=lambda peak: peak.flops_per_second)
        return {", ".join(peak.dtype for peak in group): rate for rate, group in alike}
    return {
        dtype + _on_threads(limits, threads): peak
        for dtype, threads in (("float32", None), ("float64", None), ("float64", 1))
        if (peak := limits.flops_per_second(dtype, threads))
    }


def bandwidth_curves(limits: DeviceLimits) -> dict[str, list[tuple[int, float]]]:
    """The best rate at each measured size: on all threads, then on one."""
    curves = [curve for curve in limits.bandwidth if curve.pattern in READ_SHARES]
    sizes = sorted({size for curve in curves for size, _ in curve.points})
    return {
        "limit" + _on_threads(limits, threads): [(size, _best_rate(limits, size, threads)) for size in sizes]
        for threads in (None, 1)
        if sizes and _best_rate(limits, sizes[0], threads)
    }


def _on_threads(limits: DeviceLimits, threads: int | None) -> str:
    return f", {units.counted(threads or limits.threads, 'thread')}" if limits.threads > 1 else ""


def _best_rate(limits: DeviceLimits, size_bytes: float, threads: int | None) -> float:
    return max(limits.bytes_per_second(pattern, size_bytes, threads) or 0 for pattern in READ_SHARES)
