"""Traces that ONNX Runtime and JAX write here, and made-up ones for their GPUs."""

import gzip
import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from vendor_texts import as_trace, event, totals

import opprof


def test_onnx_runtimes_nodes(tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    make = onnx.helper
    graph = make.make_graph(
        [
            make.make_node("MatMul", ["x", "w"], ["y"], "/net/fc/MatMul"),
            make.make_node("Softmax", ["y"], ["z"], "top"),
        ],
        "net",
        [make.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [2, 16, 64])],
        [make.make_tensor_value_info("z", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(np.ones((64, 32), np.float32), "w")],
    )
    model = make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 17)])
    options = runtime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "run")
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(model.SerializeToString(), options)
    for _ in range(3):
        session.run(None, {"x": np.ones((2, 16, 64), np.float32)})
    path = tmp_path / session.end_profiling()

    expected_ns = Counter()
    for node in json.loads(path.read_text()):
        if node["name"].endswith("_kernel_time"):
            expected_ns[node["args"]["op_name"]] += 1000 * node["dur"]
    profile = opprof.load(path)
    assert totals(profile) == {name: (3, expected_ns[name]) for name in ("MatMul", "Softmax")}
    ops = {op.name: op for op in profile.ops}
    product = ops["MatMul"]
    assert (product.library, product.category, product.records[0].scope) == (
        "onnxruntime",
        "gemm",
        ("net", "fc", "MatMul"),
    )
    assert (product.flops, product.bytes_in) == (3 * 2 * 32 * 32 * 64, 3 * 4 * (32 * 64 + 64 * 32))
    assert ops["Softmax"].bytes_out == 3 * 4 * 32 * 32
    assert totals(opprof.load(path, ops="ranges"))["model_run"][0] == 3


def node(name, start_us, duration_us, op):
    return event("Node", f"{name}_kernel_time", start_us, duration_us) | {"args": {"op_name": op}}


def test_onnx_nodes_nest_only_in_control_flow_however_their_times_were_rounded(load):
    nodes = [node("a", 5, 0, "Shape"), node("b", 5, 3, "Add"), node("loop", 4, 6, "Loop")]
    ops = load(json.dumps(nodes)).ops
    assert {op.name: (op.self_ns, op.relay) for op in ops} == {
        "Shape": (0, False),
        "Add": (3000, False),
        "Loop": (3000, True),
    }


def test_onnx_kernels_belong_to_the_node_before_them(load):
    kernel = event("Kernel", "sgemm", 20, 7) | {"args": {"op_name": "Gemm", "stream": "7"}}
    (record,) = load(json.dumps([node("a", 1, 2, "Relu"), node("fc", 5, 3, "Gemm"), kernel])).records
    assert (record.name, record.total_ns, record.labels["launched_by"], record.scope) == (
        "sgemm",
        7000,
        "Gemm",
        ("fc",),
    )


JAX_PROGRAM = """
import sys, jax, jax.numpy as jnp
order = jax.jit(jnp.sort)
x = jnp.ones(1000)
order(x).block_until_ready()
with jax.profiler.trace(sys.argv[1], create_perfetto_trace=True):
    for _ in range(3):
        with jax.profiler.TraceAnnotation("mine"):
            order(x).block_until_ready()
"""


@pytest.mark.slow
def test_jaxs_ops_on_the_cpu(tmp_path):
    pytest.importorskip("jaxlib")
    subprocess.run([sys.executable, "-c", JAX_PROGRAM, tmp_path], check=True, capture_output=True)
    (path,) = tmp_path.rglob("*.trace.json.gz")
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    sorts_ns = [
        round(1000 * e["dur"]) for e in events if e.get("args", {}).get("hlo_op", "").startswith("sort")
    ]
    profile = opprof.load(path)
    (op,) = (op for op in profile.ops if op.name == "sort")
    assert (op.calls, op.total_ns, op.library, op.category) == (len(sorts_ns), sum(sorts_ns), "jax", "sort")
    assert op.records[0].scope[0] == "jit_sort"
    assert totals(opprof.load(path, ops="ranges"))["mine"][0] == 3
    with pytest.raises(opprof.ProfileFileError, match="XPlane"):
        opprof.load(next(tmp_path.rglob("*.xplane.pb")))


def test_jaxs_kernels_count_once_although_other_tracks_repeat_them(load):
    def named(what, pid, tid, name):
        return {"ph": "M", "pid": pid, "tid": tid, "name": f"{what}_name", "args": {"name": name}}

    def span(pid, tid, name, start_us, /, **args):
        return {"ph": "X", "pid": pid, "tid": tid, "name": name, "ts": start_us, "dur": 5, "args": args}

    op = {"hlo_op": "dot.3", "hlo_module": "jit_f", "name": "jit(f)/layer/dot_general"}
    events = [
        *(
            named("process", *each)
            for each in ((1, 0, "/device:GPU:0"), (2, 0, "/device:TPU:0"), (9, 0, "/host:CPU"))
        ),
        *(named("thread", *each) for each in ((1, 1, "Stream #13(Compute)"), (1, 2, "XLA Ops"))),
        span(1, 1, "MemcpyH2D", 10, correlation_id="1"),
        span(9, 1, "cuLaunchKernel", 40, correlation_id="2"),
        span(1, 1, "sgemm", 50, correlation_id="2", **op),
        span(1, 2, "dot.3", 50, **op),
        span(2, 1, "fusion", 50),
    ]
    profile = load(as_trace(events))
    (record,) = profile.records
    assert (record.name, record.labels["launched_by"], record.scope) == (
        "sgemm",
        "dot",
        ("jit(f)", "layer", "dot.3"),
    )
    assert (profile.gpu_time[0].busy_ns, profile.gpu_time[0].host_wait_ns) == (10_000, 35_000)
    assert "events on a TPU (1 event, 5.00 µs)" in profile.notes[0]
