"""No extra run is handed a buffer of the program's to write."""

import numpy as np
import pytest
from gpu_profiling import device_ops, failed_calls, statement_in, warm_profile

from opprof import profiler

pytestmark = pytest.mark.simulated_gpu

# The statement, and the array that it writes.
WRITES = [
    ("a += b", "a"),
    ("a[1:] *= 2", "a"),
    ("cp.add(a, b, out)", "out"),
    ("cp.exp(a, out=out)", "out"),
    ("cp.exp(a, out=(out,))", "out"),
    ("np.exp(a, out=out)", "out"),
    ("cp.add(a, b, out=out.T)", "out"),
    ("cp.modf(a, out=(out, b))", "b"),
    ("a.sum(0, None, v)", "v"),
    ("a.max(0, v)", "v"),
    ("cp.mean(a, axis=0, out=v)", "v"),
    ("cp.cumsum(a, 0, None, out)", "out"),
    ("a.clip(0, 1, out)", "out"),
    ("cp.dot(a, b, out)", "out"),
    ("cp.matmul(a, b, out=out)", "out"),
    ("cp.take(a, i, 0, out[:16])", "out"),
    ("cp.concatenate([a[:32], b[:32]], 0, out)", "out"),
    ("cp.copyto(out, a)", "out"),
    ("cp.copyto(out, a, where=mask)", "out"),
    ("v.sort()", "v"),
    ("a.fill(2)", "a"),
    ("a[:, 0] = 1.5", "a"),
    ("a[i] = 1.5", "a"),
    ("a.put(i, 1.5)", "a"),
    ("cp.putmask(a, mask, v)", "a"),
    ("cp.add.at(a, i, 1)", "a"),
]

# The statement, and why it runs once.
ONCE = [
    ("cp.random.rand(100)", "random"),
    ("cp.random.shuffle(v)", "random"),
    ("a.set(host)", "unsafe"),
    ("a.get(out=host)", "unsafe"),
    ("cp.asarray(host)", "operands"),
    ("cp.add(a[1:], 1, out=a[:-1])", "overlap"),
    ("scipy_fft.fft(z, overwrite_x=True)", "unsafe"),
]


def described(calls):
    return [(call.kind, call.name, call.bytes) for call in calls]


def may_write(call, array):
    """A copy's last pointer is its target. A kernel may write whatever it is handed."""
    if call.kind != "memcpy_d2d":
        return call.touches(array)
    return call.allocations[-1] == array.data.mem.ptr


@pytest.mark.parametrize(("statement", "written"), WRITES, ids=[row[0] for row in WRITES])
def test_only_the_programs_own_call_may_write_its_array(gpu, names, statement, written):
    run = statement_in(names, statement)
    warm_profile(gpu, run, enable=0)
    plain = [call for call in gpu.work() if may_write(call, names[written])]
    profile = warm_profile(gpu, run, warmup=1, rerun=2)
    assert described(call for call in gpu.work() if may_write(call, names[written])) == described(plain) != []
    assert max(op.runs / op.calls for op in device_ops(profile)) == 3
    assert failed_calls(gpu) == []


@pytest.mark.parametrize(("statement", "reason"), ONCE, ids=[row[0] for row in ONCE])
def test_what_is_not_safe_runs_once(cp, gpu, names, statement, reason):
    if "scipy" in statement:
        names |= {"scipy_fft": __import__("cupyx.scipy.fft").scipy.fft, "z": cp.empty(64, complex)}
    run = statement_in(names, statement)
    warm_profile(gpu, run, enable=0)
    plain = gpu.work()
    profile = warm_profile(gpu, run, warmup=1, rerun=2)
    assert described(gpu.work()) == described(plain) != []
    assert [(op.runs, op.once) for op in device_ops(profile)] == [(1, (reason,))]


def test_what_is_read_and_written_is_copied_in_afresh_outside_the_events(gpu, names, a):
    warm_profile(gpu, statement_in(names, "a += b"), rerun=2)
    kinds = gpu.kinds("memcpy", "launch", "event_record")
    run = ["event_record", "launch", "event_record"]
    assert kinds == ["memcpy_d2d", *run, "memcpy_d2d", *run, *run]
    first_copy, first_launch = gpu.work()[:2]
    assert first_copy.pointers == (a.data.ptr, first_launch.pointers[0])


def test_copies_and_fills_give_the_same_values(cp, names):
    """These are the ops that the simulator really carries out."""
    host, a, b, out = (names[name] for name in ("host", "a", "b", "out"))
    with profiler.profile(warmup=1, rerun=2, flush_cache=1):
        a.set(-host)
        cp.copyto(out, a)
        a.fill(0)
        results = [array.get() for array in (a, b, out)]
    assert np.array_equal(results, [0 * host, host, -host])


def test_scratch_memory_goes_back_to_the_pool(cp, gpu, names):
    pool = cp.get_default_memory_pool()
    used_bytes = pool.used_bytes()
    warm_profile(gpu, statement_in(names, "a += b; a.sort(); a @ b"), rerun=2)
    assert pool.used_bytes() == used_bytes
