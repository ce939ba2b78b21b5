"""On a real GPU: `pytest -m gpu`. The simulator's kernels compute nothing, so only these check values."""

import sys
from pathlib import Path

import numpy as np
import pytest

from opprof import profiler
from profiling import op_named, profiled

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from adapters import gpu_accuracy

pytestmark = pytest.mark.gpu

FLAGS = [
    {},
    {"warmup": 2, "rerun": 3},
    {"rerun": "auto"},
    {"rerun": 1, "sync": 1, "flush_cache": 1, "record_peek": 1},
]

ADD_TO = 'extern "C" __global__ void add_to(const double* x, double* y) { y[threadIdx.x] += x[threadIdx.x]; }'

# Each gives the same bits every time that it runs. So there is no `add.at` with repeated indices here.
STATEMENTS = [
    "r = a * b + 1",
    "a += b; a[1:] *= 2; cp.exp(b, out=b)",
    "cp.add(a[1:], 1, out=a[:-1])",
    "r = a.sum(); a.sum(axis=0, out=b[0]); a[0, 0] = a.argmax()",
    "r = cp.cumsum((a * 100).astype('i8'))",
    "r = a @ b; cp.matmul(a, r, out=b)",
    "r = cp.fft.irfft2(cp.fft.rfft2(a))",
    "r = cp.linalg.solve(a, b)",
    "r = cp.argsort(a); a.sort(); b.partition(5)",
    "r = cp.random.rand(1000); cp.random.shuffle(a); b += cp.random.standard_normal(b.shape)",
    "r = cp.random.default_rng(1).random(1000)",
    "r = a[a > 0.5]; b[i] = a[:16]; b[b < 0.1] = -1; cp.add.at(a, i, 1)",
    "b.set(a.get() * 2); r = cp.asarray(np.arange(9.0)); cp.copyto(a, b, where=a > 0.5)",
    "cp.ElementwiseKernel('T x', 'T y', 'y += x', 'add_to')(a, b)",
    "repeatable(cp.ElementwiseKernel('T x', 'T y', 'y += x', 'add_to'))(a, b)",
    "r = repeatable(cp.ReductionKernel('T x', 'T y', 'x * x', 'a + b', 'y = a', '0', 'squares'))(a, axis=0)",
    "cp.RawKernel(ADD_TO, 'add_to')((1,), (64,), (a, b))",
    "repeatable(cp.RawKernel(ADD_TO, 'add_to'), outputs=[1])((1,), (64,), (a, b))",
    "r = repeatable(cp.fuse(kernel_name='f')(lambda x, y: cp.add(x, y, y) * 2))(a, b)",
    "with cp.cuda.Stream(non_blocking=True) as s: a += b; r = a @ b; s.synchronize()",
    "with cp.cuda.Stream() as s: s.begin_capture(); a += b; g = s.end_capture(); g.launch(); s.synchronize()",
]


@pytest.fixture(scope="module")
def cp():
    if reason := gpu_accuracy.why_no_gpu():
        pytest.skip(reason)
    return sys.modules["cupy"]


def outcome(cp, statement, **flags):
    """The bytes of every array afterwards, and of the next random numbers."""
    host = np.random.default_rng(0).random((2, 256, 256))
    arrays = {"a": cp.asarray(host[0]), "b": cp.asarray(host[1]), "i": cp.arange(16), "r": cp.zeros(1)}
    names = {"cp": cp, "np": np, "repeatable": profiler.repeatable, "ADD_TO": ADD_TO, **arrays}
    cp.random.seed(1)
    cp.cuda.Device().synchronize()
    with profiler.profile(**flags):
        exec(statement, names)
    return [array.get().tobytes() for array in (*(names[name] for name in arrays), cp.random.rand(8))]


@pytest.mark.parametrize("flags", FLAGS, ids=str)
@pytest.mark.parametrize("statement", STATEMENTS)
def test_results_are_unchanged(cp, statement, flags):
    plain = outcome(cp, statement, enable=0)
    is_same = [left == right for left, right in zip(outcome(cp, statement, **flags), plain, strict=True)]
    assert all(is_same)
    profile = profiler.result()
    assert any(op.device != "cpu" and op.total_ns > 0 for op in profile.ops)
    assert not any("failed" in note for note in profile.notes)


@pytest.mark.parametrize("case", gpu_accuracy.CASES)
def test_times_agree_with_cupys_own_benchmark(cp, case):
    comparison = gpu_accuracy.compare(case, rounds=10)
    if comparison.reference_ns <= gpu_accuracy.LEAST_NS:
        pytest.skip("on this GPU the kernel is too short to be judged")
    assert comparison.synchronised.median == pytest.approx(1, abs=gpu_accuracy.TOLERANCE)


def test_the_time_is_the_devices_and_the_program_does_not_wait_for_it(cp):
    a = cp.ones((4096, 4096), "f4")
    a @ a
    cp.cuda.Device().synchronize()
    matmul = op_named(profiled(lambda: [a @ a for _ in range(5)]), "matmul")
    assert matmul.host_ns < matmul.total_ns / 2


def test_peek_is_about_the_rate_of_a_large_copy(cp):
    a, b = cp.ones((2, 1 << 25))
    copy = op_named(profiled(lambda: cp.copyto(b, a), warmup=2, rerun=8, record_peek=1), "copyto")
    assert copy.peek_bytes_per_second == pytest.approx(copy.bytes_per_second, rel=0.2)
