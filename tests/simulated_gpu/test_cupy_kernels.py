"""Users' kernels, fused functions and compilation."""

import itertools

import numpy as np
import pytest
from gpu_profiling import KERNEL_NS, SCALE_SOURCE, device_ops, warm_profile

from opprof import UsageError, profiler
from profiling import op_named, profiled

pytestmark = pytest.mark.simulated_gpu

A = 8 * 64 * 64
COMPILE_NS = 3_000_000_000

serials = itertools.count()


def scaling(cp, a, out):
    kernel = cp.RawKernel(SCALE_SOURCE, "scale")
    return kernel, lambda: kernel((1,), (1,), (np.float32(2), a, np.int32(1), out))


def kernel_and_call(kind, cp, a, out):
    """The call writes `out`."""
    if kind == "scale":
        return scaling(cp, a, out)
    if kind == "twice":
        kernel = cp.ElementwiseKernel("T x", "T y", "y = 2 * x", "twice")
    elif kind == "squares":
        kernel = cp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = a", "0", "squares")
        return kernel, lambda row=out[0]: kernel(a, row, axis=0)
    else:

        @cp.fuse(kernel_name="fused")
        def kernel(x, y):
            y += x * x

    return kernel, lambda: kernel(a, out)


@pytest.mark.parametrize(
    ("kind", "bytes_in", "bytes_out"),
    [("twice", A, A), ("squares", A, 512), ("fused", 2 * A, A), ("scale", None, None)],
)
def test_a_users_kernel_is_one_row_and_runs_once(cp, gpu, names, a, kind, bytes_in, bytes_out):
    _, call = kernel_and_call(kind, cp, a, names["out"])
    (op,) = warm_profile(gpu, call, warmup=1, rerun=2).ops
    assert (op.name, op.bytes_in, op.bytes_out, op.flops) == (kind, bytes_in, bytes_out, None)
    assert (op.total_ns, op.once, len(gpu.work())) == (KERNEL_NS, ("unsafe",), 1)


@pytest.mark.parametrize("kind", ["twice", "squares", "fused", "scale"])
def test_a_repeatable_kernel_is_rerun_on_copies(cp, gpu, names, a, kind):
    kernel, call = kernel_and_call(kind, cp, a, names["out"])
    assert profiler.repeatable(kernel) is kernel
    (op,) = warm_profile(gpu, call, warmup=1, rerun=2).ops
    assert (op.runs, op.total_ns, op.once) == (3, KERNEL_NS, ())
    assert [launch.touches(names["out"]) for launch in gpu.log("launch")] == [False, False, False, True]


def test_a_raw_kernels_outputs_give_its_traffic(cp, gpu, names, a):
    kernel, call = scaling(cp, a, names["out"])
    profiler.repeatable(kernel, outputs=[3])
    (op,) = warm_profile(gpu, call, rerun=1).ops
    assert (op.bytes_in, op.bytes_out) == (A, A)
    assert [(c.touches(a), c.touches(names["out"])) for c in gpu.log("launch")] == [
        (True, False),
        (True, True),
    ]


def test_a_raw_kernel_takes_keywords_and_may_come_from_a_module(cp, gpu, a):
    kernel = cp.RawModule(code=SCALE_SOURCE).get_function("scale")
    arguments = (np.float32(2), a, np.int32(1), a)
    (op,) = warm_profile(gpu, lambda: kernel((1,), block=(1,), args=arguments, shared_mem=8)).ops
    assert (op.name, op.total_ns, gpu.work()[0].pointers) == ("scale", KERNEL_NS, (a.data.ptr,) * 2)


def test_a_raw_kernel_that_is_given_a_bare_address_is_not_rerun(cp, gpu, a):
    kernel = profiler.repeatable(cp.RawKernel(SCALE_SOURCE, "scale"))
    (op,) = warm_profile(
        gpu, lambda: kernel((1,), (1,), (np.float32(2), a, np.int32(1), a.data)), rerun=2
    ).ops
    assert (op.once, len(gpu.work())) == (("operands",), 1)


def test_a_kernel_is_timed_on_the_stream_that_it_is_given(cp, gpu, a):
    raw, twice = (kernel_and_call(kind, cp, a, a)[0] for kind in ("scale", "twice"))
    stream = cp.cuda.Stream(non_blocking=True)
    arguments = (np.float32(2), a, np.int32(1), a)
    profile = warm_profile(gpu, lambda: (raw((1,), (1,), arguments, stream=stream), twice(a, stream=stream)))
    assert [op.total_ns for op in profile.ops] == [KERNEL_NS] * 2
    assert {call.stream for call in gpu.log("launch", "event_record")} == {stream.ptr}


def test_a_raw_parameter_makes_the_traffic_unknown(cp, gpu, names, a):
    kernel = cp.ElementwiseKernel("raw T x", "T y", "y = x[0]", "first")
    (op,) = warm_profile(gpu, lambda: kernel(a, names["out"])).ops
    assert (op.bytes_in, op.bytes_out) == (None, None)


@pytest.mark.parametrize(
    ("function", "bytes_out"),
    [("x * x + 1", A), ("cp.sum(x * x, axis=0)", 512), ("x[0] * x[1]", 512)],
)
def test_a_fused_function_moves_only_its_outer_operands(cp, gpu, a, function, bytes_out):
    fused = cp.fuse(kernel_name="fused")(eval(f"lambda x: {function}", {"cp": cp}))
    # The first call is traced under the profiler.
    (op,) = profiled(lambda: (fused(a), fused(a))).ops
    assert (op.name, op.calls, op.bytes_in, op.bytes_out) == ("fused", 2, 2 * A, 2 * bytes_out)
    assert op.total_ns == 2 * KERNEL_NS


def test_a_fused_function_of_numpy_arrays_is_numpys_ops(cp, names):
    profile = profiled(lambda: cp.fuse()(lambda x: x * x + 1)(names["host"]))
    assert sorted((op.name, op.device) for op in profile.ops) == [("add", "cpu"), ("multiply", "cpu")]


@pytest.fixture
def uncompiled(cp, gpu, monkeypatch):
    """A kernel that is new to this process, and whose compilation leaves the device idle for long."""
    compiler = cp.cuda.compiler
    digest = compiler._hash_hexdigest
    monkeypatch.setattr(compiler, "_hash_hexdigest", lambda key: (gpu.advance(COMPILE_NS), digest(key))[1])
    return cp.ElementwiseKernel("T x", "T y", f"y = x + {next(serials)}", "fresh")


@pytest.mark.parametrize("rerun", [0, 2])
def test_compilation_is_reported_apart(gpu, a, uncompiled, capsys, rerun):
    began_ns = gpu.now_ns
    (op,) = profiled(lambda: profiler.repeatable(uncompiled)(a), rerun=rerun).ops
    assert gpu.now_ns - began_ns >= COMPILE_NS
    assert (op.total_ns, op.max_ns) == (KERNEL_NS, KERNEL_NS)
    assert op.first_ns == KERNEL_NS + op.compile_ns > KERNEL_NS
    profiler.report()
    assert "which is not in its time" in capsys.readouterr().out


def test_compilation_outside_any_op_is_a_host_row(cp):
    profile = profiled(cp.RawKernel(f"{SCALE_SOURCE} // ahead of time", "scale").compile)
    assert (op_named(profile, "compile").calls, device_ops(profile)) == (1, [])


def test_a_kernel_that_does_not_compile_raises_as_ever(cp, a):
    broken = cp.RawKernel("#error on purpose", "broken")
    with profiler.profile(rerun=2), pytest.raises(cp.cuda.compiler.CompileException):
        profiler.repeatable(broken)((1,), (1,), (a,))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("repeatable(print)", "is no ElementwiseKernel"),
        ("repeatable(cp.ElementwiseKernel('T x', 'T y', '', 'k'), outputs=[1])", "only for a RawKernel"),
        *((f"repeatable(raw, outputs={bad})", "give the positions") for bad in ("[]", "[-1]", "3", "'3'")),
    ],
)
def test_a_bad_declaration_is_refused(cp, call, message):
    with pytest.raises(UsageError, match=message):
        eval(call, {"cp": cp, "repeatable": profiler.repeatable, "raw": cp.RawKernel(SCALE_SOURCE, "scale")})
