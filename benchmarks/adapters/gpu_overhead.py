"""On the simulated GPU: the host time that the CuPy adapter adds to an op, and memory over a million ops.

The simulator's own time, which stands for the driver's, is taken off both sides.
"""

import os
import statistics
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from harness import (
    BENCHMARKS_DIR,
    BenchmarkError,
    Estimate,
    Row,
    call_in_fresh_process,
    figure_row,
    interleave,
    scaled,
)
from memory.memory import TARGET_KIB, resident_kib
from workloads import time_ns

from opprof import profiler
from opprof.model.kernels import gpu_timer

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

Loop = Callable[[int], None]


def loop_of(statement: str, kernel_ns: int = 0) -> Loop:
    import cupy

    gpu = SimulatedGpu()
    gpu.reset()
    gpu.set_logging(False)
    gpu.set_kernel_ns(kernel_ns)
    gpu.set_bandwidth(1e18)
    a = cupy.empty((64, 64))
    names: dict[str, Any] = {"cupy": cupy, "a": a, "pointer": a.data.ptr}
    exec(f"def loop(calls):\n    for _ in range(calls): {statement}", names)
    names["loop"](1)
    return names["loop"]


def require_calls(expected: int, timer: str) -> None:
    profile = profiler.result()
    recorded = sum(op.calls for op in profile.ops if op.device != "cpu")
    if (recorded, gpu_timer(profile.contents) or "events") != (expected, timer):
        raise BenchmarkError(f"{recorded} of {expected} calls were recorded: {profile.notes}")


def time_row(
    label: str, loop: Loop, driver_ns: Callable[[], int], timer: str, rounds: int, warm_calls: int = CALLS
) -> Row:
    def outside_driver_ns() -> float:
        before_ns = driver_ns()
        return time_ns(partial(loop, CALLS)) - (driver_ns() - before_ns)

    def profiled_ns() -> float:
        with profiler.profile(gpu_timer=timer):
            loop(warm_calls)
            elapsed_ns = outside_driver_ns()
        require_calls(warm_calls + CALLS, timer)
        return elapsed_ns

    samples = interleave({"baseline": outside_driver_ns, "opprof": profiled_ns}, rounds)
    pairs = zip(samples["opprof"], samples["baseline"], strict=True)
    added = Estimate.of([(profiled - plain) / CALLS for profiled, plain in pairs])
    label = f"{label} ({statistics.median(samples['baseline']) / CALLS:,.0f} ns)"
    return figure_row(label, added, "+,.0f", " ns", at_most=TARGET_NS)


def memory_row(label: str, loop: Loop, timer: str, calls_a_turn: int = 1) -> Row:
    with profiler.profile(gpu_timer=timer):
        loop(FEW_CALLS)
        few_kib = resident_kib()
        loop(MANY_CALLS - FEW_CALLS)
        growth_kib = resident_kib() - few_kib
    require_calls(calls_a_turn * MANY_CALLS, timer)
    label = f"{label}: memory, {MANY_CALLS:,} calls against {FEW_CALLS:,}"
    verdict = "met" if growth_kib < TARGET_KIB else "missed"
    return Row(label, f"{growth_kib:+} KiB", target=f"< {TARGET_KIB} KiB", verdict=verdict)


def rows_on_simulator(vendor: str, rounds: int) -> list[Row]:
    gpu, name = SimulatedGpu(), f"simulated {vendor}"
    return [
        memory_row(name, loop_of(*CASES["a + a, queue full"]), "events"),
        *(
            time_row(f"{name}: {case}", loop_of(*CASES[case]), lambda: gpu.own_real_ns, "events", rounds)
            for case in CASES
        ),
    ]


def measure_on(vendor: str, module: str, *arguments: object) -> list[Row]:
    """Calls the module's `rows_on_simulator` in a process on the simulated GPU."""
    if reason := places.why_unavailable(vendor):
        return [Row(f"simulated {vendor}", "not run", verdict=reason)]
    changed = environment_for(vendor).items() - os.environ.items()
    launcher = ["env", *map("=".join, changed)]
    return call_in_fresh_process(module, "rows_on_simulator", *arguments, launcher=launcher)


def measure(effort: float) -> list[Row]:
    rounds = scaled(10, effort)
    return [row for vendor in places.VENDORS for row in measure_on(vendor, __name__, vendor, rounds)]
