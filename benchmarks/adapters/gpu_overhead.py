"""On the simulated GPU: the host time that the CuPy adapter adds to an op, and memory over a million ops.

The simulator's own time, which stands for the driver's, is taken off both sides.
"""

import os
import statistics
import sys
from functools import partial
from typing import Any

from harness import BENCHMARKS_DIR, BenchmarkError, Estimate, Row, call_in_fresh_process, interleave, scaled
from memory.memory import TARGET_KIB, resident_kib
from workloads import time_ns

from opprof import profiler

sys.path.insert(0, str(BENCHMARKS_DIR.parent / "tests" / "simulated_gpu" / "site"))

from gpu_simulator import places
from gpu_simulator.control import SimulatedGpu
from gpu_simulator.environment import environment_for

CALLS = 4_096
FEW_CALLS = 50_000
MANY_CALLS = 1_000_000
TARGET_NS = 3_000

# The simulator's clock moves only in a wait, so kernels that take any time fill the queue of unread events.
CASES = {
    "a + a": ("a + a", 0),
    "a + a, queue full": ("a + a", 100_000),
    "a.sum(axis=0)": ("a.sum(axis=0)", 0),
    "a @ a": ("a @ a", 0),
    "a.copy()": ("a.copy()", 0),
}


def loop_of(statement: str, kernel_ns: int) -> Any:
    import cupy

    gpu = SimulatedGpu()
    gpu.set_logging(False)
    gpu.set_kernel_ns(kernel_ns)
    names = {"a": cupy.empty((64, 64))}
    exec(f"def loop(calls):\n    for _ in range(calls): {statement}", names)
    names["loop"](1)
    return names["loop"]


def require_calls(expected: int) -> None:
    recorded = [op.calls for op in profiler.result().ops if op.device != "cpu"]
    if recorded != [expected]:
        raise BenchmarkError(f"{recorded} of {expected} calls were recorded")


def time_row(vendor: str, case: str, rounds: int) -> Row:
    loop = partial(loop_of(*CASES[case]), CALLS)
    gpu = SimulatedGpu()

    def outside_driver_ns() -> float:
        before_ns = gpu.own_real_ns
        return time_ns(loop) - (gpu.own_real_ns - before_ns)

    def profiled_ns() -> float:
        with profiler.profile():
            loop()
            elapsed_ns = outside_driver_ns()
        require_calls(2 * CALLS)
        return elapsed_ns

    samples = interleave({"baseline": outside_driver_ns, "opprof": profiled_ns}, rounds)
    pairs = zip(samples["opprof"], samples["baseline"], strict=True)
    added = Estimate.of([(profiled - plain) / CALLS for profiled, plain in pairs])
    label = f"simulated {vendor}: {case} ({statistics.median(samples['baseline']) / CALLS:,.0f} ns)"
    verdict = added.verdict(at_most=TARGET_NS)
    return Row(label, f"{added.median:+,.0f} ns", added.spread(",.0f"), "", f"≤ {TARGET_NS:,} ns", verdict)


def memory_row(vendor: str) -> Row:
    loop = loop_of(*CASES["a + a, queue full"])
    with profiler.profile():
        loop(FEW_CALLS)
        few_kib = resident_kib()
        loop(MANY_CALLS - FEW_CALLS)
        growth_kib = resident_kib() - few_kib
    require_calls(MANY_CALLS)
    label = f"simulated {vendor}: memory, {MANY_CALLS:,} calls against {FEW_CALLS:,}"
    verdict = "met" if growth_kib < TARGET_KIB else "missed"
    return Row(label, f"{growth_kib:+} KiB", target=f"< {TARGET_KIB} KiB", verdict=verdict)


def rows_on_simulator(vendor: str, rounds: int) -> list[Row]:
    return [memory_row(vendor), *(time_row(vendor, case, rounds) for case in CASES)]


def measure(effort: float) -> list[Row]:
    rows = []
    for vendor in places.VENDORS:
        if reason := places.why_unavailable(vendor):
            rows.append(Row(f"simulated {vendor}", "not run", verdict=reason))
            continue
        changed = environment_for(vendor).items() - os.environ.items()
        launcher = ["env", *map("=".join, changed)]
        arguments = (vendor, scaled(10, effort))
        rows += call_in_fresh_process(__name__, "rows_on_simulator", *arguments, launcher=launcher)
    return rows
