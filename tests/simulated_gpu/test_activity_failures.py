"""When CUPTI is missing, taken or faulty, the program goes on and the profile says what happened."""

import ctypes
import importlib.util
import io
import os
import sys
import threading
import types

import pytest
from activity_profiling import device_ns, foreign_kernel, timer_of, work_ns
from gpu_profiling import KERNEL_NS, doctors_findings, warm_profile

import opprof
from opprof import _native, profiler
from profiling import op_named, profiled, run_python

pytestmark = [pytest.mark.simulated_gpu("cuda"), pytest.mark.usefixtures("cupti")]

KERNEL_KIND = 10
ADDS = "import cupy; from opprof import profiler; x = cupy.empty(8)\n"
FREE = {"OPPROF_SIMULATED_CUPTI": "1"}


def report_of(profile):
    text = io.StringIO()
    profile.report(file=text)
    return " ".join(text.getvalue().split())


def test_stopping_lets_go_of_cupti(gpu, a, cupti):
    with profiler.profile():
        a + a
        assert (cupti.subscribers, cupti.kinds) == (1, 4)
    assert (cupti.subscribers, cupti.kinds, cupti.buffers) == (0, 0, 0)


def test_a_restart_forgets_the_work_before_it(gpu, a, cp):
    launch = foreign_kernel(cp)
    with profiler.profile():
        a + a, launch()
        profiler.start()
        a * a
    profile = profiler.result()
    assert (device_ns(profile), profile.notes) == (KERNEL_NS, ())


@pytest.mark.parametrize(("flag", "messages"), [("auto", 0), ("activity", 1)])
def test_events_are_used_if_another_profiler_holds_cupti(gpu, a, cupti, capfd, flag, messages):
    cupti.set(is_free=0)
    profile = warm_profile(gpu, lambda: (a + a, a + a), gpu_timer=flag)
    assert op_named(profile, "add").total_ns == 2 * KERNEL_NS
    assert "events, because another profiler holds CUPTI" in report_of(profile)
    assert capfd.readouterr().err.count("another profiler holds CUPTI") == messages
    with pytest.raises(opprof.UsageError, match="no GPU kernels"):
        profile.group_by("kernel")


def test_records_that_are_on_already_are_left_to_their_owner(gpu, a, cupti):
    cupti.library.cuptiActivityEnable(KERNEL_KIND)
    try:
        profile = profiled(lambda: a + a)
        assert (timer_of(profile)["timer"], cupti.kinds) == ("events", 1)
    finally:
        cupti.library.cuptiActivityDisable(KERNEL_KIND)


def test_the_flag_chooses_events_also_in_mid_session(gpu, a, cupti):
    with profiler.profile(gpu_timer="events"):
        a + a
        assert cupti.subscribers == 0
    assert timer_of(profiler.result()) == {"timer": "events", "reason": "gpu_timer asks for events"}
    with profiler.profile():
        a + a
        with profiler.profile(gpu_timer="events"):
            a + a
    profile = profiler.result()
    assert (timer_of(profile)["timer"], device_ns(profile)) == ("both", 2 * KERNEL_NS)


def test_a_failure_gets_one_message(gpu, a, cupti, capfd):
    cupti.set(enable_error=35)
    profile = warm_profile(gpu, lambda: (a + a, a + a))
    (message,) = capfd.readouterr().err.splitlines()
    assert "cuptiActivityEnable failed" in message and "(35)" in message
    assert (device_ns(profile), cupti.subscribers, cupti.kinds) == (2 * KERNEL_NS, 0, 0)


@pytest.mark.parametrize(("fault", "count"), [("dropped_records", "dropped"), ("untimed_records", "untimed")])
def test_a_call_with_a_lost_record_is_counted_and_left_out(gpu, a, cupti, fault, count):
    a + a
    with profiler.profile():
        cupti.set(**{fault: 2})
        for _ in range(5):
            a + a
    profile = profiler.result()
    assert (op_named(profile, "add").calls, op_named(profile, "add").avg_ns) == (3, KERNEL_NS)
    assert (timer_of(profile)[count], timer_of(profile)["missing"]) == (2, 0)
    assert "2 records, so some GPU time is missing" in report_of(profile)


def test_a_record_that_comes_after_its_launch_is_forgotten_gives_no_time_of_zero(gpu, cp, a, cupti):
    launch, b = foreign_kernel(cp), cp.empty_like(a)
    cupti.set(has_no_thread=1)
    gpu.set_logging(False)
    with profiler.profile():
        cp.copyto(b, a)
        for _ in range(33_000):
            launch()
    profile = profiler.result()
    assert "copyto" not in {op.name for op in profile.ops}
    assert "No launch was seen for" in report_of(profile)


def test_a_gpu_that_does_not_finish_is_given_up_on(gpu, a, cupti, capfd):
    """As with a receive of NCCL's whose send comes after `stop`."""
    driver, may_go_on, released = ctypes.CDLL("libcuda.so.1"), threading.Event(), []
    stall = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: released.append(may_go_on.wait(30)))
    a + a, a * a
    _native.set_longest_device_wait_ms(50)
    try:
        with profiler.profile():
            a + a
            gpu.finish()
            assert driver.cuLaunchHostFunc(None, stall, None) == 0
            a * a
    finally:
        may_go_on.set()
        _native.set_longest_device_wait_ms(60_000)
        # Through ctypes, which releases the GIL: `stall` needs it, and the simulator is locked until then.
        driver.cuCtxSynchronize()
    profile = profiler.result()
    assert (released, cupti.subscribers) == ([True], 0)
    assert [(op.name, op.total_ns) for op in profile.ops if op.total_ns] == [("add", KERNEL_NS)]
    assert capfd.readouterr().err.count("a GPU did not finish its work within a minute") == 1


def test_unknown_records_are_counted_and_work_with_no_launch_has_a_row(gpu, a, cupti, cp):
    launch = foreign_kernel(cp)
    with profiler.profile():
        cupti.set(unknown_records=3, hidden_launches=2)
        for _ in range(4):
            launch()
    profile = profiler.result()
    assert (timer_of(profile)["unknown"], timer_of(profile)["without_launch"]) == (3, 2)
    assert (device_ns(profile), len(profile.notes)) == (work_ns(gpu), 2)


def test_times_are_right_after_another_profiler_has_changed_cuptis_clock(gpu, a, cupti):
    cupti.set(ticks_per_ns=3)
    assert op_named(warm_profile(gpu, lambda: a + a), "add").total_ns == pytest.approx(KERNEL_NS, rel=0.01)


@pytest.fixture
def torch_profiler(monkeypatch, cupti):
    """Takes the records with no subscription, as Kineto's daemon does. `records_bytes` is how much it got."""
    module = types.ModuleType("torch.autograd.profiler")
    memory, module.records_bytes = ctypes.create_string_buffer(1 << 16), 0
    size_pointer = ctypes.POINTER(ctypes.c_size_t)

    @ctypes.CFUNCTYPE(None, size_pointer, size_pointer, size_pointer)
    def request(address, size, _most):
        address[0], size[0] = ctypes.addressof(memory), len(memory)

    @ctypes.CFUNCTYPE(
        None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t
    )
    def take(_context, _stream, _address, _size, used):
        module.records_bytes += used

    def prepare():
        cupti.library.cuptiActivityRegisterCallbacks(request, take)
        cupti.library.cuptiActivityEnable(KERNEL_KIND)

    module._prepare_profiler = prepare
    monkeypatch.setitem(sys.modules, module.__name__, module)
    cupti.set(has_no_thread=1)
    yield module
    cupti.library.cuptiActivityFlushAll(1)
    for kind in range(32):
        cupti.library.cuptiActivityDisable(kind)


def test_cupti_is_handed_to_torchs_profiler_and_neither_loses_anything(gpu, a, cupti, torch_profiler):
    prepare = torch_profiler._prepare_profiler
    a + a
    with profiler.profile():
        a + a
        torch_profiler._prepare_profiler()
        a + a, a + a
    profile = profiler.result()
    cupti.library.cuptiActivityFlushAll(1)
    assert (op_named(profile, "add").calls, device_ns(profile), profile.notes) == (3, 3 * KERNEL_NS, ())
    assert (timer_of(profile)["timer"], timer_of(profile)["reason"]) == ("both", "torch.profiler needs CUPTI")
    assert (torch_profiler.records_bytes, cupti.kinds) == (2 * 216, 1)
    assert torch_profiler._prepare_profiler is prepare


@pytest.mark.parametrize(
    ("theirs", "name"),
    [("jax.profiler.start_trace('.')", "jax.profiler"), ("import triton.profiler", "Triton's Proton")],
)
def test_cupti_is_free_when_another_profiler_subscribes(tmp_path, theirs, name):
    """JAX is the real one, on the CPU. Proton's package is a stand-in."""
    if "jax" in theirs and importlib.util.find_spec("jax") is None:
        pytest.skip("it needs JAX")
    (tmp_path / "triton").mkdir()
    (tmp_path / "triton/__init__.py").touch()
    (tmp_path / "triton/profiler.py").touch()
    program = f"""{ADDS}
from gpu_simulator.cupti import SimulatedCupti
with profiler.profile():
    {"import jax" if "jax" in theirs else ""}
    x + x
    print(SimulatedCupti().subscribers)
    {theirs}
    print(SimulatedCupti().subscribers, SimulatedCupti().kinds)
    x + x
profiler.result().save("run.json")
"""
    done = run_python("-c", program, env={**FREE, "JAX_PLATFORMS": "cpu"}, cwd=tmp_path)
    assert done.stdout.split() == ["1", "0", "0"], done.stderr
    profile = opprof.load(tmp_path / "run.json")
    assert (timer_of(profile)["timer"], timer_of(profile)["reason"]) == ("both", f"{name} needs CUPTI")
    assert device_ns(profile) == 2 * KERNEL_NS


def test_a_profiler_that_comes_unannounced_is_noticed_and_left_alone(gpu, a, cupti, torch_profiler, capfd):
    prepare = torch_profiler._prepare_profiler
    a + a
    with profiler.profile():
        a + a
        profiler.result()
        prepare()
        a + a
        profiler.result()
        a + a
    profile = profiler.result()
    assert (op_named(profile, "add").calls, device_ns(profile)) == (2, 2 * KERNEL_NS)
    assert (timer_of(profile)["timer"], timer_of(profile)["missing"], cupti.kinds) == ("both", 1, 4)
    assert capfd.readouterr().err.count("CUPTI stopped delivering") == 1


def test_a_forked_child_leaves_cupti_alone(gpu, a, cupti):
    cupti.set(has_no_thread=1)
    with profiler.profile():
        a + a
        child = os.fork()
        if child == 0:
            profiler.stop()
            os._exit(0 if (cupti.subscribers, profiler.result().ops) == (1, ()) else 1)
        assert os.waitpid(child, 0)[1] == 0
    assert device_ns(profiler.result()) == KERNEL_NS


def test_a_program_that_never_stops_is_saved_at_exit(tmp_path):
    path = tmp_path / "run.json"
    done = run_python(
        "-c", ADDS + f"profiler.flags.output = {str(path)!r}; profiler.start(); x + x; x + x", env=FREE
    )
    assert (done.returncode, "CUPTI" in done.stderr) == (0, False), done.stderr
    profile = opprof.load(path)
    assert (timer_of(profile)["timer"], device_ns(profile)) == ("activity", 2 * KERNEL_NS)


def test_without_cupti_events_are_used_quietly():
    program = (
        ADDS + "with profiler.profile(): x + x\nprint(dict(profiler.result().contents.extra['gpu_timer']))"
    )
    done = run_python("-c", program, env={"OPPROF_CUPTI": "/nowhere/libcupti.so"})
    assert (done.returncode, done.stderr) == (0, "")
    assert "'timer': 'events', 'reason': 'OPPROF_CUPTI does not load" in done.stdout


def test_doctor_says_which_timer_is_in_use():
    assert "Ops are timed by activity records, from" in doctors_findings(**FREE)
