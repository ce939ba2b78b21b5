"""On the simulated GPU, with activity records: times against the kernels', host time, and memory.

The simulator's own time, which stands for the driver's and CUPTI's, is taken off both sides. opprof's
callbacks are not. CUPTI's thread is off while timing, so the folding of records is charged to the op too.
"""

import os
import statistics
from collections.abc import Callable
from typing import Any

from adapters.gpu_overhead import FEW_CALLS, MANY_CALLS, TARGET_NS, places
from gpu_simulator.control import SimulatedGpu
from gpu_simulator.cupti import SimulatedCupti
from gpu_simulator.environment import environment_for
from harness import BenchmarkError, Estimate, Row, call_in_fresh_process, interleave, scaled
from memory.memory import TARGET_KIB, resident_kib
from workloads import time_ns

from opprof import profiler

# More than opprof's windows of launches and intervals, so that they are full while it is timed.
WARM_CALLS = 40_000
CALLS = 8_192
OUTSIDE_OPS = "cupy.cuda.runtime.memsetAsync(pointer, 0, 8, 0)"
CASES = {"a + a": "a + a", "a @ a": "a @ a", "a.copy()": "a.copy()", "a memset outside ops": OUTSIDE_OPS}
KERNELS_NS = {"add": 1_600, "multiply": 2_400, "cublas": 9_000}


def loop_of(statement: str) -> Callable[[int], None]:
    import cupy

    gpu = SimulatedGpu()
    gpu.reset()
    gpu.set_logging(False)
    gpu.set_kernel_ns(0)
    gpu.set_bandwidth(1e18)
    a = cupy.empty((64, 64))
    names: dict[str, Any] = {"cupy": cupy, "a": a, "pointer": a.data.ptr}
    exec(f"def loop(calls):\n    for _ in range(calls): {statement}", names)
    names["loop"](1)
    return names["loop"]


def require_calls(expected: int) -> None:
    profile = profiler.result()
    recorded = sum(op.calls for op in profile.ops if op.device != "cpu")
    if (recorded, profile.contents.extra["gpu_timer"]["timer"]) != (expected, "activity"):
        raise BenchmarkError(f"{recorded} of {expected} calls were recorded: {profile.notes}")


def time_row(case: str, rounds: int) -> Row:
    loop, gpu, cupti = loop_of(CASES[case]), SimulatedGpu(), SimulatedCupti()
    cupti.set(has_no_thread=1)

    def outside_driver_ns() -> float:
        def timed() -> None:
            loop(CALLS)
            cupti.library.cuptiActivityFlushAll(0)

        before_ns = gpu.own_real_ns - cupti.callback_ns
        return time_ns(timed) - (gpu.own_real_ns - cupti.callback_ns - before_ns)

    def profiled_ns() -> float:
        with profiler.profile():
            loop(WARM_CALLS)
            cupti.library.cuptiActivityFlushAll(0)
            elapsed_ns = outside_driver_ns()
        require_calls(WARM_CALLS + CALLS)
        return elapsed_ns

    samples = interleave({"baseline": outside_driver_ns, "opprof": profiled_ns}, rounds)
    pairs = zip(samples["opprof"], samples["baseline"], strict=True)
    added = Estimate.of([(profiled - plain) / CALLS for profiled, plain in pairs])
    label = f"{case} ({statistics.median(samples['baseline']) / CALLS:,.0f} ns)"
    verdict = added.verdict(at_most=TARGET_NS)
    return Row(label, f"{added.median:+,.0f} ns", added.spread(",.0f"), "", f"≤ {TARGET_NS:,} ns", verdict)


def memory_row() -> Row:
    loop = loop_of(f"a + a; {OUTSIDE_OPS}")
    with profiler.profile():
        loop(FEW_CALLS)
        few_kib = resident_kib()
        loop(MANY_CALLS - FEW_CALLS)
        growth_kib = resident_kib() - few_kib
    require_calls(2 * MANY_CALLS)
    label = f"memory, {MANY_CALLS:,} ops and as many launches outside ops, against {FEW_CALLS:,}"
    verdict = "met" if growth_kib < TARGET_KIB else "missed"
    return Row(label, f"{growth_kib:+} KiB", target=f"< {TARGET_KIB} KiB", verdict=verdict)


def truth_rows() -> list[Row]:
    """A launch-bound stream of ops, a graph that CuPy's hooks do not see, and a memset."""
    import cupy

    gpu, a, stream = SimulatedGpu(), cupy.empty((64, 64)), cupy.cuda.Stream(non_blocking=True)
    gpu.reset()
    gpu.behave_like_h100()
    for name, duration_ns in KERNELS_NS.items():
        gpu.set_kernel_ns(duration_ns, name)
    with stream:
        a + a, a * a, a @ a
        stream.begin_capture()
        a + a, a * a
        graph = stream.end_capture()
        gpu.clear()
        with profiler.profile():
            for _ in range(100):
                a + a, a * a, a @ a
                cupy.cuda.runtime.graphLaunch(graph.graphExec, stream.ptr)
                cupy.cuda.runtime.memsetAsync(a.data.ptr, 0, a.nbytes, stream.ptr)
    ops = {op.name: op for op in profiler.result().ops if op.device != "cpu"}
    pairs = zip(("add", "multiply", "matmul"), KERNELS_NS.values(), strict=True)
    error = max(abs(ops[name].avg_ns / kernel_ns - 1) for name, kernel_ns in pairs)
    share = sum(op.share_ns for op in ops.values()) / sum(call.duration_ns for call in gpu.work())
    return [
        Row(
            "an op's time against its kernels', launch-bound, at worst",
            f"{error:.2%}",
            target="≤ 2%",
            verdict="met" if error <= 0.02 else "missed",
        ),
        Row(
            "device time with a row", f"{share:.2%}", target="100%", verdict="met" if share == 1 else "missed"
        ),
    ]


def rows_on_simulator(rounds: int) -> list[Row]:
    SimulatedCupti().set(is_free=1)
    return [*truth_rows(), memory_row(), *(time_row(case, rounds) for case in CASES)]


def measure(effort: float) -> list[Row]:
    if reason := places.why_unavailable("cuda"):
        return [Row("simulated cuda", "not run", verdict=reason)]
    changed = environment_for("cuda").items() - os.environ.items()
    launcher = ["env", *map("=".join, changed)]
    return call_in_fresh_process(__name__, "rows_on_simulator", scaled(10, effort), launcher=launcher)
