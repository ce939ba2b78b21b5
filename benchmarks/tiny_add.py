"""The cost of a call: `x + y` on 8 floats in a loop, with default flags. Start and stop are not timed."""

import statistics
from functools import partial

import other_profilers
from harness import BenchmarkError, Row, format_ns, interleave, paired_ratio, ratio_row, scaled
from workloads import add_loop, time_ns

from opprof import profiler

CALLS = 50_000
TARGET_RATIO = 1.25


def plain_ns() -> int:
    return time_ns(partial(add_loop, CALLS))


def profiled_ns() -> int:
    with profiler.profile():
        elapsed_ns = plain_ns()
    recorded = sum(op.calls for op in profiler.result().ops if op.name == "add" and op.source)
    if recorded != CALLS:
        raise BenchmarkError(f"{recorded} of {CALLS} adds were recorded with their source line")
    return elapsed_ns


def measure(effort: float) -> list[Row]:
    samples = interleave(
        {"control": plain_ns, "baseline": plain_ns, "opprof": profiled_ns}, scaled(60, effort)
    )
    ratio = paired_ratio(samples, "opprof")
    label = f"x + y ({format_ns(statistics.median(samples['baseline']) / CALLS)})"
    return [
        ratio_row(
            f"{label}: opprof",
            ratio,
            paired_ratio(samples, "control"),
            f"≤ {TARGET_RATIO}×",
            ratio.verdict(at_most=TARGET_RATIO),
        ),
        *other_profilers.rows("add_loop", label, scaled(4, effort)),
    ]
