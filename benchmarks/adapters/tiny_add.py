"""The cost of a call: `x + y` on 8 floats in a loop, with default flags. Start and stop are not timed."""

import statistics
from functools import partial

from harness import (
    BenchmarkError,
    Estimate,
    Row,
    figure_row,
    format_ns,
    interleave,
    paired_ratio,
    ratio_row,
    scaled,
)
from whole_programs import other_profilers
from workloads import add_loop, time_ns

from opprof import profiler

CALLS = 50_000
TARGET_RATIO = 1.20
TIMELINE_TARGET_NS = 20


def plain_ns() -> int:
    return time_ns(partial(add_loop, CALLS))


def profiled_ns(**flags: bool) -> int:
    with profiler.profile(**flags):
        elapsed_ns = plain_ns()
    recorded = sum(op.calls for op in profiler.result().ops if op.name == "add" and op.source)
    if recorded != CALLS:
        raise BenchmarkError(f"{recorded} of {CALLS} adds were recorded with their source line")
    return elapsed_ns


def _timeline_row(samples: dict[str, list[float]]) -> Row:
    pairs = zip(samples["timeline"], samples["opprof"], strict=True)
    added_ns = Estimate.of([(with_ns - without_ns) / CALLS for with_ns, without_ns in pairs])
    return figure_row("x + y: added by record_timeline", added_ns, ".1f", " ns", at_most=TIMELINE_TARGET_NS)


def measure(effort: float) -> list[Row]:
    variants = {
        "control": plain_ns,
        "baseline": plain_ns,
        "opprof": profiled_ns,
        "timeline": partial(profiled_ns, record_timeline=True),
    }
    samples = interleave(variants, scaled(60, effort))
    ratio = paired_ratio(samples, "opprof")
    label = f"x + y ({format_ns(statistics.median(samples['baseline']) / CALLS)})"
    return [
        ratio_row(f"{label}: opprof", ratio, paired_ratio(samples, "control"), at_most=TARGET_RATIO),
        _timeline_row(samples),
        *other_profilers.rows("add_loop", label, scaled(4, effort)),
    ]
