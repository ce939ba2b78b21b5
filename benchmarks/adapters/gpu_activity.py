"""On the simulated GPU, with activity records: times against the kernels', host time, and memory.

The simulator's own time, which stands for the driver's and CUPTI's, is taken off both sides. opprof's
callbacks are not. CUPTI's thread is off while timing, so the folding of records is charged to the op too.
"""

from adapters.gpu_overhead import loop_of, measure_on, memory_row, time_row
from gpu_simulator.control import SimulatedGpu
from gpu_simulator.cupti import SimulatedCupti
from harness import Row, figure_row, scaled

from opprof import profiler

# More than opprof's windows of launches and intervals, so that they are full while it is timed.
WARM_CALLS = 40_000
OUTSIDE_OPS = "cupy.cuda.runtime.memsetAsync(pointer, 0, 8, 0)"
CASES = {"a + a": "a + a", "a @ a": "a @ a", "a.copy()": "a.copy()", "a memset outside ops": OUTSIDE_OPS}
KERNELS_NS = {"add": 1_600, "multiply": 2_400, "cublas": 9_000}


def host_time_row(case: str, rounds: int) -> Row:
    loop, gpu, cupti = loop_of(CASES[case]), SimulatedGpu(), SimulatedCupti()

    def loop_and_fold(calls: int) -> None:
        loop(calls)
        cupti.library.cuptiActivityFlushAll(0)

    cupti.set(has_no_thread=1)
    return time_row(
        case, loop_and_fold, lambda: gpu.own_real_ns - cupti.callback_ns, "activity", rounds, WARM_CALLS
    )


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
        figure_row("an op's time against its kernels', launch-bound, at worst", error, ".2%", at_most=0.02),
        figure_row("device time with a row", share, ".2%", at_least=1, at_most=1),
    ]


def rows_on_simulator(rounds: int) -> list[Row]:
    SimulatedCupti().set(is_free=1)
    truths = truth_rows()
    memory = memory_row("an op and a launch outside ops", loop_of(f"a + a; {OUTSIDE_OPS}"), "activity", 2)
    return [*truths, memory, *(host_time_row(case, rounds) for case in CASES)]


def measure(effort: float) -> list[Row]:
    return measure_on("cuda", __name__, scaled(10, effort))
