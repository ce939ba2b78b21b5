"""Event times where a launch takes longer than its kernel, held against the simulator's own log."""

import gzip
import json
import statistics

import pytest
from gpu_profiling import failed_calls, statement_in, warm_profile
from gpu_simulator import control

from opprof import profiler
from opprof.analysis.table.caveats import is_launch_bound
from profiling import op_named
from samples import sample

simulated = pytest.mark.simulated_gpu

# The least, median and greatest kernel times of the H100 sample, under the names of three ops.
KERNELS_NS = {"add": 1_600, "multiply": 4_600, "exp": 41_300}


@pytest.fixture
def h100(gpu, a):
    gpu.behave_like_h100()
    for name, kernel_ns in KERNELS_NS.items():
        gpu.set_kernel_ns(kernel_ns, name)
    return gpu


def steps(cp, gpu, a, count=20):
    for _ in range(count):
        for function, operands in ((cp.add, (a, a)), (cp.multiply, (a, a)), (cp.exp, (a,))):
            function(*operands)
            gpu.advance(50_000)  # The framework's own time, in which the queue runs dry.


def test_the_simulators_figures_are_the_samples():
    events = json.loads(gzip.decompress(sample("kineto/h100_launch_bound.json.gz").read_bytes()))[
        "traceEvents"
    ]
    calls = {e["args"]["correlation"]: e for e in events if e.get("cat") in ("cuda_runtime", "cuda_driver")}
    pairs = [(calls[e["args"]["correlation"]], e) for e in events if e.get("cat") == "kernel"]
    launch_us = statistics.median(call["dur"] for call, _ in pairs)
    delay_us = statistics.median(kernel["ts"] - call["ts"] - call["dur"] for call, kernel in pairs)
    expected = (control.H100_LAUNCH_NS, control.H100_START_DELAY_NS)
    assert (1000 * launch_us, 1000 * delay_us) == pytest.approx(expected, abs=50)


@simulated
def test_the_queue_runs_dry_only_behind_short_kernels(cp, h100, a):
    a + a, cp.exp(a)
    h100.finish()
    h100.clear()
    a + a, a + a, cp.exp(a), a + a
    first, second, long, queued = h100.work()
    assert first.returned_ns - first.called_ns == control.H100_LAUNCH_NS
    assert first.start_ns - first.returned_ns == control.H100_START_DELAY_NS
    assert second.start_ns - first.end_ns == control.H100_LAUNCH_NS - KERNELS_NS["add"]
    assert queued.start_ns == long.end_ns


@simulated
@pytest.mark.parametrize("flags", [{"rerun": 8}, {"warmup": 1, "rerun": 2}, {"rerun": 2, "sync": 1}], ids=str)
def test_under_reruns_an_ops_time_is_its_kernels(cp, h100, a, flags):
    profile = warm_profile(h100, lambda: steps(cp, h100, a), gpu_timer="events", **flags)
    assert {op.name for op in profile.ops} == set(KERNELS_NS)
    for op in profile.ops:
        assert op.avg_ns == pytest.approx(KERNELS_NS[op.name], rel=0.1, abs=1000)
        assert op.program_ns == pytest.approx(20 * KERNELS_NS[op.name], rel=0.1, abs=20 * 1000)
        assert not is_launch_bound(op)
        assert op.bytes_per_second
    assert failed_calls(h100) == []


@simulated
def test_without_reruns_a_time_that_is_mostly_launch_is_marked_and_has_no_rate(cp, h100, a):
    h100.set_kernel_ns(1_000_000, "exp")

    def program():
        for _ in range(5):
            a + a
            h100.advance(50_000)
        cp.exp(a)

    profile = warm_profile(h100, program, gpu_timer="events")
    add, exp = op_named(profile, "add"), op_named(profile, "exp")
    assert add.avg_ns > 5 * KERNELS_NS["add"]
    assert (is_launch_bound(add), add.bytes_per_second, add.flops_per_second) == (True, None, None)
    assert add.bytes_in == 5 * a.nbytes
    assert not is_launch_bound(exp)
    assert exp.bytes_per_second


@simulated
def test_short_kernels_behind_a_long_one_are_exact_and_unmarked(cp, h100, a):
    h100.set_kernel_ns(1_000_000, "exp")
    add = op_named(warm_profile(h100, lambda: (cp.exp(a), a + a, a + a), gpu_timer="events"), "add")
    assert (add.avg_ns, is_launch_bound(add)) == (KERNELS_NS["add"], False)


@simulated
def test_the_mark_weighs_calls_by_their_time(h100, a):
    def program():
        for kernel_ns in [1_600] * 12 + [5_700_000] * 12:
            h100.set_kernel_ns(kernel_ns, "add")
            a + a
            h100.finish()

    (add,) = warm_profile(h100, program, gpu_timer="events").ops
    assert (add.counters["launch_bound_calls"], is_launch_bound(add)) == (12, False)


@simulated
def test_a_librarys_set_up_is_not_taken_for_its_kernel(h100, a):
    h100.set_launch_ns(5_000_000)
    (matmul,) = warm_profile(h100, lambda: a @ a, gpu_timer="events").ops
    assert (is_launch_bound(matmul), matmul.flops_per_second) == (True, None)


@simulated
def test_an_op_that_waits_for_its_own_stream_does_not_deadlock(h100, names):
    run = statement_in(names, "for _ in range(10): cp.nonzero(mask)")
    (op,) = warm_profile(h100, run, gpu_timer="events", rerun=2).ops
    assert (op.runs, len(h100.log("host_function")), failed_calls(h100)) == (30, 3, [])


@simulated
def test_without_a_hold_reruns_go_on_and_are_marked(h100, a):
    a + a
    h100.finish()
    h100.fail("host_function", 801, sticky=True)
    with profiler.profile(gpu_timer="events", rerun=2):
        a + a
    (add,) = profiler.result().ops
    assert (add.runs, is_launch_bound(add)) == (3, True)
