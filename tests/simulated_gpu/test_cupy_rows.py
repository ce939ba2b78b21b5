"""Names, shapes, bytes and operations against closed formulas, and times against the simulator's log."""

import numpy as np
import pytest
from gpu_profiling import KERNEL_NS, device_ops, failed_calls, statement_in, warm_profile

from opprof import profiler
from profiling import op_named, profiled

pytestmark = pytest.mark.simulated_gpu

N = 64 * 64
A = 8 * N
ROW = 8 * 64
GEMM = 2 * 64**3
SQUARE = "(64, 64)"
MNK = "m=64 n=64 k=64"

# The statement, then its name, shape, bytes in, bytes out and operations.
ROWS = [
    ("a + b", "add", SQUARE, 2 * A, A, N),
    ("a + a", "add", SQUARE, A, A, N),
    ("a += b", "add", SQUARE, 2 * A, A, N),
    ("a * 2", "multiply", SQUARE, A, A, N),
    ("a > 3", "greater", SQUARE, A, N, N),
    ("v[:, None] + v[None, ::-1].copy()", "add", SQUARE, 2 * ROW, A, N),
    ("cp.exp(a, out=out)", "exp", SQUARE, A, A, N),
    ("np.exp(a)", "exp", SQUARE, A, A, N),
    ("cp.where(mask, a, b)", "where", SQUARE, 2 * A + N, A, 0),
    ("a.sum()", "sum", SQUARE, A, 8, N),
    ("np.sum(a)", "sum", SQUARE, A, 8, N),
    ("cp.sum(a, axis=0, out=v)", "sum", SQUARE, A, ROW, N),
    ("a.argmax()", "argmax", SQUARE, A, 8, N),
    ("a.mean()", "mean", SQUARE, A, 8, N),
    ("a.cumsum(axis=0)", "cumsum", SQUARE, A, A, N),
    ("a @ b", "matmul", MNK, 2 * A, A, GEMM),
    ("cp.matmul(a, b, out=out)", "matmul", MNK, 2 * A, A, GEMM),
    ("f.dot(f)", "dot", MNK, A // 2, A // 2, GEMM),
    ("a @ v", "matmul", "m=64 n=1 k=64", A + ROW, ROW, 2 * N),
    ("a.reshape(4, 32, 32) @ b.reshape(4, 32, 32)", "matmul", "batch=4 m=32 n=32 k=32", 2 * A, A, 8 * 32**3),
    ("cp.einsum('ij,jk->ik', a, b)", "einsum", SQUARE, 2 * A, A, GEMM),
    ("cp.fft.fft(a)", "fft.fft", SQUARE, A, 2 * A, 5 * N * 6),
    ("cp.fft.rfft(a)", "fft.rfft", SQUARE, A, 16 * 64 * 33, 2.5 * N * 6),
    ("cp.fft.fft2(a)", "fft.fft2", SQUARE, A, 2 * A, 5 * N * 12),
    ("cp.sort(a)", "sort", SQUARE, A, A, None),
    ("a.sort()", "sort", SQUARE, A, A, None),
    ("cp.argsort(a)", "argsort", SQUARE, A, A, None),
    ("cp.searchsorted(v, a)", "searchsorted", SQUARE, A + ROW, A, None),
    ("cp.random.rand(100)", "random.random_sample", "(100,)", 0, 800, None),
    ("generator.standard_normal(100)", "random.standard_normal", "(100,)", 0, 800, None),
    ("a[i]", "getitem", SQUARE, 16 * ROW + 128, 16 * ROW, 0),
    ("a[i] = 1.5", "setitem", SQUARE, 128, 16 * ROW, 0),
    ("a[:, 0] = 1.5", "setitem", SQUARE, 0, ROW, 0),
    # The host cannot count a mask that lies on the device.
    ("a[mask] = 1.5", "setitem", SQUARE, None, None, 0),
    ("cp.add.at(a, i, 1)", "ufunc.at", SQUARE, 16 * ROW + 128, 16 * ROW, 16 * 64),
    ("cp.asarray(host)", "asarray", SQUARE, A, A, 0),
    ("a.set(host)", "set", SQUARE, A, A, 0),
    ("a.get()", "get", SQUARE, A, A, 0),
    ("cp.asnumpy(a)", "asnumpy", SQUARE, A, A, 0),
    ("float(a[0, 0])", "get", "()", 8, 8, 0),
    ("cp.copyto(out, a)", "copyto", SQUARE, A, A, 0),
    ("a.copy()", "copy", SQUARE, A, A, 0),
    ("a.astype('f4')", "astype", SQUARE, A, A // 2, 0),
    ("a.T.reshape(-1)", "reshape", SQUARE, A, A, 0),
    ("cp.concatenate([a, b])", "concatenate", "(128, 64)", 2 * A, 2 * A, 0),
    ("cp.zeros((64, 64))", "zeros", SQUARE, 0, A, 0),
    ("a.fill(0)", "fill", SQUARE, 0, A, 0),
]


@pytest.mark.parametrize(("statement", "expected"), [pytest.param(r[0], r[1:], id=r[0]) for r in ROWS])
def test_a_row(cp, gpu, names, device, statement, expected):
    if "generator" in statement:
        names["generator"] = cp.random.default_rng(1)
    gpu.set_bandwidth(1e9)
    with cp.cuda.Stream() as stream:
        profile = warm_profile(gpu, statement_in(names, statement), record_shape=1)
    (op,) = (op for op in device_ops(profile) if op.name == expected[0])
    assert (op.name, str(op.shapes[0]), op.bytes_in, op.bytes_out, op.flops) == expected
    assert (op.calls, op.device, op.source) == (1, device, "<statement>:1")
    assert sum(op.total_ns for op in device_ops(profile)) == sum(c.duration_ns for c in gpu.work()) > 0
    assert {call.stream for call in gpu.work() + gpu.log("event_record")} == {stream.ptr}
    assert (failed_calls(gpu), profile.notes) == ([], ())


@pytest.mark.parametrize(
    ("routines", "reductions", "kernel"),
    [([], [], "cupy_sum"), ([], ["cub"], "cupy_cub"), (["cub"], [], "::")],
)
def test_a_reduction_is_the_same_row_with_and_without_cub(
    cp, gpu, a, accelerate, routines, reductions, kernel
):
    if reductions and cp.__version__.startswith("13.") and cp.cuda.get_nvcc_path() is None:
        pytest.skip("without nvcc, CuPy 13 does not use CUB's block reductions")
    accelerate(routines, reductions)
    rows = a.reshape(2, 2048)
    (op,) = warm_profile(gpu, lambda: rows.sum(axis=1)).ops
    assert any(kernel in call.name for call in gpu.work())
    assert (op.name, op.bytes_in, op.bytes_out, op.flops) == ("sum", A, 16, N)
    assert op.total_ns == sum(call.duration_ns for call in gpu.work())


@pytest.mark.parametrize("statement", ["a[1:]", "a.reshape(-1)", "cp.empty(5)", "cp.asarray(a)"])
def test_what_leaves_the_device_alone_is_a_host_row_with_no_traffic(gpu, names, statement):
    (op,) = warm_profile(gpu, statement_in(names, statement)).ops
    assert (op.device, op.bytes_in, op.bytes_out) == ("cpu", 0, 0)
    assert gpu.log("event") == []


@pytest.mark.parametrize(
    "statement",
    [
        *("a.get()", "cp.asnumpy(a.T)", "float(a[0, 0])", "a.set(host)", "cp.asarray(host)"),
        *("cp.array([1, 2, 3])", "cp.asarray(host, 'f4')", "cp.array(a)", "cp.asnumpy(host)", "a + b"),
    ],
)
def test_transfers_are_counted_in_each_direction(gpu, names, statement):
    ops = warm_profile(gpu, statement_in(names, statement)).ops
    for counter, kind in (("to_host_bytes", "memcpy_d2h"), ("to_device_bytes", "memcpy_h2d")):
        assert sum(op.counters.get(counter, 0) for op in ops) == sum(call.bytes for call in gpu.log(kind))


def test_layouts_and_dtypes_have_rows_of_their_own(names, a):
    f = names["f"]
    profile = profiled(lambda: (a + a, a + a.T, f + f))
    assert sorted((op.dtypes, op.layout) for op in profile.ops) == [
        (("float32",), "contiguous"),
        (("float64",), "contiguous"),
        (("float64",), "strided"),
    ]


def test_each_line_is_exact(gpu, a):
    def first():
        return a @ a

    def second():
        return a @ a, a @ a

    lines = profiled(lambda: (first(), second())).group_by("line").ops
    assert [(op.name, op.calls, op.total_ns) for op in lines] == [
        (f"{__file__}:{second.__code__.co_firstlineno + 1}", 2, 2 * KERNEL_NS),
        (f"{__file__}:{first.__code__.co_firstlineno + 1}", 1, KERNEL_NS),
    ]


def test_mixed_sizes_keep_the_average_between_the_bounds(gpu, a):
    with profiler.profile(rerun=8):
        for rows, kernel_ns in ((1, 1_000), (64, 64_000)):
            gpu.set_kernel_ns(kernel_ns)
            a[:rows] + 1
    add = op_named(profiler.result(), "add")
    assert (add.runs, add.min_ns, add.avg_ns, add.max_ns) == (18, 1_000, 32_500, 64_000)


def test_a_slow_first_call_is_pointed_out(gpu, a, capsys):
    a + a
    with profiler.profile():
        for kernel_ns in [50_000_000] + [KERNEL_NS] * 9:
            gpu.set_kernel_ns(kernel_ns)
            a + a
    profiler.report()
    assert "50.0 ms, then 100 µs" in capsys.readouterr().out


def test_numpy_and_cupy_share_a_table(gpu, names, a, device, capsys, monkeypatch):
    host = names["host"]
    profile = warm_profile(gpu, lambda: (np.exp(host), np.exp(a), a @ a))
    assert sorted((op.name, op.device) for op in profile.ops) == sorted(
        [("exp", "cpu"), ("exp", device), ("matmul", device)]
    )
    monkeypatch.setenv("COLUMNS", "200")
    profile.report()
    table = capsys.readouterr().out
    assert f"200 µs on {device}" in table
    assert " Host " in table


def test_a_call_that_raises_has_a_row_with_no_figures(a):
    for rerun in (0, 2):
        with profiler.profile(rerun=rerun), pytest.raises(ValueError, match="could not be broadcast"):
            a + a[:3]
        add = op_named(profiler.result(), "add")
        assert (add.calls, add.counters["failed_calls"], add.bytes_in, add.flops) == (1, 1, None, None)


def test_an_operand_of_another_library_gets_its_turn(a):
    class Other:
        __array_ufunc__ = None

        def __rmatmul__(self, left):
            return "its own product"

    with profiler.profile(rerun=2):
        assert a @ Other() == "its own product"
    assert not any(op.flops for op in profiler.result().ops)


def test_a_subclass_is_seen_and_runs_once(cp, gpu, a):
    class Tagged(cp.ndarray):
        pass

    tagged = a.view(Tagged)
    total = op_named(warm_profile(gpu, lambda: tagged.sum(axis=0), rerun=2), "sum")
    assert (total.bytes_in, total.runs, total.once) == (A, 1, ("operands",))
