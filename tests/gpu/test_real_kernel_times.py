"""On a real GPU: each op's time against its kernels' in torch.profiler."""

import pytest
from hardware import IS_SIMULATED, assert_agrees, measured_ns, reference_times
from workloads import STATEMENTS, workload

from opprof.analysis.table.caveats import is_launch_bound
from profiling import op_named, profiled

pytestmark = pytest.mark.gpu

NAMES = tuple(name for name in STATEMENTS if name.startswith("cupy") or not IS_SIMULATED)


@pytest.mark.parametrize("name", STATEMENTS)
def test_an_ops_time_is_its_kernels(request, record_property, name, timer):
    request.getfixturevalue("cp" if name.startswith("cupy") else "torch_on_gpu")
    flags = {"warmup": 1, "rerun": 4} if timer == "events" else {}
    found_ns, profile = measured_ns(workload(name), timer, **flags)
    assert_agrees(record_property, found_ns, reference_times(*NAMES)[name], timer)
    assert not any(map(is_launch_bound, profile.ops))


def test_events_without_reruns_mark_a_short_kernel(cp, record_property):
    found_ns, profile = measured_ns(workload("cupy add 512"), "events")
    record_property("opprof_ns", round(found_ns))
    assert is_launch_bound(op_named(profile, "add"))


@pytest.mark.skipif(IS_SIMULATED, reason="the simulator's kernels take no real time")
def test_the_program_does_not_wait_for_the_device(cp, timer):
    a = cp.ones((4096, 4096), "f4")
    a @ a
    cp.cuda.Device().synchronize()
    # Each result is dropped, so that the next takes its memory and the host allocates none.
    matmul = op_named(profiled(lambda: [(a @ a).size for _ in range(5)], gpu_timer=timer), "matmul")
    assert matmul.host_ns < matmul.total_ns / 2
