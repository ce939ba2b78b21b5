"""With events, device work that no op launched has a row, and idle time has none."""

import threading

import pytest
from gpu_profiling import failed_calls, warm_profile

from profiling import op_named, output_of

pytestmark = pytest.mark.simulated_gpu

BETWEEN = "(between ops)"
FOREIGN_NS = 500_000_000


@pytest.fixture
def foreign(cp, gpu, a):
    """Queues work below every hook, as Triton does."""
    gpu.behave_like_h100()
    gpu.set_bandwidth(8 * 1e9 / FOREIGN_NS)
    return lambda: cp.cuda.runtime.memsetAsync(a.data.ptr, 0, 8, cp.cuda.get_current_stream().ptr)


def profile_of(gpu, program, **flags):
    return warm_profile(gpu, program, gpu_timer="events", **flags)


def test_all_of_the_devices_time_has_a_row(cp, gpu, a, foreign, device):
    stream = cp.cuda.Stream()
    with stream:
        a + a
        stream.begin_capture()
        a + a, a + a
        graph = stream.end_capture()

    def program():
        with stream:
            a + a, foreign(), a + a, graph.launch(), foreign(), foreign()
            stream.synchronize()

    profile = profile_of(gpu, program)
    between = op_named(profile, BETWEEN)
    assert (between.device, between.calls, between.bytes_per_second) == (device, 2, None)
    assert between.total_ns == pytest.approx(3 * FOREIGN_NS, rel=1e-6)
    assert between.source.startswith(__file__)
    busy_ns = sum(call.duration_ns for call in gpu.work())
    # The first op meets an idle device, and its launch is in its time.
    assert sum(op.total_ns for op in profile.ops) == pytest.approx(busy_ns + 6_600, abs=200)


@pytest.mark.parametrize("flags", [{"rerun": 2}, {"sync": 1}], ids=str)
def test_the_profilers_own_work_and_waits_do_not_hide_or_swell_it(gpu, a, foreign, flags):
    profile = profile_of(gpu, lambda: (a + a, foreign(), a + a, a + a), **flags)
    between = op_named(profile, BETWEEN)
    assert between.calls == 1
    assert 0.8 * FOREIGN_NS < between.total_ns < FOREIGN_NS + 10_000


def test_an_idle_device_has_no_row(cp, gpu, a, foreign):
    def program():
        for _ in range(3):
            a + a
            gpu.advance(1_000_000_000)
        cp.cuda.Device().synchronize()

    assert {op.name for op in profile_of(gpu, program).ops} == {"add", "synchronize"}


def test_another_threads_ops_on_the_stream_are_not_counted_again(cp, gpu, a, foreign):
    def program():
        a + a
        thread = threading.Thread(target=lambda: cp.exp(a))
        thread.start()
        thread.join()
        a + a

    assert {op.name for op in profile_of(gpu, program).ops} == {"add", "exp"}


def test_streams_may_be_dropped_before_their_events_are_read(cp, gpu, a):
    streams_before = gpu.live_streams

    def program():
        for _ in range(50):
            with cp.cuda.Stream() as stream:
                a + a
                stream.synchronize()

    assert op_named(profile_of(gpu, program), "add").calls == 50
    assert failed_calls(gpu) == []
    assert gpu.live_streams <= streams_before + 2


def test_hip_events_leave_the_caches_alone(vendor):
    """In a new process, since events are kept."""
    program = """
        import cupy
        from gpu_simulator.control import SimulatedGpu
        from opprof import profiler

        with profiler.profile(gpu_timer="events"):
            cupy.zeros(8)
        print({call.bytes for call in SimulatedGpu().log("event_create")})
    """
    disable_system_fence = 0x20000000
    assert output_of(program) == f"{ {disable_system_fence if vendor == 'rocm' else 0} }\n"
