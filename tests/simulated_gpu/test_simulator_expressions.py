"""Real CuPy gets as far as the device with every kind of op."""

import subprocess
import sys

import numpy as np
import pytest
from gpu_profiling import SCALE_SOURCE, failed_calls

pytestmark = pytest.mark.simulated_gpu

# The expression, the kind of call that it must make, and a part of that call's name.
EXPRESSIONS = [
    ("a + a", "launch", "cupy_add"),
    ("cp.exp(a, out=a)", "launch", "cupy_exp"),
    ("a.sum()", "launch", ""),
    ("a.sum(axis=0)", "launch", "cupy_sum"),
    ("a.max(axis=1)", "launch", ""),
    ("a.argmax()", "launch", ""),
    ("a.mean()", "launch", ""),
    ("a.cumsum()", "launch", ""),
    ("a.cumsum(axis=0)", "launch", ""),
    ("a @ a", "gemm", "emm"),
    ("a.astype('f4').dot(a.astype('f4'))", "gemm", "emm"),
    ("a.astype('f2') @ a.astype('f2')", "gemm", "emm"),
    ("a.astype('c8') @ a.astype('c8')", "gemm", "emm"),
    ("a.reshape(4, 32, 32) @ a.reshape(4, 32, 32)", "gemm", "Batched"),
    ("a.reshape(2, 2, 32, 32) @ a.reshape(4, 1, 1, 32, 32)", "gemm", "Batched"),
    ("a @ a[0]", "gemm", ""),
    ("a[0].dot(a[1])", "launch", ""),
    ("cp.einsum('ij,jk->ik', a, a)", "gemm", ""),
    ("i.reshape(4, 4) @ i.reshape(4, 4)", "launch", ""),
    ("cp.fft.fft(a)", "fft", "Z2Z"),
    ("cp.fft.rfft(a)", "fft", "D2Z"),
    ("cp.fft.irfft(a)", "fft", "Z2D"),
    ("cp.fft.fft2(a)", "fft", "Z2Z"),
    ("cp.sort(a.ravel())", "launch", "::"),
    ("cp.sort(a)", "launch", "::"),
    ("cp.argsort(a.ravel())", "launch", "::"),
    ("cp.argsort(a)", "launch", "::"),
    ("cp.random.RandomState(1).rand(100)", "random", "Uniform"),
    ("cp.random.RandomState(1).randn(100)", "random", "Normal"),
    ("cp.random.RandomState(1).randint(0, 9, 100)", "random", "Generate"),
    ("cp.random.default_rng(1).random(100)", "launch", "execute_dist"),
    ("cp.random.default_rng(1).standard_normal(100)", "launch", "execute_dist"),
    ("cp.random.default_rng(1).integers(0, 9, 100)", "launch", "execute_dist"),
    ("a[::2].copy()", "launch", "cupy_copy"),
    ("a[i]", "launch", "cupy_take"),
    ("a[i, i]", "launch", "cupy_take"),
    ("a[a > 3]", "memcpy_d2h", ""),
    ("a.__setitem__((slice(None), 0), 1.5)", "launch", ""),
    ("a.__setitem__(i, 1.5)", "launch", "cupy_scatter"),
    ("a.__setitem__(a > 3, 1.5)", "launch", ""),
    ("cp.asarray(np.ones(5))", "memcpy_h2d", ""),
    ("a.set(np.ones(a.shape))", "memcpy_h2d", ""),
    ("a.get()", "memcpy_d2h", ""),
    ("a.copy()", "launch", "cupy_copy"),
    ("cp.copyto(cp.empty_like(a), a)", "memcpy_d2d", ""),
    ("a.astype('f4')", "launch", "cupy_copy"),
    ("cp.ascontiguousarray(a.T)", "", ""),
    ("cp.zeros(5)", "memset", ""),
    ("cp.concatenate([a, a])", "", ""),
    ("cp.concatenate([a] * 12, axis=1)", "launch", "cupy_concatenate"),
    ("cp.ElementwiseKernel('T x', 'T y', 'y = 2 * x', 'twice')(a)", "launch", "twice"),
    ("cp.ReductionKernel('T x', 'T y', 'x * x', 'a + b', 'y = a', '0', 'squares')(a)", "launch", "squares"),
    ("cp.fuse(kernel_name='fused')(lambda x: x * x + 1)(a)", "launch", "fused"),
    ("cp.fuse(kernel_name='fused')(lambda x: cp.sum(x * x, axis=0))(a)", "launch", "fused"),
    ("cp.fuse(kernel_name='fused')(lambda x: x[0] * x[1])(a)", "launch", "fused"),
]


@pytest.mark.parametrize(("expression", "kind", "name"), EXPRESSIONS, ids=[row[0] for row in EXPRESSIONS])
def test_expression_reaches_the_device_on_the_current_stream(cp, gpu, a, expression, kind, name):
    names = {"cp": cp, "np": np, "a": a, "i": cp.asarray(np.arange(16))}
    with cp.cuda.Stream() as stream:
        gpu.clear()
        eval(expression, names)
    assert any(call.kind.startswith(kind) and name in call.name for call in gpu.work()), gpu.work()
    assert {call.stream for call in gpu.work()} == {stream.ptr}
    assert failed_calls(gpu) == []
    # CuPy asks about an upload's event at its next pinned allocation, and on HIP the stream must still exist.
    stream.synchronize()
    cp.cuda.alloc_pinned_memory(1)


@pytest.mark.parametrize("method", ["sum", "max", "argmax", "cumsum"])
def test_cub_routines_launch_cubs_own_kernels(gpu, a, accelerate, method):
    accelerate(["cub"], [])
    gpu.clear()
    getattr(a, method)()
    assert any("::" in call.name for call in gpu.log("launch")), gpu.work()
    assert any(call.touches(a) for call in gpu.log("launch"))


@pytest.mark.parametrize(("reductions", "name"), [([], "cupy_sum"), (["cub"], "cupy_cub_sum")])
def test_reductions_with_and_without_cub(gpu, a, accelerate, reductions, name):
    accelerate([], reductions)
    a.reshape(2, 2048).sum(axis=1)  # CuPy keeps short rows from CUB
    assert gpu.log("launch")[0].name.startswith(name)


def test_pointers_are_logged_in_the_order_of_the_arguments(cp, gpu, a):
    b, out = cp.empty_like(a), cp.empty_like(a)
    gpu.clear()
    cp.add(a[1:], b[:-1], out=out[1:])
    product = a @ b
    add, gemm = gpu.work()
    assert add.pointers == (a.data.ptr + 512, b.data.ptr, out.data.ptr + 512)
    assert add.allocations == (a.data.ptr, b.data.ptr, out.data.ptr)
    assert gemm.pointers == (b.data.ptr, a.data.ptr, product.data.ptr)  # BLAS is column-major
    assert add.touches(out)
    assert not gemm.touches(out)


def test_a_fused_kernel_that_goes_on_after_a_reduction(cp, gpu, vendor, a):
    fused = cp.fuse(kernel_name="fused")(lambda x: cp.sum(x * x, axis=0) + x[0])
    if vendor == "rocm":
        with pytest.raises(ValueError, match="Cooperative groups"):  # CuPy's own limit
            fused(a)
    else:
        fused(a)
        assert [call.api for call in gpu.log("launch")] == ["cuLaunchCooperativeKernel"]


def test_raw_kernel(cp, gpu, a):
    out = cp.empty_like(a)
    cp.RawKernel(SCALE_SOURCE, "scale")((1,), (1,), (np.float32(2), a, np.int32(1), out))
    assert [(call.name, call.pointers) for call in gpu.log("launch")] == [
        ("scale", (a.data.ptr, out.data.ptr))
    ]


def test_sort_and_generator_show_the_arrays_that_they_write(cp, gpu):
    values = cp.empty(5000)
    values.sort()
    assert any(call.touches(values) for call in gpu.log("launch"))
    generator = cp.random.default_rng(1)
    gpu.clear()
    generator.random(out=values)
    assert any(call.touches(values) for call in gpu.log("launch"))


def test_benchmark_reads_the_virtual_time(cp, gpu, a):
    from cupyx.profiler import benchmark

    gpu.set_kernel_ns(500_000)
    assert benchmark(cp.exp, (a,), n_repeat=3).gpu_times.tolist() == [[pytest.approx(500e-6)] * 3]


def test_a_subprocess_has_a_simulated_gpu_too(vendor):
    program = "import cupy; print(cupy.asarray([1, 2]).get(), cupy.cuda.runtime.is_hip)"
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (output.stdout, output.stderr) == (f"[1 2] {vendor == 'rocm'}\n", "")
