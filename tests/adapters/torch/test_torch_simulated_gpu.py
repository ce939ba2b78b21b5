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
        x.neg_()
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


@pytest.mark.slow
@pytest.mark.skipif(torch.backends.cuda.is_built(), reason="needs a CPU build of PyTorch")
def test_ops_are_timed_on_the_current_stream_and_rerun_on_scratch_memory(tmp_path):
    launch = (HERE.parent / "simulated_gpu/launch.py", "cuda", "-c")
    if (probe := run_python(*launch, "")).returncode != 0:
        pytest.skip(probe.stderr)
    home = Path(torch.__file__).parent
    build = ["c++", "-std=c++20", "-shared", "-fPIC", HERE / "stand_in_cuda.cpp", "-o", "stand_in.so"]
    paths = ["-isystem", home / "include", "-L", home / "lib"]
    subprocess.run([*build, *paths, "-ltorch_cpu", "-lc10"], cwd=tmp_path, check=True)
    done = run_python(*launch, textwrap.dedent(PROGRAM), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    kinds, work_ns, wrote_the_programs = json.loads(done.stdout)

    profile = opprof.load(tmp_path / "plain.json")
    sine = op_named(profile, "aten::sin")
    assert (sine.device, sine.calls, sine.bytes_in, sine.flops) == ("cuda:0", 3, 12_000, 3000)
    assert sine.total_ns == pytest.approx(sum(work_ns[:3]), rel=0.2)
    assert kinds, "the simulator logged nothing"
    assert not any("sync" in kind for kind in kinds)
    assert op_named(profile, "aten::detach").device == "cpu"
    assert op_named(profile, "aten::copy_").counters["to_device_bytes"] == 4000
    assert op_named(opprof.load(tmp_path / "rerun.json"), "aten::neg_").runs == 3
    assert wrote_the_programs == [False, False, False, True]

    traced = opprof.load(tmp_path / "activity.json")
    assert (op_named(traced, "aten::sin").total_ns, op_named(traced, "Memset").total_ns) == (4000, 2000)
    assert traced.contents.extra["gpu_timer"]["reason"] == "torch.profiler needs CUPTI"
