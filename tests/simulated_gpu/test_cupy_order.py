"""The order of launches, events and waits, on several streams, devices and threads."""

import threading
import time

import pytest
from gpu_profiling import KERNEL_NS, WAITS, device_ops, failed_calls, sequence, warm_profile

from opprof import profiler
from profiling import op_named, profiled

pytestmark = pytest.mark.simulated_gpu

RUN = "| launch |"
FLUSHED_RUN = f"memset {RUN}"


@pytest.fixture(autouse=True)
def compiled(gpu, a):
    a + a
    gpu.reset()


@pytest.mark.parametrize(
    ("flags", "expected", "runs"),
    [
        ({}, RUN, 1),
        ({"sync": 1}, f"wait-all {RUN} wait-all", 1),
        ({"warmup": 2}, f"{RUN} {RUN} wait {RUN} wait", 1),
        ({"rerun": 2}, f"{RUN} {RUN} wait {RUN} wait", 3),
        ({"warmup": 1, "rerun": 2}, f"{RUN} wait {RUN} {RUN} wait {RUN} wait", 3),
        ({"flush_cache": 1}, FLUSHED_RUN, 1),
        ({"flush_cache": 1, "warmup": 1, "rerun": 1}, f"{RUN} wait {FLUSHED_RUN} wait {FLUSHED_RUN} wait", 2),
    ],
    ids=str,
)
def test_the_sequence(gpu, a, flags, expected, runs):
    with profiler.profile(**flags):
        a + a
    assert sequence(gpu) == expected
    (add,) = profiler.result().ops
    assert (add.calls, add.runs, add.total_ns, add.program_ns) == (1, runs, KERNEL_NS, KERNEL_NS)


def test_a_flush_writes_twice_the_cache_and_its_times_are_not_warm(gpu, a, vendor):
    # HIP does not report the last cache, which has 256 MB on an MI300X.
    cache_bytes = gpu.l2_bytes if vendor == "cuda" else 256 << 20
    (add,) = profiled(lambda: a + a, flush_cache=1, rerun=1).ops
    assert [(call.bytes, call.touches(a)) for call in gpu.log("memset")] == [(2 * cache_bytes, False)] * 2
    assert not add.warm_calls


def test_the_program_stays_asynchronous(gpu, a):
    began_ns = gpu.now_ns
    with profiler.profile():
        for _ in range(1000):
            a + a
    assert (gpu.now_ns, gpu.log(*WAITS)) == (began_ns, [])
    assert profiler.result().ops[0].total_ns == 1000 * KERNEL_NS
    assert len(gpu.log(*WAITS)) == 1


def test_events_are_bounded_and_used_again(gpu, a):
    gpu.set_logging(False)
    with profiler.profile():
        for _ in range(20_000):
            a + a
    assert gpu.live_events < 2 * 4096 + 1000
    assert profiler.result().ops[0].total_ns == 20_000 * KERNEL_NS


def test_work_from_before_is_no_part_of_an_ops_time(gpu, a):
    for _ in range(5):
        a + a
    assert profiled(lambda: a + a).ops[0].total_ns == KERNEL_NS


def test_auto_reruns_until_the_time_is_steady(gpu, a):
    def program():
        time.sleep(0.1)  # Its allowance is a share of the program's own time.
        for _ in range(20):
            a + a

    (add,) = profiled(program, rerun="auto").ops
    assert (add.calls, add.total_ns) == (20, 20 * KERNEL_NS)
    assert 20 < add.runs == len(gpu.work()) < 30


@pytest.mark.parametrize(("kernel_ns", "is_marked"), [(500, True), (1_000_000, False)])
def test_an_op_bound_by_its_launch_is_marked(gpu, a, capsys, kernel_ns, is_marked):
    gpu.set_kernel_ns(kernel_ns)
    gpu.behave_like_h100()
    with profiler.profile():
        for _ in range(10):
            a + a
    profiler.report()
    assert ("launch-bound" in capsys.readouterr().out) == is_marked
    assert profiler.result().ops[0].host_ns > 0


@pytest.mark.parametrize(
    "wait", ["cp.cuda.Device().synchronize()", "stream.synchronize()", "cp.cuda.runtime.deviceSynchronize()"]
)
def test_the_programs_own_wait_has_only_host_time(cp, gpu, a, wait):
    with profiler.profile(rerun=2, sync=1):
        eval(wait, {"cp": cp, "stream": cp.cuda.Stream.null})
    (op,) = profiler.result().ops
    assert (op.name, op.total_ns, len(gpu.log(*WAITS))) == ("synchronize", 0, 1)
    assert op.host_ns > 0


@pytest.mark.parametrize("rerun", [0, 2])
def test_each_op_is_timed_on_its_own_stream(cp, gpu, a, rerun):
    streams = [cp.cuda.Stream(non_blocking=True), cp.cuda.Stream.ptds]
    with profiler.profile(rerun=rerun):
        for number, stream in enumerate(streams, 1):
            gpu.set_kernel_ns(number * 1000)
            with stream, profiler.scope(str(number)):
                a + a
    calls = gpu.log("launch", "event_record", "stream_sync")
    half = len(calls) // 2
    assert [call.stream for call in calls] == [stream.ptr for stream in streams for _ in range(half)]
    assert {op.name: op.total_ns for op in profiler.result().group_by("scope").ops} == {"1": 1000, "2": 2000}


def test_a_transfer_is_timed_on_the_stream_that_it_is_given(cp, gpu, a):
    stream = cp.cuda.Stream(non_blocking=True)
    gpu.set_bandwidth(1e9)
    (get,) = profiled(lambda: a.get(stream)).ops
    assert {call.stream for call in gpu.log("event_record", "memcpy")} == {stream.ptr}
    assert get.total_ns == a.nbytes


@pytest.mark.parametrize("flags", [{}, {"rerun": 1, "flush_cache": 1, "record_peek": 1}], ids=str)
def test_devices_have_rows_of_their_own(cp, gpu, a, device, flags):
    with cp.cuda.Device(1):
        far = cp.empty_like(a)

    def program():
        a + a
        with cp.cuda.Device(1):
            far + far, far + far
        far.get()

    profile = warm_profile(gpu, program, **flags)
    other = device.replace("0", "1")
    assert {(op.name, op.device, op.calls) for op in profile.ops} == {
        ("add", device, 1),
        ("add", other, 2),
        ("get", other, 1),
    }
    assert (failed_calls(gpu), cp.cuda.Device().id) == ([], 0)


@pytest.mark.parametrize("rerun", [0, 1])
def test_threads(cp, gpu, a, rerun):
    def add():
        with cp.cuda.Stream(non_blocking=True):
            for _ in range(100):
                a + a

    threads = [threading.Thread(target=add) for _ in range(2)]
    with profiler.profile(rerun=rerun):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    op = op_named(profiler.result(), "add")
    # One thread's wait moves the clock, and may do so while the other is between two events.
    assert (op.calls, op.runs, op.min_ns, failed_calls(gpu)) == (200, 200 * (rerun + 1), KERNEL_NS, [])
    assert len({(call.thread, call.stream) for call in gpu.log("launch", "event_record")}) == 2


def test_a_thread_with_no_context_can_take_the_result(gpu, a):
    with profiler.profile(record_peek=1):
        a + a
    results = []
    reader = threading.Thread(target=lambda: results.append(profiler.result()))
    reader.start()
    reader.join()
    assert (results[0].ops[0].total_ns, results[0].notes, failed_calls(gpu)) == (KERNEL_NS, (), [])


def test_peek_copies_on_the_device_between_buffers_of_its_own(gpu, a):
    gpu.set_bandwidth(1e9)
    with profiler.profile(record_peek=1):
        a + a
    used_bytes = gpu.used_bytes()
    (add,) = profiler.result().ops
    # The simulator's rate counts a byte once, and Peek counts it read and written.
    assert add.peek_bytes_per_second == pytest.approx(2e9)
    copies = gpu.log("memcpy")
    assert {(call.kind, call.bytes, call.touches(a)) for call in copies} == {("memcpy_d2d", a.nbytes, False)}
    assert gpu.used_bytes() == used_bytes


def test_ones_own_op_is_timed_on_the_device(gpu, a, device):
    @profiler.op("step", bytes_in=a.nbytes, repeatable=True)
    def step():
        return a + a + a

    for rerun in (0, 2):
        (op,) = profiled(step, rerun=rerun).ops
        assert (op.name, op.device, op.runs, op.total_ns) == ("step", device, rerun + 1, 2 * KERNEL_NS)


def test_a_relay_holds_the_device_time_below_it(a):
    with profiler.profile(), profiler.op("step"):
        a + a
    step = op_named(profiler.result(), "step")
    assert (step.total_ns - step.self_ns, len(device_ops(profiler.result()))) == (KERNEL_NS, 1)
