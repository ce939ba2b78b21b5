"""What is left after stop(): tiny ops in a process that was profiled, against one that never saw opprof."""

from functools import partial

from harness import BenchmarkError, Row, call_in_fresh_process, interleave, paired_ratio, ratio_row, scaled
from workloads import add_loop, mixed_loop, time_ns

LOOPS = {"x + y": partial(add_loop, 4_000), "mixed tiny ops": partial(mixed_loop, 400)}
REPEATS = 30
# The largest ratio that still reads 1.00.
TARGET_RATIO = 1.005


def best_ns(loop_name: str, profile_first: bool) -> int:
    loop = LOOPS[loop_name]
    if profile_first:
        from opprof import profiler

        with profiler.profile():
            loop()
        if not profiler.result().ops:
            raise BenchmarkError("no ops were recorded")
    # A hook left behind would slow every repeat, the best one too; noise spares some.
    return min(time_ns(loop) for _ in range(REPEATS))


def measure(effort: float) -> list[Row]:
    rows = []
    for loop_name in LOOPS:
        sample_ns = partial(call_in_fresh_process, "after_stop", "best_ns", loop_name)
        never_ns = partial(sample_ns, False)
        variants = {"control": never_ns, "baseline": never_ns, "stopped": partial(sample_ns, True)}
        samples = interleave(variants, scaled(14, effort))
        ratio = paired_ratio(samples, "stopped")
        control = paired_ratio(samples, "control")
        rows.append(ratio_row(f"after stop(): {loop_name}", ratio, control, "1.00×", at_most=TARGET_RATIO))
    return rows
