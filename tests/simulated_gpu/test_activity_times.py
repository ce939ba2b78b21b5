"""Times from activity records, against the simulator's own log."""

import ctypes
import inspect
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from activity_profiling import device_ns, foreign_kernel, timer_of, work_ns
from gpu_profiling import KERNEL_NS, device_ops, failed_calls, statement_in, warm_profile

import opprof
from opprof import profiler
from opprof.render.names import shown_op_names
from profiling import op_named, profiled

pytestmark = [pytest.mark.simulated_gpu("cuda"), pytest.mark.usefixtures("cupti")]

KERNELS_NS = {"add": 1_600, "multiply": 2_400, "cublas": 9_000}


def next_line():
    return f"{__file__}:{inspect.currentframe().f_back.f_lineno + 1}"


def kernel_rows(profile):
    return {op.name: (op.calls, op.total_ns) for op in profile.group_by("kernel").ops if op.device != "cpu"}


@pytest.mark.parametrize("flags", [{}, {"warmup": 1, "rerun": 3}, {"sync": 1}, {"flush_cache": 1}], ids=str)
@pytest.mark.parametrize("numbers_inner_calls", [0, 1])
def test_an_op_in_a_launch_bound_stream_has_its_kernels_time(gpu, cupti, a, flags, numbers_inner_calls):
    cupti.set(numbers_inner_calls=numbers_inner_calls)
    gpu.behave_like_h100()
    for name, duration_ns in KERNELS_NS.items():
        gpu.set_kernel_ns(duration_ns, name)
    profile = warm_profile(gpu, lambda: [(a + a, a * a, a @ a) for _ in range(5)], **flags)
    times = {op.name: (op.calls, op.total_ns, op.min_ns, op.max_ns) for op in device_ops(profile)}
    names = dict(zip(("add", "multiply", "matmul"), KERNELS_NS.values(), strict=True))
    assert times == {name: (5, 5 * ns, ns, ns) for name, ns in names.items()}
    assert sorted(kernel_rows(profile).values()) == [(5, 5 * ns) for ns in KERNELS_NS.values()]
    assert not any("launch_bound_calls" in op.counters for op in profile.ops)
    assert timer_of(profile)["timer"] == "activity"
    assert not failed_calls(gpu)
    assert bool(profile.gpu_time) == (not flags), "the profiler's own waits and runs would falsify idle time"


def test_the_program_is_not_made_to_wait_and_no_event_is_recorded(gpu, a):
    a + a
    gpu.clear()
    with profiler.profile():
        for _ in range(100):
            a + a
        assert set(gpu.kinds()) <= {"launch", "malloc"}


@pytest.mark.parametrize(
    "statement",
    [
        "cp.sort(a)",
        "a.sum()",
        "cp.asarray(host)",
        "a.get()",
        "cp.zeros(99)",
        "a[mask]",
        "cp.fft.fft(v)",
        "a.std()",
    ],
)
def test_all_of_an_ops_kernels_copies_and_memsets_are_its_own(gpu, names, statement):
    profile = warm_profile(gpu, statement_in(names, statement))
    assert device_ns(profile) == work_ns(gpu) > 0
    launchers = {name for op in device_ops(profile.group_by("kernel")) for name in shown_op_names(op)}
    assert launchers == {op.name for op in device_ops(profile) if op.total_ns}
    assert {op.library for op in device_ops(profile)} == {"cupy"}
    assert sum(calls for calls, _ in kernel_rows(profile).values()) == len(gpu.work())
    assert sum(time_ns for _, time_ns in kernel_rows(profile).values()) == work_ns(gpu)


def test_an_op_that_compiles_keeps_its_kernel(gpu, cp, a):
    kernel = cp.ElementwiseKernel("T x", "T y", "y = 3 * x", "compiled_under_cupti")
    op = op_named(profiled(lambda: kernel(a)), "compiled_under_cupti")
    assert (op.total_ns, op.compile_ns > 0) == (work_ns(gpu), True)


def test_work_outside_ops_has_rows_on_the_users_line(gpu, cp, a):
    launch, stream = foreign_kernel(cp, "triton_fused"), cp.cuda.Stream(non_blocking=True)
    gpu.set_kernel_ns(7_000, "triton_fused")
    with stream:
        a + a, a * a
        stream.begin_capture()
        a + a, a + a, a * a
        graph = stream.end_capture()
    gpu.finish()
    gpu.clear()
    with profiler.profile():
        for _ in range(3):
            with profiler.scope("decode"):
                replay_line = next_line()
                cp.cuda.runtime.graphLaunch(graph.graphExec, stream.ptr)
            launch()
            fill_line = next_line()
            cp.cuda.runtime.memsetAsync(a.data.ptr, 0, 4096, 0)
            graph.launch(stream)
    profile = profiler.result()

    assert device_ns(profile) == work_ns(gpu)
    assert (op_named(profile, "triton_fused").calls, op_named(profile, "triton_fused").total_ns) == (
        3,
        21_000,
    )
    fill = op_named(profile, "Memset")
    assert (fill.source, fill.bytes_out, fill.device) == (fill_line, 3 * 4096, "cuda:0")
    nodes = [op for op in profile.ops if op.source == replay_line]
    assert sorted((op.calls, op.records[0].scope) for op in nodes) == [(3, ("decode",)), (6, ("decode",))]
    assert op_named(profile, "Graph.launch").avg_ns == 300_000
    assert sorted(calls for calls, _ in kernel_rows(profile).values()) == [3, 3, 6, 12]
    assert profile.notes == ()


def test_a_capture_runs_nothing_and_is_not_ruined_by_a_result(gpu, cp, a):
    launch, stream = foreign_kernel(cp), cp.cuda.Stream(non_blocking=True)
    with profiler.profile(), stream:
        launch()
        cp.cuda.runtime.streamBeginCapture(stream.ptr, cp.cuda.runtime.streamCaptureModeGlobal)
        launch()
        profiler.result()
        cp.cuda.runtime.graphDestroy(cp.cuda.runtime.streamEndCapture(stream.ptr))
    profile = profiler.result()
    assert (op_named(profile, "scale").calls, profile.notes, failed_calls(gpu)) == (1, (), [])


def test_a_pause_leaves_out_its_work_and_its_idle_time(gpu, cp):
    launch = foreign_kernel(cp)
    with profiler.profile():
        launch()
        profiler.pause()
        launch()
        gpu.advance(10**9)
        profiler.resume()
        launch()
    profile = profiler.result()
    (time,) = profile.gpu_time
    assert (op_named(profile, "scale").calls, time.busy_ns, time.idle_ns, profile.notes) == (
        2,
        200_000,
        0,
        (),
    )


def test_busy_and_idle_time_and_the_timeline_are_the_logs(gpu, cp, a, tmp_path):
    collective, side = foreign_kernel(cp, "ncclDevKernel_AllReduce"), cp.cuda.Stream(non_blocking=True)
    gpu.set_kernel_ns(250_000, "nccl")
    a + a
    gpu.finish()
    gpu.clear()
    with profiler.profile(record_timeline=1):
        for _ in range(4):
            add_line = next_line()
            a + a
            gpu.advance(10_000)
            with side:
                collective()
            gpu.advance(1_000_000)
    profiler.result().save(tmp_path / "run.json")
    profile = opprof.load(tmp_path / "run.json")

    (time,) = profile.gpu_time
    assert (time.device, time.calls, time.busy_ns, time.idle_ns) == ("cuda:0", 8, 1_040_000, 3 * 750_000)
    assert (time.communication_ns, time.exposed_communication_ns) == (1_000_000, 4 * 160_000)
    assert (time.host_wait_ns, time.host_waits) == (time.idle_ns, 3)
    assert [(each.name, each.source) for each in time.host_activity] == [("the code before add", add_line)]
    assert [(each.calls, each.busy_ns) for each in time.streams] == [(4, 1_000_000), (4, 400_000)]
    assert op_named(profile, "ncclDevKernel_AllReduce").category == "collective"

    tracks = [track for track in profile.contents.timeline.tracks if track.device == "cuda:0"]
    events = sorted(
        (start, ns, profile.contents.records[at].name) for t in tracks for at, start, ns in t.events()
    )
    shift_ns = gpu.work()[0].start_ns - events[0][0]
    names = {100_000: "add", 250_000: "ncclDevKernel_AllReduce"}
    assert len(tracks) == 2
    assert events == sorted((c.start_ns - shift_ns, c.duration_ns, names[c.duration_ns]) for c in gpu.work())

    text = io.StringIO()
    profile.report(file=text)
    assert "cuda:0 busy 1.04 ms" in text.getvalue()
    assert "activity records" in text.getvalue()
    assert (time.worst_communication.name, time.worst_communication.time_ns) == (names[250_000], 640_000)
    assert "cuda:0 stream 7" in [
        each["args"].get("name") for each in json.loads(profile.to_chrome_trace())["traceEvents"]
    ]


def test_threads_devices_and_late_buffers(gpu, cp, cupti):
    """Small buffers come back out of order, and the threads have ended by then."""
    cupti.set(buffer_bytes=2048)
    gpu.set_kernel_ns(3_000, "add")

    def work(device):
        with cp.cuda.Device(device), cp.cuda.Stream(non_blocking=True):
            x, launch = cp.empty(64), foreign_kernel(cp)
            for _ in range(2_500):
                x + x
                launch()
                x + x

    gpu.set_logging(False)
    with profiler.profile():
        threads = [threading.Thread(target=work, args=(device,)) for device in (0, 0, 1)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    profile = profiler.result()
    adds = {op.device: (op.calls, op.total_ns) for op in profile.ops if op.name == "add"}
    assert adds == {"cuda:0": (10_000, 30_000_000), "cuda:1": (5_000, 15_000_000)}
    assert sorted(kernel_rows(profile).values()) == [(7_500, 750_000_000), (15_000, 45_000_000)]
    assert [time.calls for time in profile.gpu_time] == [15_000, 7_500]
    assert (profile.notes, cupti.buffers) == ((), 0)


@pytest.mark.parametrize("calls", [1, 5_000])
def test_an_op_that_launches_nothing_does_not_stand_for_those_before_it(gpu, cp, a, calls):
    """It has ended before they have. With the second count, the queue of unread calls fills."""
    empty = cp.empty(0)
    with profiler.profile():
        a * a
        for _ in range(calls):
            empty + empty
        profile = profiler.result()
    assert (op_named(profile, "add").calls, device_ns(profile)) == (calls, KERNEL_NS)


def test_a_thread_that_seldom_launches_keeps_its_records(gpu, cp, cupti, a):
    launch, has_copied, may_end = foreign_kernel(cp), threading.Event(), threading.Event()

    def prefetch():
        a.copy()
        has_copied.set()
        may_end.wait()

    copy_ns = device_ns(warm_profile(gpu, a.copy))
    gpu.set_logging(False)
    with profiler.profile(), ThreadPoolExecutor() as pool:
        pool.submit(prefetch)
        has_copied.wait()
        # More launches than a trace keeps.
        for _ in range(40):
            for _ in range(1_000):
                launch()
            gpu.advance(1_001 * KERNEL_NS)
            cupti.deliver_full_buffers()
            a + a
        may_end.set()
    profile = profiler.result()
    assert (op_named(profile, "copy").total_ns, profile.notes) == (copy_ns, ())


def test_a_copy_between_gpus_is_its_ops(gpu, cupti, names):
    cupti.set(peer_copies=2)
    profile = warm_profile(gpu, statement_in(names, "cp.copyto(b, a)"))
    assert kernel_rows(profile) == {"Memcpy PtoP (Device -> Device)": (1, work_ns(gpu))}
    assert (op_named(profile, "copyto").total_ns, profile.notes) == (work_ns(gpu), ())


def test_past_the_caps_kernels_lose_their_name_or_line_and_no_time(gpu, cp, cupti):
    most, launch = 16_384, foreign_kernel(cp)
    gpu.set_logging(False)
    cupti.set(numbered_names=most + 9)
    with profiler.profile():
        for _ in range(most + 9):
            launch()
        profiler.result()
        with profiler.scope("late"):
            launch()
    profile = profiler.result()
    records = [record for record in profile.contents.records if record.device != "cpu"]
    others = {record.source is None: record.calls for record in records if record.name == "(other kernels)"}
    assert (len(records), others, device_ns(profile)) == (
        most + 1,
        {False: 10, True: 1},
        (most + 10) * KERNEL_NS,
    )
    assert profile.notes == ("There were too many different kernels, so some lost their line or name.",)


def test_records_are_folded_on_cuptis_own_thread(gpu, cp, cupti):
    cupti.set(buffer_bytes=2048)
    gpu.set_kernel_ns(1_000)
    gpu.set_logging(False)
    launch, before, calls = foreign_kernel(cp), cupti.buffers_from_thread, 0
    with profiler.profile():
        while cupti.buffers_from_thread < before + 20:
            launch()
            gpu.advance(1_000)
            calls += 1
    assert kernel_rows(profiler.result()) == {"scale": (calls, 1_000 * calls)}


def test_kernels_survive_merging_subtracting_and_comparing(gpu, a):
    few, many = (warm_profile(gpu, lambda n=n: [a.std() for _ in range(n)]) for n in (1, 3))
    assert set(kernel_rows(few)) <= {row.name for row in opprof.diff(few, many, by="kernel").rows}
    by_events = warm_profile(gpu, a.std, gpu_timer="events")
    assert any("differ in gpu_timer" in note for note in opprof.merge([few, by_events]).notes)
    for profile, times in ((opprof.merge([few, many]), 4), (opprof.subtract(many, few), 2)):
        assert kernel_rows(profile) == {
            name: (times * calls, times * ns) for name, (calls, ns) in kernel_rows(few).items()
        }


def test_an_engine_in_c_gets_its_kernels_time(gpu, cp):
    api = ctypes.CDLL(str(Path(opprof.__file__).with_name("libopprof.so")))
    api.opprof_open_call.restype = ctypes.c_void_p
    launch, cuda = foreign_kernel(cp), 0
    gpu.behave_like_h100()
    gpu.set_kernel_ns(2_000)
    with profiler.profile():
        # An opprof_work: its size, its op, and zeros.
        work = (ctypes.c_uint32 * 64)(256, api.opprof_define_op(b"engine_step", None))
        for _ in range(3):
            call = ctypes.c_void_p(api.opprof_open_call(0, api.opprof_gpu(cuda, 0), None))
            api.opprof_start_call(call)
            launch(), launch()
            api.opprof_end(call, work)
    profile = profiler.result()
    assert [(op.name, op.calls, op.total_ns) for op in device_ops(profile)] == [("engine_step", 3, 12_000)]
    assert kernel_rows(profile) == {"scale": (6, 12_000)}
