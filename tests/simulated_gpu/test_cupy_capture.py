"""A graph comes out of its capture as it would without the profiler."""

import os
import threading
from pathlib import Path

import pytest
from gpu_profiling import KERNEL_NS, WAITS, failed_calls

from opprof import profiler
from profiling import op_named

pytestmark = pytest.mark.simulated_gpu

EVERYTHING = {"warmup": 1, "rerun": 2, "sync": 1, "flush_cache": 1, "record_peek": 1}


@pytest.fixture
def stream(cp, gpu, a):
    cp.exp(a, out=a)
    with cp.cuda.Stream(non_blocking=True) as stream:
        gpu.reset()
        yield stream


def during_capture(gpu, *kinds):
    logged = gpu.kinds("capture", *kinds)
    return logged[logged.index("capture_begin") + 1 : logged.index("capture_end")]


@pytest.mark.parametrize("mode", ["Global", "ThreadLocal", "Relaxed"])
@pytest.mark.parametrize("flags", [{}, EVERYTHING], ids=["default", "everything"])
def test_a_capture_holds_the_programs_work_alone(cp, gpu, a, stream, device, flags, mode):
    with profiler.profile(**flags):
        cp.exp(a, out=a)
        stream.begin_capture(getattr(cp.cuda.runtime, f"streamCaptureMode{mode}"))
        cp.exp(a, out=a)
        cp.exp(a, out=a)
        graph = stream.end_capture()
        graph.launch()
    assert during_capture(gpu, "") == ["launch", "launch"]
    profile = profiler.result()
    captured, launch = op_named(profile, "exp (captured)"), op_named(profile, "Graph.launch")
    assert (captured.device, captured.calls, captured.bytes_in) == ("cpu", 2, None)
    assert captured.once == (("capture",) if flags else ())
    assert (launch.device, launch.runs, launch.total_ns) == (device, 1, 2 * KERNEL_NS)
    assert (op_named(profile, "exp").total_ns, failed_calls(gpu)) == (KERNEL_NS, [])


def test_other_streams_and_threads_are_timed_with_no_wait_and_no_question(cp, gpu, a, stream):
    def beside():
        with cp.cuda.Stream(non_blocking=True):
            for _ in range(100):
                cp.exp(a, out=a)
        is_done.set()
        may_end.wait()

    is_done, may_end = threading.Event(), threading.Event()
    thread = threading.Thread(target=beside)
    with profiler.profile(**EVERYTHING):
        stream.begin_capture(cp.cuda.runtime.streamCaptureModeGlobal)
        thread.start()
        is_done.wait()
        meanwhile = profiler.result()
        stream.end_capture()
        may_end.set()
        thread.join()
    assert during_capture(gpu, "event_query", "event_elapsed", *WAITS) == []
    assert any("was being captured" in note for note in meanwhile.notes)
    exp = op_named(profiler.result(), "exp")
    assert (exp.runs, exp.total_ns, exp.once) == (100, 100 * KERNEL_NS, ("capture",))


def test_a_thread_that_ends_during_a_capture_says_what_is_lost(cp, gpu, a, stream):
    def beside():
        with cp.cuda.Stream(non_blocking=True):
            cp.exp(a, out=a)

    thread = threading.Thread(target=beside)
    with profiler.profile():
        stream.begin_capture()
        thread.start()
        thread.join()
        # Python's join may return before the system's thread has ended.
        while Path(f"/proc/self/task/{thread.native_id}").exists():
            os.sched_yield()
        stream.end_capture()
    assert during_capture(gpu, "event_query", *WAITS) == []
    assert "a thread ended while a graph was being captured" in profiler.result().notes[0]


def test_a_capture_that_began_before_the_start(cp, gpu, a, stream):
    stream.begin_capture()
    with profiler.profile(**EVERYTHING):
        cp.exp(a, out=a)
    assert [op.name for op in profiler.result().ops] == ["exp (captured)"]
    stream.end_capture()
    assert during_capture(gpu, "") == ["launch"]


def test_reruns_come_back_after_a_capture_that_failed(cp, gpu, a, stream):
    with profiler.profile(rerun=2):
        stream.begin_capture()
        with pytest.raises(RuntimeError):
            stream.synchronize()
        with pytest.raises(RuntimeError, match="Invalidated"):
            stream.end_capture()
        cp.exp(a, out=a)
    assert op_named(profiler.result(), "exp").runs == 3
