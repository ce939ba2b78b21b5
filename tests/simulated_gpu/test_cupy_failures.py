"""The program goes on when the profiler's calls fail, and its own errors reach it unchanged."""

import pytest
from gpu_profiling import KERNEL_NS, WAITS, leave_room

from opprof import profiler
from profiling import profiled

pytestmark = pytest.mark.simulated_gpu

OUT_OF_MEMORY, ILLEGAL_ADDRESS, LAUNCH_FAILURE = 2, 700, 719


@pytest.fixture(autouse=True)
def compiled(cp, gpu, a):
    cp.exp(a, out=a)
    gpu.reset()


def own_launches(gpu, array):
    return [call for call in gpu.log("launch") if call.status == 0 and call.pointers[-1] == array.data.ptr]


def error_of(function):
    with pytest.raises(Exception) as caught:
        function()
    return caught.type, str(caught.value), caught.value.__context__


@pytest.mark.parametrize("flags", [{}, {"rerun": 2}, {"sync": 1}], ids=str)
@pytest.mark.parametrize("lasting", ["sticky", "fatal"])
def test_the_programs_own_error_is_unchanged(cp, gpu, a, flags, lasting):
    def failure():
        gpu.clear_faults()
        gpu.fail("launch", ILLEGAL_ADDRESS, **{lasting: True})
        return error_of(lambda: cp.exp(a, out=a))

    plain = failure()
    gpu.clear_faults()
    with profiler.profile(**flags):
        profiled_error = failure()
    # A lost device fails whichever call comes next, and each has its own class of error.
    if lasting == "fatal" and "rerun" in flags:
        assert "illegal memory access" in profiled_error[1]
    else:
        assert profiled_error == plain
    assert not any(op.bytes_in for op in profiler.result().ops)


@pytest.mark.parametrize("nth", [1, 2, 3])
def test_a_device_error_in_mid_rerun(cp, gpu, a, nth):
    gpu.fail("launch", LAUNCH_FAILURE, nth=nth)
    (exp,) = profiled(lambda: cp.exp(a, out=a), warmup=1, rerun=2).ops
    assert (exp.runs, exp.total_ns, exp.once) == (1, KERNEL_NS, ("raised",))
    assert len(own_launches(gpu, a)) == 1
    # The stream is idle before the scratch memory goes back to the pool.
    assert gpu.kinds("launch", *WAITS)[-3:] == ["stream_sync", "launch", "event_sync"]


@pytest.mark.parametrize("nth", [1, 2, 3])
def test_out_of_memory_in_mid_rerun(cp, gpu, a, nth):
    with cp.cuda.using_allocator(None):
        used_bytes = gpu.used_bytes()
        gpu.fail("malloc", OUT_OF_MEMORY, nth=nth)
        with profiler.profile(warmup=1, rerun=2):
            result = cp.exp(a)
        assert gpu.used_bytes() == used_bytes + result.nbytes
    (exp,) = profiler.result().ops
    assert (exp.runs, exp.total_ns, len(exp.once), len(gpu.log("launch"))) == (1, KERNEL_NS, 1, nth)


def test_no_room_for_scratch_memory(cp, gpu):
    large = cp.empty(1 << 20)
    leave_room(cp, gpu, 1000)
    (exp,) = profiled(lambda: cp.exp(large, out=large), rerun=2, flush_cache=1, record_peek=1).ops
    assert (exp.once, exp.peek_bytes_per_second, len(gpu.log("launch"))) == (("scratch",), None, 1)


def test_the_programs_own_out_of_memory_is_unchanged(cp, gpu):
    large = cp.empty(1 << 20)
    leave_room(cp, gpu, 1000)
    plain = error_of(lambda: cp.exp(large))
    with profiler.profile(rerun=2):
        assert error_of(lambda: cp.exp(large)) == plain
    assert profiler.result().ops[0].counters["failed_calls"] == 1


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("capture_query", {}),
        ("event_record", {}),
        ("event_record", {"rerun": 2}),
        ("event_query", {}),
        ("event_sync", {}),
        ("event_elapsed", {}),
        ("event_elapsed", {"rerun": 2}),
        ("device_sync", {"sync": 1}),
        ("memset", {"flush_cache": 1}),
    ],
    ids=str,
)
def test_a_failed_call_of_the_profilers_gives_one_message(cp, gpu, a, device, capfd, kind, flags):
    gpu.fail(kind, LAUNCH_FAILURE, sticky=True)
    profile = profiled(lambda: [cp.exp(a, out=a) for _ in range(3)], **flags)
    assert (len(own_launches(gpu, a)), profile.ops) == (3, ())
    (note,) = (note for note in profile.notes if "failed" in note)
    assert note.startswith(f"{device}: ")
    assert note.endswith("(719). Calls that could not be timed are left out.")
    assert capfd.readouterr().err == f"opprof: {note}\n"


def test_a_wait_that_fails_ends_the_reruns_and_keeps_the_call(cp, gpu, a):
    gpu.fail("stream_sync", LAUNCH_FAILURE)
    (exp,) = profiled(lambda: cp.exp(a, out=a), rerun=2).ops
    assert (exp.runs, exp.total_ns, exp.once) == (1, KERNEL_NS, ("raised",))


def test_one_failure_loses_one_call(cp, gpu, a):
    gpu.fail("event_record", LAUNCH_FAILURE, nth=4)
    (exp,) = profiled(lambda: [cp.exp(a, out=a) for _ in range(3)]).ops
    assert (exp.calls, exp.total_ns) == (2, 2 * KERNEL_NS)


def test_an_error_that_comes_later_reaches_the_programs_own_wait(cp, gpu, a):
    with profiler.profile():
        cp.exp(a, out=a)
        gpu.fail("event_query", ILLEGAL_ADDRESS, fatal=True)
        profile = profiler.result()
        with pytest.raises(RuntimeError, match="illegal memory access"):
            cp.cuda.Device().synchronize()
    assert (profile.ops, len(profile.notes)) == ((), 1)
