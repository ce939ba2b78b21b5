"""On a real GPU: torch.compile gives the same results, and its kernels' time is in the profile."""

import pytest
from hardware import assert_agrees, checked, device_ns, measured_ns, reference_times
from workloads import workload

from opprof import profiler

pytestmark = pytest.mark.gpu


def test_a_compiled_function_has_its_kernels_time(torch_on_gpu, record_property, timer):
    found_ns, profile = measured_ns(workload("compiled"), timer)
    record_property("rows", [op.name for op in profile.ops[:5]])
    assert_agrees(record_property, found_ns, reference_times("compiled")["compiled"], timer)


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compiling_in_a_session_changes_no_result(torch_on_gpu, timer, mode):
    """The second mode captures and replays graphs."""
    torch = torch_on_gpu
    torch.compiler.reset()
    a = torch.rand(512, 512, device="cuda")
    function = torch.compile(lambda x: (x.sin() + x).relu() * 2, mode=mode)
    with profiler.profile(gpu_timer=timer, sync=1, rerun=1):
        results = [function(a).clone() for _ in range(4)]
    assert device_ns(checked(profiler.result(), timer)) > 0
    plain = function(a)
    assert all(torch.equal(result, plain) for result in results)
