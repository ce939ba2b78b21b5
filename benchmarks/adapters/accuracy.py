"""AvgTime with warmup=2, rerun=8 against two bare timing loops, for ops from about 1 µs to 100 ms.

"Each call" times every call alone, frees its result outside the timed span and subtracts the timer's cost:
it measures what AvgTime means. "timeit" times a whole loop, so it also pays for freeing each result.
"""

import statistics
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter_ns
from typing import NamedTuple

import numpy as np
from harness import BenchmarkError, Row, format_ns, interleave, paired_ratio, ratio_row, scaled

from opprof import profiler

WARMUP = 2
RERUN = 8
TOLERANCE = 0.05
TOLERANCE_NS = 100
SAMPLE_NS = 10_000_000
BUDGET_PER_CASE_NS = 2_000_000_000

Call = Callable[[], object]


class Case(NamedTuple):
    label: str
    op_name: str
    call: Call


def cases() -> Iterator[Case]:
    # A partial adds no Python frame to what the bare loops time.
    random = np.random.default_rng(0).random
    for size in (1_000, 100_000, 4_000_000):
        yield Case(f"add {size:,}", "add", partial(np.add, random(size), random(size)))
    yield Case("exp 10,000", "exp", partial(np.exp, random(10_000)))
    for size in (10_000, 1_000_000):
        x = random(size)
        yield Case(f"add in place {size:,}", "add", partial(np.add, x, random(size), x))
    for size in (1_000, 1_000_000):
        yield Case(f"add.reduce {size:,}", "add.reduce", partial(np.add.reduce, random(size)))
    for size in (64, 1_024):
        yield Case(f"matmul {size:,}²", "matmul", partial(np.matmul, *random((2, size, size))))
    for size in (10_000, 1_000_000):
        yield Case(f"sort {size:,}", "sort", partial(np.sort, random(size)))
    for size in (4_096, 262_144):
        yield Case(f"rfft {size:,}", "fft.rfft", partial(np.fft.rfft, random(size)))


def timer_cost_ns() -> float:
    spans_ns = []
    for _ in range(1_000):
        start_ns = perf_counter_ns()
        end_ns = perf_counter_ns()
        spans_ns.append(end_ns - start_ns)
    return statistics.median(spans_ns)


def each_call_ns(call: Call, runs: int) -> float:
    cost_ns = timer_cost_ns()
    for _ in range(WARMUP):
        call()
    total_ns = 0
    for _ in range(runs):
        start_ns = perf_counter_ns()
        result = call()
        end_ns = perf_counter_ns()
        del result
        total_ns += end_ns - start_ns
    return total_ns / runs - cost_ns


def timeit_ns(call: Call, runs: int) -> float:
    for _ in range(WARMUP):
        call()
    return timeit.timeit(call, number=runs) * 1e9 / runs


def avg_time_ns(case: Case, calls: int) -> float:
    with profiler.profile(warmup=WARMUP, rerun=RERUN):
        for _ in range(calls):
            case.call()
    ops = profiler.result().ops
    matches = [op for op in ops if (op.name, op.calls, op.runs) == (case.op_name, calls, calls * (RERUN + 1))]
    if len(matches) != 1:
        seen = ", ".join(f"{op.name} ({op.calls} calls, {op.runs} runs)" for op in ops) or "nothing"
        raise BenchmarkError(f"expected {calls} calls of {case.op_name}, all rerun; got {seen}")
    return matches[0].total_ns / matches[0].calls


def case_rows(case: Case, effort: float) -> list[Row]:
    profiled_call_ns = timeit_ns(case.call, 3) * (WARMUP + RERUN + 1)
    calls = max(1, round(SAMPLE_NS / profiled_call_ns))
    runs = calls * (RERUN + 1)
    variants = {
        "control": partial(each_call_ns, case.call, runs),
        "each call": partial(each_call_ns, case.call, runs),
        "opprof": partial(avg_time_ns, case, calls),
        "timeit": partial(timeit_ns, case.call, runs),
    }
    affordable_rounds = BUDGET_PER_CASE_NS / (len(variants) * calls * profiled_call_ns)
    samples = interleave(variants, scaled(min(30, max(4, affordable_rounds)), effort))

    rows = []
    for loop, control in (("each call", paired_ratio(samples, "control", "each call")), ("timeit", None)):
        bare_ns = statistics.median(samples[loop])
        tolerance = max(TOLERANCE, TOLERANCE_NS / bare_ns)
        ratio = paired_ratio(samples, "opprof", loop)
        label = f"AvgTime: {case.label} / {loop} ({format_ns(bare_ns)})"
        rows.append(
            ratio_row(
                label, ratio, control, f"1 ± {tolerance:.2f}", at_least=1 - tolerance, at_most=1 + tolerance
            )
        )
    return rows


def measure(effort: float) -> list[Row]:
    rows = []
    for case in cases():
        try:
            rows += case_rows(case, effort)
        except BenchmarkError as error:
            rows.append(Row(f"AvgTime: {case.label}", "failed", verdict=str(error)))
    return rows
