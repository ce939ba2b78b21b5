"""A kernel has its op, shapes, scope and line, and is held against its GPU's peaks."""

import pytest
from vendor_texts import as_trace, event, totals

import opprof
from opprof import Profile, UsageError
from opprof.cli import main
from samples import sample

SIZE = 4096
FLOPS = 2 * SIZE**3


def product(dtype="c10::BFloat16", kernels=("nvjet_tst",), gpu="NVIDIA H100 80GB HBM3"):
    inputs = {"Input_Dims": [[SIZE, SIZE]] * 2, "Input_type": [dtype] * 2}
    events = [
        event("python_function", "net/model.py(7): forward", 0, 100),
        event("python_function", "nn.Module: Linear_0", 1, 98),
        event("python_function", "torch/nn/modules/linear.py(124): forward", 2, 96),
        event("python_function", "<built-in function linear>", 3, 94),
        event("cpu_op", "aten::matmul", 4, 92),
        event("cpu_op", "aten::mm", 5, 90, **inputs),
        event("cpu_op", "aten::resize_", 6, 88),
    ]
    for n, name in enumerate(kernels, 1):
        events.append(event("cuda_runtime", "cudaLaunchKernel", 10 * n, 5, correlation=n))
        events.append(event("kernel", name, 5000 * n, 4000, correlation=n, device=0))
    return as_trace(events, deviceProperties=[{"id": 0, "name": gpu}])


def test_a_kernel_gets_its_op_shape_scope_line_and_work(load):
    profile = load(product())
    (record,) = profile.records
    assert (record.labels["launched_by"], record.shape, record.library) == ("aten::mm", (SIZE,) * 3, None)
    assert (record.scope, record.source, record.flops) == (("Linear_0",), "net/model.py:7", FLOPS)
    assert Profile.from_json(profile.to_json()) == profile


def test_an_ops_work_is_not_shared_out_among_several_kernels(load):
    text = product(kernels=["nvjet_tst", "mystery"])
    assert [(op.flops, op.category) for op in load(text).ops] == [(None, "gemm")] * 2
    assert {op.name: op.flops for op in load(text, ops="cpu").ops}["aten::mm"] == FLOPS


def test_the_backward_pass_has_the_scope_of_the_thread_that_waits_for_it(load):
    events = [
        event("user_annotation", "forward", 0, 10),
        event("cuda_runtime", "cudaLaunchKernel", 2, 1, correlation=1),
        event("user_annotation", "backward", 20, 50),
        event("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 30, 9, tid=2),
        event("cuda_runtime", "cudaLaunchKernel", 32, 1, tid=2, correlation=2),
        event("cuda_runtime", "cudaLaunchKernel", 34, 1, tid=3, correlation=3),
        *(event("kernel", "k", 100 * n, n, correlation=n, device=0) for n in (1, 2, 3)),
    ]
    by_scope = totals(load(as_trace(events)).group_by("scope"))
    assert by_scope == {"forward": (1, 1000), "backward": (1, 2000), "(no scope)": (1, 3000)}


def test_a_steady_step_takes_a_kernel_whole_whichever_ops_launched_it(load):
    short = load(product(dtype="float", kernels=["k"]))
    assert totals(opprof.subtract(load(product(kernels=["k"] * 3)), short)) == {"k": (2, 8_000_000)}


def test_ranges_need_not_nest(load):
    events = [event("user_annotation", "a", 0, 20), event("user_annotation", "b", 10, 20)]
    for n, at in enumerate((5, 15, 25), 1):
        events += [
            event("cuda_runtime", "cudaGraphLaunch", at, 1, correlation=n),
            event("kernel", "k", at, n, correlation=n),
        ]
    assert totals(load(as_trace(events)).group_by("scope")) == {
        "a": (1, 1000),
        "a/b": (1, 2000),
        "b": (1, 3000),
    }


@pytest.mark.parametrize(
    ("options", "gpu", "peak"),
    [
        ({}, None, 989e12),
        ({"dtype": "float", "kernels": ["sgemm"]}, None, 67e12),
        ({"dtype": "float", "kernels": ["sm90_xmma_gemm_f32f32_tf32f32"]}, None, 494e12),
        ({"gpu": "NVIDIA A100-SXM4-40GB"}, None, 312e12),
        ({"gpu": "NVIDIA H100 PCIe"}, None, 756e12),
        ({}, "mi300x", 1307.4e12),
        ({}, "bandwidth=2 TB/s, BFLOAT16=100T", 100e12),
    ],
)
@pytest.mark.parametrize("ops", ["kernels", "cpu"])
def test_a_product_is_held_against_the_peak_for_its_type(load, options, gpu, peak, ops):
    (op,) = (op for op in load(product(**options), gpu=gpu, ops=ops).ops if op.flops)
    assert (op.roofline.bound, op.roofline.share) == ("arithmetic", pytest.approx(FLOPS / peak / 4e-3))


@pytest.mark.parametrize(
    "name", ["NVIDIA H100 NVL", "NVIDIA A100-SXM4-40GB MIG 1g.5gb", "NVIDIA A1000", "NVIDIA GH200"]
)
def test_a_similar_name_is_another_gpu(load, name):
    assert load(product(gpu=name)).contents.limits is None


@pytest.mark.parametrize(
    ("text", "options", "status", "expected"),
    [
        (product(), [], 0, "published peaks of the H100 SXM"),
        (
            product(),
            ["--gpu", "bandwidth=2T,bfloat16=1P"],
            0,
            "you gave: memory 2.00 TB/s, bfloat16 1.00 Pop/s",
        ),
        (product(gpu="Voodoo 2"), [], 2, "no published peaks for its GPU, 'Voodoo 2'. Give --gpu"),
        (as_trace([event("kernel", "k", 1, 1)]), [], 2, "record_shapes=True"),
    ],
    ids=range(4),
)
def test_the_command_says_which_peaks_or_what_is_missing(tmp_path, capsys, text, options, status, expected):
    (tmp_path / "trace").write_text(text)
    assert main(["roofline", str(tmp_path / "trace"), *options]) == status
    assert expected in " ".join("".join(capsys.readouterr()).split())


@pytest.mark.parametrize("gpu", ["H1000", "bandwidth=2", "bfloat16=3T", "speed=3T", "bandwidth=1.2.3T"])
def test_bad_peaks_are_refused_with_an_example(load, gpu):
    with pytest.raises(UsageError, match="bandwidth=2TB/s"):
        load(product(), gpu=gpu)


def test_every_kernel_of_a_real_trace_is_in_context():
    profile = opprof.load(sample("kineto/h100_launch_bound.json.gz"))
    assert all(r.scope[0] == "ProfilerStep" and r.source and r.shape for r in profile.records)
    # BERT's output layer: 141 tokens, 512 features and 30,522 words.
    assert max(record.flops / record.calls for record in profile.records) == pytest.approx(
        2 * 141 * 512 * 30_522, rel=0.002
    )
