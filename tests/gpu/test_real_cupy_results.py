"""On a real GPU: CuPy gives the same bits. The simulator's kernels compute nothing, so only this shows it."""

import numpy as np
import pytest
from hardware import IS_SIMULATED, checked, device_ns

from opprof import profiler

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
    "r = a[a > 0.5]; b[b < 0.1] = -1",
    "b[i] = a[:16]; cp.add.at(a, i, 1)",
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

NOT_REHEARSED = {
    "linalg": "the simulator has no cuSOLVER",
    "a[a >": "a simulated kernel counts nothing, so the result could be of any size",
}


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
def test_results_are_unchanged(cp, statement, flags, timer):
    for part, reason in NOT_REHEARSED.items():
        if IS_SIMULATED and part in statement:
            pytest.skip(reason)
    plain = outcome(cp, statement, enable=0)
    profiled = outcome(cp, statement, gpu_timer=timer, **flags)
    assert device_ns(checked(profiler.result(), timer)) > 0
    is_same = [left == right for left, right in zip(profiled, plain, strict=True)]
    # A simulated kernel leaves in its output whatever the memory held.
    assert IS_SIMULATED or all(is_same)
