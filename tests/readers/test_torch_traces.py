"""PyTorch traces: kernels, nests of CPU ops, and the JSON that Kineto really writes."""

import json
import random

import pytest
from vendor_texts import ALL_REDUCE, as_trace, event, totals

import opprof
from opprof.readers.io import sorted_spool

PRODUCT = {"Input_Dims": [[4, 8], [8, 2]], "Input_type": ["float", "float"]}
NEST = [
    event("user_annotation", "ProfilerStep#7", 0, 1000),
    event("cpu_op", "aten::matmul", 10, 100, External_id=1),
    event("cpu_op", "aten::t", 11, 5, External_id=2),
    event("cpu_op", "aten::mm", 20, 60, External_id=3, **PRODUCT),
    event("cpu_op", "aten::empty", 21, 4, External_id=4),
    event("cpu_op", "aten::relu", 30, 9, tid=2, External_id=5),
]
LAUNCH = event("cuda_runtime", "cudaLaunchKernel", 40, 5, correlation=77)
KERNEL = event("kernel", "sgemm", 300, 2.5, tid=7, correlation=77, device=3, External_id=3)


def test_kernels_are_loaded_and_copies_count_as_busy(load):
    on_gpu = [event("kernel", ALL_REDUCE, 301, 10, device=3), event("gpu_memcpy", "Memcpy", 310, 4, device=3)]
    mark = event("gpu_user_annotation", "step", 0, 900, device=3)
    text = as_trace(
        [*NEST, KERNEL, *on_gpu, mark], distributedInfo={"rank": 5, "world_size": 8}, host_name="n1"
    )
    profile = load(text)
    assert totals(profile) == {"sgemm": (1, 2500), ALL_REDUCE: (1, 10_000)}
    assert [profile.meta[key] for key in ("rank", "world_size", "host")] == [5, 8, "n1"]
    (gpu,) = profile.gpu_time
    assert (gpu.device, gpu.busy_ns, gpu.idle_ns, gpu.exposed_communication_ns) == ("gpu:3", 14_000, 0, 7500)
    assert totals(load(text, ops="copies")) == {"Memcpy": (1, 4000)}


@pytest.mark.parametrize("seed", range(3))
def test_without_kernels_cpu_ops_nest_as_live_ones_do_in_any_order(load, seed):
    profile = load(as_trace(random.Random(seed).sample(NEST, len(NEST))))
    assert {op.name: (op.total_ns, op.self_ns, op.relay) for op in profile.ops} == {
        "aten::matmul": (100_000, 35_000, True),
        "aten::mm": (60_000, 60_000, False),
        "aten::t": (5000, 5000, False),
        "aten::relu": (9000, 9000, False),
    }
    assert totals(profile.group_by("scope")) == {"ProfilerStep": (3, 100_000), "(no scope)": (1, 9000)}


@pytest.mark.parametrize("launches", [[LAUNCH], []], ids=["by launch", "by external id"])
def test_an_op_has_its_models_work_and_its_kernels_time(load, launches):
    ops = {op.name: op for op in load(as_trace([*NEST, *launches, KERNEL]), ops="cpu").ops}
    product = ops["aten::mm"]
    assert (product.total_ns, product.host_ns, product.device) == (2500, 60_000, "gpu:3")
    assert (product.flops, product.bytes_in, product.bytes_out) == (2 * 4 * 8 * 2, 4 * (32 + 16), 4 * 8)
    assert (product.dtypes, product.layout, str(product.shapes[0])) == (("float32",), None, "m=4 n=2 k=8")
    assert ops["aten::matmul"].total_ns == 35_000 + 5000 + 2500
    assert ops["aten::relu"].bytes_in is None


def test_kernels_of_no_op_get_a_note(load):
    stray = event("kernel", "k", 900, 7, correlation=78, device=3)
    notes = " ".join(load(as_trace([*NEST, LAUNCH, KERNEL, stray]), ops="cpu").notes)
    assert "7.00 µs of kernels and copies belong to no op" in notes


def test_an_op_whose_kernel_is_missing_has_no_rate(load):
    ops = {op.name: op for op in load(as_trace([*NEST, LAUNCH])).ops}
    assert ops["aten::mm"].flops is None


def test_ops_that_do_not_fit_in_memory_are_sorted_on_disk(load, monkeypatch):
    events = [
        event("cpu_op", name, 10 * n, 8 - depth) for n in range(4000) for depth, name in enumerate("ab")
    ]
    random.Random(0).shuffle(events)
    monkeypatch.setattr(sorted_spool, "_RUN_LENGTH", 1000)
    profile = load(as_trace(events))
    assert {op.name: (op.calls, op.self_ns) for op in profile.ops} == {"a": (4000, 4e6), "b": (4000, 28e6)}


def test_the_layouts_before_kineto_and_before_its_renaming(load):
    legacy = [
        {"name": "add", "ph": "X", "ts": 1.5, "dur": 2.25, "tid": 1, "pid": "CPU functions", "args": {}}
    ]
    assert totals(load(json.dumps(legacy))) == {"add": (1, 2250)}
    inner_first = [event("Operator", name, 5, 3, tid="24572") for name in ("inner", "outer")]
    assert {op.name: op.relay for op in load(as_trace(inner_first)).ops} == {"inner": False, "outer": True}


@pytest.mark.parametrize(
    "quirk", ["inf", "-nan", "NaN", '"C:\\Users\\x"', '"a\tb"', '[{"a": 1}, {"b": 2}]', '"}, {"']
)
def test_what_kineto_writes_that_is_hard_or_no_json(load, quirk):
    events = [event("kernel", "k", n, 1, bandwidth="QUIRK" if n % 40 == 0 else 1) for n in range(4000)]
    text = as_trace(events).replace('"QUIRK"', quirk).replace("}\n ]", "},\n ]")
    assert totals(load(text)) == {"k": (4000, 4_000_000)}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_trace_from_windows(load, encoding):
    text = as_trace([*NEST, KERNEL])
    assert load(text.replace("\n", "\r\n").encode(encoding)) == load(text)


def test_a_real_trace_agrees_with_pytorchs_own_table_and_with_formulas(tmp_path):
    torch = pytest.importorskip("torch")
    convolution = torch.nn.Conv2d(8, 8, 3, bias=False)
    image, query = torch.ones(1, 8, 16, 16, requires_grad=True), torch.ones(1, 12, 64, 64)
    column = torch.ones(1000, 1)
    with torch.profiler.profile(record_shapes=True) as traced:
        convolution(image).sum().backward()
        torch.nn.functional.scaled_dot_product_attention(query, query, query)
        for _ in range(3):
            column * 2.0
        torch.cat([column, column])
        column[torch.tensor([1, 2])]
    traced.export_chrome_trace(str(tmp_path / "trace.json"))
    ops = {op.name: op for op in opprof.load(tmp_path / "trace.json").group_by("op").ops}
    assert (ops["aten::convolution"].flops, ops["aten::convolution_backward"].flops) == (225_792, 451_584)
    assert ops["aten::_scaled_dot_product_flash_attention_for_cpu"].flops >= 12_582_912
    assert (ops["aten::mul"].calls, ops["aten::mul"].bytes_in, ops["aten::mul"].flops) == (3, 12_000, 3000)
    # The trace gives neither the type of a list's tensors nor the indices.
    assert (ops["aten::cat"].bytes_in, ops["aten::index"].bytes_out) == (None, None)
    theirs_us = {row.key: row.cpu_time_total for row in traced.key_averages()}
    for name in ("aten::convolution", "aten::mul"):
        assert ops[name].total_ns == pytest.approx(1000 * theirs_us[name], abs=3)
