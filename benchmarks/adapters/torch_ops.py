"""Tiny PyTorch ops, beside torch.profiler with shapes, operations and stacks: time, report and memory."""

import contextlib
import gc
import io
import statistics
import time

from harness import BenchmarkError, Estimate, Row, format_ns, interleave, ratio_row, scaled
from memory.memory import resident_kib

from opprof import profiler

TIMED_CALLS = 3000
REPORTED_CALLS = 100_000
FEW_CALLS, MANY_CALLS = 10_000, 1_000_000
TARGET_ADDED_RATIO = 0.4
TARGET_SPEEDUP = 100
TARGET_KIB = 5 << 10


def adds_ns(calls: int) -> int:
    import torch

    x, y = torch.ones(8), torch.ones(8)
    began_ns = time.perf_counter_ns()
    for _ in range(calls):
        x + y
    return time.perf_counter_ns() - began_ns


def torch_profiler():
    import torch

    return torch.profiler.profile(record_shapes=True, with_flops=True, with_stack=True)


def check_recorded(calls: int) -> None:
    recorded = sum(
        op.calls for op in profiler.result().ops if op.name == "aten::add" and op.source and op.flops
    )
    if recorded != calls:
        raise BenchmarkError(f"{recorded} of {calls} adds were recorded with their line and operations")


def added_time_rows(effort: float) -> list[Row]:
    def ours() -> int:
        with profiler.profile(record_shape=True):
            elapsed_ns = adds_ns(TIMED_CALLS)
        check_recorded(TIMED_CALLS)
        return elapsed_ns

    def theirs() -> int:
        with torch_profiler():
            return adds_ns(TIMED_CALLS)

    def paused() -> int:
        """PyTorch still hands each op's arguments and results to a callback, which returns at once."""
        with profiler.profile():
            profiler.pause()
            return adds_ns(TIMED_CALLS)

    variants = {"paused": paused, "ours": ours, "plain": lambda: adds_ns(TIMED_CALLS), "theirs": theirs}
    samples = interleave(variants, scaled(40, effort))

    def added_ns(name: str) -> list[float]:
        return [(a - b) / TIMED_CALLS for a, b in zip(samples[name], samples["plain"], strict=True)]

    def row(name: str, measure: str) -> tuple[str, Estimate]:
        ours_ns, theirs_ns = (format_ns(statistics.median(added_ns(each))) for each in (name, "theirs"))
        ratio = Estimate.of([a / b for a, b in zip(added_ns(name), added_ns("theirs"), strict=True)])
        return f"torch: {measure} ({ours_ns}) over torch.profiler's ({theirs_ns})", ratio

    label, ratio = row("ours", "time added to x + y")
    return [
        ratio_row(label, ratio, at_most=TARGET_ADDED_RATIO),
        ratio_row(*row("paused", "the same while paused")),
    ]


def table_ns(block, print_table) -> int:
    # With PyTorch imported a full collection takes 100 ms, and one must not be due by chance.
    gc.collect()
    with block as running:
        adds_ns(REPORTED_CALLS)
        began_ns = time.perf_counter_ns()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        print_table(running)
    elapsed_ns = time.perf_counter_ns() - began_ns
    if "aten::add" not in printed.getvalue():
        raise BenchmarkError("a table lacks the adds")
    return elapsed_ns


def report_row() -> Row:
    """Each one's first table in the process, with the imports that it needs."""
    ours_ns = table_ns(profiler.profile(record_shape=True), lambda _: profiler.report())
    theirs_ns = table_ns(torch_profiler(), lambda running: print(running.key_averages().table()))
    return Row(
        f"torch: to a table of {REPORTED_CALLS:,} ops ({format_ns(ours_ns)} against {format_ns(theirs_ns)})",
        f"{theirs_ns / ours_ns:.0f}× faster",
        target=f"≥ {TARGET_SPEEDUP}×",
        verdict="met" if theirs_ns >= TARGET_SPEEDUP * ours_ns else "missed",
    )


def memory_row() -> Row:
    with profiler.profile(record_shape=True):
        adds_ns(FEW_CALLS)
        few_kib = resident_kib()
        adds_ns(MANY_CALLS - FEW_CALLS)
        growth_kib = resident_kib() - few_kib
    return Row(
        f"torch: memory, {MANY_CALLS:,} ops against {FEW_CALLS:,}",
        f"{growth_kib:+} KiB",
        target=f"< {TARGET_KIB} KiB",
        verdict="met" if growth_kib < TARGET_KIB else "missed",
    )


def measure(effort: float) -> list[Row]:
    # First, before torch.profiler has left freed memory to grow into.
    memory = memory_row()
    report = report_row()
    return [*added_time_rows(effort), report, memory]
