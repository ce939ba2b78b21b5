"""Tensor memory against torch.profiler, against the tensors' own sizes, and against autograd's hooks."""

import copy
import io
import json
import subprocess
import textwrap
import threading
from collections import Counter
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

import torch_models as models  # noqa: E402
from torch import nn  # noqa: E402

import opprof  # noqa: E402
from opprof import profiler  # noqa: E402
from profiling import profiled, run_python  # noqa: E402
from torch_peaks import peak_by_torch_profiler  # noqa: E402

MB = 1_000_000


def by_kind(profile, figure):
    sums = Counter()
    for site in profile.memory.sites:
        sums[site.kind] += getattr(site, figure)
    return sums


def size_of(tensors):
    return sum({t.untyped_storage().data_ptr(): t.untyped_storage().nbytes() for t in tensors}.values())


def state_of(optimizer):
    return [value for state in optimizer.state.values() for value in state.values()]


def printed(profile, **options):
    text = io.StringIO()
    profile.report_memory(file=text, **options)
    return " ".join(text.getvalue().split())


@pytest.mark.parametrize("make", [models.small_gpt, models.small_resnet])
def test_the_peak_is_torch_profilers_alone_and_beside_it(make):
    def train():
        make().three_steps()

    train()
    expected, beside = peak_by_torch_profiler(train), []
    assert profiled(train, record_memory=1).memory.peak_bytes == pytest.approx(expected, rel=0.01)
    profile = profiled(lambda: beside.append(peak_by_torch_profiler(train)), record_memory=1)
    assert beside == [expected]
    assert profile.memory.peak_bytes == pytest.approx(expected, rel=0.01)
    assert sum(by_kind(profile, "at_peak_bytes").values()) == profile.memory.peak_bytes


def test_reruns_add_nothing_and_training_is_bit_identical():
    plain, observed, rerun = map(copy.deepcopy, [models.small_gpt()] * 3)
    plain.three_steps()
    expected = plain.state()
    once = profiled(observed.three_steps, record_memory=1)
    assert all(map(torch.equal, expected, observed.state()))
    often = profiled(rerun.three_steps, record_memory=1, warmup=1, rerun=2)
    assert all(map(torch.equal, expected, rerun.state()))
    assert often.memory.peak_bytes == once.memory.peak_bytes


@pytest.mark.parametrize("options", [{}, {"foreach": True}, {"fused": True}])
def test_what_training_leaves_alive_has_the_size_of_its_tensors(options):
    with profiler.profile(record_memory=1):
        training = models.small_resnet(**options)
        training.three_steps()
    at_end = by_kind(profiler.result(), "at_end_bytes")
    parameters = list(training.model.parameters())
    assert at_end["parameters"] == size_of(parameters)
    assert at_end["gradients"] == size_of(parameter.grad for parameter in parameters)
    assert at_end["optimiser state"] == size_of(state_of(training.optimizer))
    assert at_end["temporaries"] == at_end["activations"] == 0


@pytest.mark.parametrize("make", [models.small_gpt, models.small_resnet])
def test_saved_activations_are_what_autograd_packs_although_no_backward_pass_follows(make):
    training, packed = make(), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: packed.append(t.detach()), lambda _: None):
        training.model(training.inputs)
    earlier = [*training.model.parameters(), *training.model.buffers(), training.inputs]
    expected = size_of([*packed, *earlier]) - size_of(earlier)
    with profiler.profile(record_memory=1):
        output = training.model(training.inputs)
    at_end = by_kind(profiler.result(), "at_end_bytes")
    assert at_end["saved activations"] == pytest.approx(expected, rel=0.001)
    assert at_end["activations"] == pytest.approx(size_of([output]), abs=0.001 * expected)


def test_what_a_custom_function_saves_is_known_by_its_free():
    class Saves(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(torch.ones(MB))
            return x.clone()

        @staticmethod
        def backward(_, gradient):
            return gradient

    x = torch.ones((), requires_grad=True)
    profile = profiled(lambda: Saves.apply(x).backward(), record_memory=1)
    assert by_kind(profile, "at_peak_bytes")["saved activations"] == 4 * MB


def test_inference_saves_nothing():
    training = models.small_gpt()
    with torch.no_grad():
        profile = profiled(lambda: training.model(training.inputs), record_memory=1)
    assert {site.kind for site in profile.memory.sites if site.allocated_bytes} == {"activations"}


def test_what_came_before_the_start_is_given_apart():
    training = models.small_resnet()
    training.step()
    profile = profiled(training.step, record_memory=1)
    earlier = by_kind(profile, "earlier_bytes")
    assert earlier["parameters"] == size_of(training.model.parameters())
    assert earlier["optimiser state"] == size_of(state_of(training.optimizer))
    assert by_kind(profile, "at_peak_bytes")["parameters"] == 0
    assert "Earlier is no part of the peak" in printed(profile)


def test_layers_hold_their_parameters_gradients_and_activations():
    with profiler.profile(record_memory=1):
        model = nn.Sequential(nn.Linear(100, 1000, bias=False), nn.Tanh(), nn.Linear(1000, 10, bias=False))
        model(torch.ones(50, 100)).sum().backward(retain_graph=True)
    profile = opprof.Profile.from_json(profiler.result().to_json())
    allocated = Counter()
    for site in profile.memory.sites:
        allocated[site.scope[-1:], site.kind] += site.allocated_bytes
    assert allocated[("0",), "parameters"] == allocated[("0",), "gradients"] == 400_000
    assert allocated[("2",), "parameters"] == allocated[("2",), "gradients"] == 40_000
    assert allocated[("1",), "saved activations"] == 200_000
    for key in ("kind", "scope", "block", "module", "line", "op"):
        header, *rows = profile.report_memory(by=key, file=io.StringIO())
        assert sum(int(row[header.index("AtPeak")]) for row in rows) == profile.memory.peak_bytes
    assert profile.report_memory(by="module", file=io.StringIO())[1][0] == "Linear"


def test_a_tensor_has_its_op_and_line_on_any_thread_and_may_outlive_the_session():
    kept = []
    with profiler.profile(record_memory=1):
        worker = threading.Thread(target=lambda: kept.append(torch.ones(MB) + 1))
        worker.start()
        worker.join()
    (site,) = (site for site in profiler.result().memory.sites if site.at_end_bytes)
    assert (site.op, site.at_end_bytes) == ("aten::add", 4 * MB)
    assert "threading.Thread(" in site.stack[0].text
    assert kept.pop().sum() == 2 * MB


def test_only_the_flag_turns_it_on_and_a_block_may_set_it():
    assert profiled(lambda: torch.ones(MB)).memory is None
    with profiler.profile():
        torch.ones(2 * MB)
        with profiler.profile(record_memory=1):
            torch.ones(MB)
    assert profiler.result().memory.peak_bytes == 4 * MB
    assert "not followed" not in printed(profiler.result())


# It makes the call that PyTorch's caching allocator makes for each block. Its file is named like that one's.
STAND_IN = """
#include <c10/core/Allocator.h>
extern "C" void report(void* block, int64_t change, int device) {
  c10::reportMemoryUsageToProfiler(block, change, 0, 0, c10::Device(c10::kCUDA, device));
}
"""
ON_GPU = """
    import ctypes, json, torch
    from opprof import profiler

    report = ctypes.CDLL("./libc10_stand_in.so").report
    report.argtypes = ctypes.c_void_p, ctypes.c_int64, ctypes.c_int
    with profiler.profile(record_memory=1):
        with torch.profiler.profile(profile_memory=True) as theirs:
            for block, change in (4096, 512), (8192, 2048), (4096, -512), (65536, -4096), (4096, 1024):
                report(block, change, 0)
    report(16384, 1 << 30, 0)
    gpu = profiler.result().memory.of("cuda:0")
    seen = [e.nbytes() for e in theirs.profiler.kineto_results.events() if e.name() == "[memory]"]
    print(json.dumps([gpu.peak_bytes, gpu.allocated_bytes, seen]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("linking", [[], ["-fno-plt", "-Wl,-z,relro,-z,now"]], ids=["lazy", "read-only"])
def test_a_gpus_blocks_are_seen_and_still_reach_torch_profiler(tmp_path, linking):
    launch = (Path(__file__).parents[2] / "simulated_gpu/launch.py", "cuda", "-c")
    if (probe := run_python(*launch, "")).returncode != 0:
        pytest.skip(probe.stderr)
    home = Path(torch.__file__).parent
    (tmp_path / "stand_in.cpp").write_text(STAND_IN)
    build = ["c++", "-std=c++20", "-shared", "-fPIC", *linking, "stand_in.cpp", "-o", "libc10_stand_in.so"]
    subprocess.run(
        [*build, "-isystem", home / "include", "-L", home / "lib", "-lc10"], cwd=tmp_path, check=True
    )
    done = run_python(*launch, textwrap.dedent(ON_GPU), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [3072, 3584, [512, 2048, -512, -4096, 1024]]
