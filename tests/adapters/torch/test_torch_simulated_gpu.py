"""The GPU path, on a stand-in for PyTorch's CUDA backend whose kernels run on the simulated GPU."""

import json
import subprocess
import textwrap
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

import opprof  # noqa: E402
from profiling import op_named, run_python  # noqa: E402

HERE = Path(__file__).parent
LAUNCH = (HERE.parents[1] / "simulated_gpu/launch.py", "cuda", "-c")

PROGRAM = """
    import json, cupy, torch
    from gpu_simulator.control import SimulatedGpu
    from gpu_simulator.cupti import SimulatedCupti
    from opprof import profiler

    torch.ops.load_library("./stand_in.so")
    floats, gpu, stream = torch.ops.stand_in.floats, SimulatedGpu(), cupy.cuda.Stream(non_blocking=True)
    torch.ops.stand_in.use_stream(stream.ptr)
    memory, written = cupy.zeros(8), []

    def launch(result):
        # Below every hook of opprof's, as PyTorch's own launches are.
        cupy.cuda.runtime.memsetAsync(memory.data.ptr, 0, memory.nbytes, stream.ptr)
        return result

    kernels = torch.library.Library("aten", "IMPL")
    kernels.impl("sin", lambda x: launch(floats(len(x))), "CUDA")
    helpers = torch.library.Library("stand_in", "IMPL")
    helpers.impl("write", lambda x: launch(written.append(x.data_ptr())), "CUDA")
    kernels.impl("copy_", lambda to, source, non_blocking=False: launch(to), "CUDA")
    kernels.impl("empty_strided", lambda sizes, strides, **options: floats(sizes[0]), "CUDA")
    x, on_host = floats(1000), torch.ones(1000)

    gpu.set_bandwidth(1e6)
    gpu.clear()
    with profiler.profile():
        for _ in range(3):
            x.sin()
        x.detach()
        x.copy_(on_host)
        kinds = gpu.kinds()
    profiler.result().save("plain.json")
    work_ns = [call.duration_ns for call in gpu.work()]
    with profiler.profile(warmup=1, rerun=2):
        # While there are kernels in Python, a first call shows whether it reaches one.
        x.neg_(), x.neg_()
    profiler.result().save("rerun.json")
    print(json.dumps([kinds, work_ns, [address == x.data_ptr() for address in written]]))

    SimulatedCupti().set(is_free=1)
    gpu.behave_like_h100()
    gpu.set_bandwidth(64e9 / 2000)
    with profiler.profile():
        x.sin(), x.sin(), launch(None)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]):
            pass
    profiler.result().save("activity.json")
"""


# The current device stays 0, and all the work is on device 1.
OUTSIDE_OPS = """
    import json, cupy, torch
    from gpu_simulator.control import SimulatedGpu
    from opprof import profiler

    torch.ops.load_library("./stand_in.so")
    cupy.cuda.Device(1).use()
    gpu, runtime = SimulatedGpu(), cupy.cuda.runtime
    stream, nccl = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    torch.ops.stand_in.use_stream(stream.ptr)
    torch.ops.stand_in.allocate_on(1)
    memory, x = cupy.empty(1000), torch.ops.stand_in.floats(8)
    gpu.set_bandwidth(1e3)

    def work(ms, on=stream, result=None):
        runtime.memsetAsync(memory.data.ptr, 0, ms, on.ptr)
        return result

    class Graph:
        def capture_begin(self):
            runtime.streamBeginCapture(stream.ptr, runtime.streamCaptureModeGlobal)

        def capture_end(self):
            self.launchable = runtime.graphInstantiate(runtime.streamEndCapture(stream.ptr))

        def replay(self):
            runtime.graphLaunch(self.launchable, stream.ptr)

    class Work:
        def wait(self):
            stream.wait_event(nccl.record())

    torch.cuda.CUDAGraph, torch.distributed.Work = Graph, Work
    torch._C._cuda_synchronize = lambda: gpu.finish()
    kernels = torch.library.Library("aten", "IMPL")
    kernels.impl("sin", lambda x: work(1, result=torch.ops.stand_in.floats(8)), "CUDA")
    collectives = torch.library.Library("_c10d_functional", "IMPL")
    collectives.impl("all_reduce_", lambda x, *_: work(50, nccl, x), "CUDA")
    earlier, graph = Graph(), Graph()
    earlier.capture_begin(), work(7), earlier.capture_end()

    with profiler.profile(sync=1):
        earlier.replay()
        graph.capture_begin()
        x.sin(), x.sin()
        # An op on another stream does not know of the capture.
        torch.ops.stand_in.use_stream(nccl.ptr), x.sin(), torch.ops.stand_in.use_stream(stream.ptr)
        graph.capture_end()
        graph.replay()
    profiler.result().save("graphs.json")

    gpu.clear()
    with profiler.profile(sync=1):
        torch.ops._c10d_functional.all_reduce_(x, "sum", "0")
        x.sin()
        Work().wait()
        work(900)
        torch._C._cuda_synchronize()
    profiler.result().save("waits.json")
    print(json.dumps([gpu.has_context(0), gpu.kinds("device_sync")]))
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(torch.backends.cuda.is_built(), reason="needs a CPU build of PyTorch"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds the stand-in, and what a program saves."""
    if (probe := run_python(*LAUNCH, "")).returncode != 0:
        pytest.skip(probe.stderr)
    made, home = tmp_path_factory.mktemp("stand_in"), Path(torch.__file__).parent
    build = ["c++", "-std=c++20", "-shared", "-fPIC", HERE / "stand_in_cuda.cpp", "-o", "stand_in.so"]
    paths = ["-isystem", home / "include", "-L", home / "lib", "-Wl,-soname,libtorch_cuda.so"]
    subprocess.run([*build, *paths, "-ltorch_cpu", "-lc10"], cwd=made, check=True)
    return made


def printed_by(program, folder):
    done = run_python(*LAUNCH, textwrap.dedent(program), cwd=folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_graphs_and_waits_are_timed_on_the_device_in_use(folder):
    has_context_on_0, device_waits = printed_by(OUTSIDE_OPS, folder)
    assert not has_context_on_0
    replay = op_named(opprof.load(folder / "graphs.json"), "CUDAGraph.replay")
    assert (replay.device, replay.calls, replay.total_ns) == ("cuda:1", 2, pytest.approx((7 + 3) * 1e6))
    assert replay.source.startswith("<string>")

    waits = opprof.load(folder / "waits.json")
    assert device_waits == []
    stall = op_named(waits, "c10d::wait")
    assert (stall.device, stall.total_ns) == ("cuda:1", pytest.approx((50 - 1) * 1e6))
    assert op_named(waits, "(between ops)").total_ns == pytest.approx(900e6, rel=0.2)
    assert op_named(waits, "cuda.synchronize").total_ns == 0


def test_ops_are_timed_on_the_current_stream_and_rerun_on_scratch_memory(folder):
    kinds, work_ns, wrote_the_programs = printed_by(PROGRAM, folder)
    profile = opprof.load(folder / "plain.json")
    sine = op_named(profile, "aten::sin")
    assert (sine.device, sine.calls, sine.bytes_in, sine.flops) == ("cuda:0", 3, 12_000, 3000)
    assert sine.total_ns == pytest.approx(sum(work_ns[:3]), rel=0.2)
    assert kinds, "the simulator logged nothing"
    assert not any("sync" in kind for kind in kinds)
    assert op_named(profile, "aten::detach").device == "cpu"
    assert op_named(profile, "aten::copy_").counters["to_device_bytes"] == 4000
    assert op_named(opprof.load(folder / "rerun.json"), "aten::neg_").runs == 1 + 3
    assert wrote_the_programs == [True, False, False, False, True]

    traced = opprof.load(folder / "activity.json")
    assert (op_named(traced, "aten::sin").total_ns, op_named(traced, "Memset").total_ns) == (4000, 2000)
    assert traced.contents.extra["gpu_timer"]["reason"] == "torch.profiler needs CUPTI"
