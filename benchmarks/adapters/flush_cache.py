"""`flush_cache` on the CPU: how much slower a small add is once its operands have left the caches."""

from functools import partial

import numpy as np
from harness import Row, interleave, paired_ratio, ratio_row, scaled

from opprof import profiler

ELEMENTS = 16_384


def add_ns(values: np.ndarray, flush_cache: int) -> float:
    with profiler.profile(warmup=2, rerun=4, flush_cache=flush_cache):
        values[0] + values[1]
    return next(op.avg_ns for op in profiler.result().ops if op.name == "add")


def measure(effort: float) -> list[Row]:
    warm, cold = (partial(add_ns, np.ones((2, ELEMENTS)), flush_cache) for flush_cache in (0, 1))
    samples = interleave({"control": warm, "baseline": warm, "flushed": cold}, scaled(10, effort))
    label = f"flush_cache: an add of {ELEMENTS:,} doubles, flushed against warm"
    return [ratio_row(label, paired_ratio(samples, "flushed"), paired_ratio(samples, "control"))]
