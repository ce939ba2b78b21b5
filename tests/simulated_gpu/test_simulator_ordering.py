"""The virtual clock, streams, devices, memory, capture and faults, as CuPy sees them."""

import numpy as np
import pytest
from gpu_profiling import leave_room

pytestmark = pytest.mark.simulated_gpu


@pytest.fixture
def a(cp, gpu):
    """An array whose kernels are loaded, on an idle device with an empty log."""
    array = cp.empty(1000)
    cp.exp(array, out=array)
    gpu.reset()
    return array


def test_launches_queue_up_and_only_a_sync_waits(cp, gpu, a):
    gpu.set_launch_ns(5)
    gpu.set_kernel_ns(700, "exp")
    began = gpu.now_ns
    cp.exp(a, out=a)
    cp.sin(a, out=a)
    spans = [(call.start_ns - began, call.end_ns - began) for call in gpu.work()]
    assert spans == [(5, 705), (705, 100_705)]
    assert gpu.now_ns - began == 10
    cp.cuda.Device().synchronize()
    assert gpu.now_ns - began == 100_705


@pytest.mark.parametrize(("non_blocking", "delay_ns"), [(False, 100_000), (True, 0)])
def test_only_blocking_streams_wait_for_the_null_stream(cp, gpu, a, non_blocking, delay_ns):
    cp.exp(a, out=a)
    with cp.cuda.Stream(non_blocking=non_blocking):
        cp.exp(a, out=a)
    first, second = gpu.work()
    assert second.start_ns - first.start_ns == delay_ns


def test_streams_overlap_until_one_waits_for_an_event(cp, gpu, a):
    with cp.cuda.Stream() as other:
        cp.exp(a, out=a)
    with cp.cuda.Stream.ptds as own:
        cp.exp(a, out=a)
        with other:
            cp.exp(a, out=a)
            cp.exp(a, out=a)
        own.wait_event(other.record())
        cp.exp(a, out=a)
    work = gpu.work()
    assert [(call.start_ns - work[0].start_ns) // 100_000 for call in work] == [0, 0, 1, 2, 3]
    assert work[1].stream == 2


def test_an_event_is_reached_when_the_host_clock_gets_there(cp, gpu, a):
    start, end = cp.cuda.Event(), cp.cuda.Event()
    start.record()
    cp.exp(a, out=a)
    end.record()
    gpu.advance(99_999)
    assert not end.done
    with pytest.raises(RuntimeError, match="NotReady"):
        cp.cuda.get_elapsed_time(start, end)
    gpu.advance(1)
    assert end.done
    assert cp.cuda.get_elapsed_time(start, end) == pytest.approx(0.1)


def test_devices_are_apart(cp, gpu, a):
    event = cp.cuda.Event()
    cp.exp(a, out=a)
    with cp.cuda.Device(1):
        began = gpu.now_ns
        cp.cuda.Device().synchronize()
        assert gpu.now_ns == began
        cp.exp(cp.empty(5))
        with pytest.raises(RuntimeError, match="Handle"):
            event.record()
    assert [call.device for call in gpu.work()] == [0, 1]


def test_copies_move_data_at_the_set_bandwidth(cp, gpu):
    gpu.set_bandwidth(1e9)
    values = np.arange(1000.0)
    copy = cp.empty(1000)
    cp.copyto(copy, cp.asarray(values))
    assert np.array_equal(copy.get(), values)
    assert [(call.kind, call.bytes, call.duration_ns) for call in gpu.work()] == [
        (kind, 8000, 8000) for kind in ("memcpy_h2d", "memcpy_d2d", "memcpy_d2h")
    ]
    assert gpu.now_ns == gpu.work()[-1].end_ns


def test_memory_runs_out_at_the_limit(cp, gpu):
    leave_room(cp, gpu, 3 << 20)
    held = cp.empty(2 << 20, "u1")
    assert cp.cuda.Device().mem_info[0] == (3 << 20) - held.nbytes
    with pytest.raises(cp.cuda.memory.OutOfMemoryError):
        cp.empty(2 << 20, "u1")


def test_captured_work_runs_when_the_graph_is_launched(cp, gpu, a):
    a.set(np.ones(1000))
    gpu.clear()
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        assert stream.is_capturing()
        cp.exp(a, out=a)
        a.fill(0)
        graph = stream.end_capture()
        assert [(call.captured, call.start_ns) for call in gpu.work()] == [(True, None)] * 2
        assert a.get().all()
        gpu.clear()
        graph.launch()
        assert [(call.kind, call.duration_ns) for call in gpu.work()] == [("launch", 100_000), ("memset", 80)]
        assert not a.get().any()


@pytest.mark.parametrize(
    ("mistake", "mode", "code"),
    [
        ("stream.synchronize()", "Relaxed", 900),
        ("cp.cuda.Device().synchronize()", "Relaxed", 900),
        ("cp.cuda.Event().record(cp.cuda.Stream.null)", "Relaxed", 906),
        ("stream.record().synchronize()", "Relaxed", 907),
        ("earlier.synchronize()", "Global", 900),
        ("cp.cuda.runtime.check_status(cp.cuda.runtime.eventQuery(earlier.ptr))", "ThreadLocal", 900),
        ("cp.cuda.runtime.malloc(8)", "Global", 900),
    ],
)
def test_a_mistake_ruins_the_capture(cp, mistake, mode, code):
    stream = cp.cuda.Stream()
    names = {"cp": cp, "stream": stream, "earlier": stream.record()}
    stream.begin_capture(getattr(cp.cuda.runtime, f"streamCaptureMode{mode}"))
    with pytest.raises(cp.cuda.runtime.CUDARuntimeError) as refusal:
        eval(mistake, names)
    assert refusal.value.status == code
    with pytest.raises(RuntimeError, match="Invalidated"):
        stream.end_capture()


@pytest.mark.parametrize(("sticky", "statuses"), [(False, [0, 719, 0]), (True, [0, 719, 719])])
def test_a_fault_strikes_the_nth_call(cp, gpu, a, sticky, statuses):
    gpu.fail("launch", 719, nth=2, sticky=sticky)
    seen = []
    for _ in statuses:
        try:
            cp.exp(a, out=a)
            seen.append(0)
        except cp.cuda.driver.CUDADriverError as error:
            seen.append(error.status)
    assert seen == statuses == [call.status for call in gpu.log("launch")]


def test_a_fatal_fault_fails_every_later_call(cp, gpu, a):
    gpu.fail("launch", 700, fatal=True)
    with pytest.raises(RuntimeError, match="illegal memory access"):
        cp.exp(a, out=a)
    with pytest.raises(RuntimeError, match="illegal memory access"):
        cp.cuda.Device().synchronize()


def test_the_clock_runs_with_the_log_off(cp, gpu, a):
    gpu.set_logging(False)
    began = gpu.now_ns
    for _ in range(1000):
        cp.exp(a, out=a)
    cp.cuda.Device().synchronize()
    assert (gpu.log(), gpu.now_ns - began) == ([], 1000 * 100_000)


def test_a_misspelt_kind_is_refused(gpu):
    with pytest.raises(ValueError, match="no kind of call"):
        gpu.log("sync")
