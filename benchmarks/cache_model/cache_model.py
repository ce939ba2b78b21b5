"""The cache model's speed: accesses a second in a whole replay, and its time on ops that it samples."""

import time
from collections.abc import Callable

import numpy as np
from harness import BenchmarkError, Estimate, Row, figure_row, scaled

from opprof import profiler

TARGET_MILLION_ACCESSES_PER_SECOND = 100
TARGET_SAMPLED_MS = 50


def calls_on(side: int) -> dict[str, Callable[[], object]]:
    """Each has about side² steps."""
    a, b, c = (np.ones((side, side), np.float32) for _ in range(3))
    flat, wide = a.ravel(), np.ones(min(16 * side * side, 1 << 26), np.float32)
    indices = np.random.default_rng(0).integers(0, flat.size, flat.size, np.int32)
    mask = (indices % 2 == 0).reshape(a.shape)
    transposed, lines, narrow = b.T, wide[::16], wide.reshape(-1, 4)[: flat.size // 3, :3]
    return {
        "contiguous": lambda: np.add(a, b, out=c),
        "transposed": lambda: np.add(a, transposed, out=c),
        "a miss in every cache at each access": lines.sum,
        "rows of three": narrow.copy,
        "gathered": lambda: flat.take(indices),
        "masked": lambda: a[mask],
    }


def model_seconds(call: Callable[[], object]) -> tuple[float, dict[str, float]]:
    """The time that the model adds, and the op's counters. A new session remembers no earlier replay."""
    with profiler.profile(record_cache=1):
        np.negative(np.ones(1))
        began = time.perf_counter_ns()
        call()
        elapsed_ns = time.perf_counter_ns() - began
    op = max(profiler.result().ops, key=lambda op: op.counters.get("cache_accesses", 0))
    if op.counters.get("cache_accesses", 0) < 10_000:
        raise BenchmarkError("the op was not modelled")
    return (elapsed_ns - op.total_ns) / 1e9, op.counters


def measure(effort: float) -> list[Row]:
    rows = []
    for name, call in calls_on(600).items():
        samples = [model_seconds(call) for _ in range(scaled(8, effort))]
        if any("cache_sampled_calls" in counters for _, counters in samples):
            raise BenchmarkError(f"{name} was sampled, so it does not show the speed of a replay")
        rate = Estimate.of([counters["cache_accesses"] / seconds / 1e6 for seconds, counters in samples])
        least = TARGET_MILLION_ACCESSES_PER_SECOND
        rows.append(figure_row(f"cache model, {name}", rate, ".0f", " million/s", at_least=least))
    for name, call in calls_on(5000).items():
        time_ms = Estimate.of([1e3 * model_seconds(call)[0] for _ in range(scaled(4, effort))])
        rows.append(
            figure_row(f"cache model, large, {name}", time_ms, ".1f", " ms", at_most=TARGET_SAMPLED_MS)
        )
    return rows
