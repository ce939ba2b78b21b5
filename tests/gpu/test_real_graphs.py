"""On a real GPU: a capture survives the profiler, and a replay has its kernels' time."""

import pytest
from hardware import IS_SIMULATED, assert_agrees, checked, measured_ns, reference_times
from workloads import workload

from opprof import profiler
from profiling import op_named

pytestmark = pytest.mark.gpu

ROWS = {"cupy graph": "Graph.launch", "torch graph": "CUDAGraph.replay"}
NAMES = ("cupy graph",) if IS_SIMULATED else tuple(ROWS)


@pytest.mark.parametrize("name", ROWS)
def test_a_replay_has_its_kernels_time(request, record_property, name, timer):
    request.getfixturevalue("cp" if name.startswith("cupy") else "torch_on_gpu")
    found_ns, profile = measured_ns(workload(name), timer)
    assert_agrees(record_property, found_ns, reference_times(*NAMES)[name], timer)
    assert op_named(profile, ROWS[name]).avg_ns == pytest.approx(found_ns, rel=0.1)


@pytest.mark.parametrize("flags", [{}, {"sync": 1}, {"warmup": 1, "rerun": 2, "flush_cache": 1}], ids=str)
def test_pytorchs_capture_survives(torch_on_gpu, timer, flags):
    torch = torch_on_gpu
    a, graph = torch.zeros(1024, device="cuda"), torch.cuda.CUDAGraph()
    with profiler.profile(gpu_timer=timer, **flags):
        a.add_(1)
        with torch.cuda.graph(graph):
            for _ in range(50):
                a.add_(1)
        graph.replay()
        graph.replay()
    assert a.tolist() == [101] * 1024
    assert op_named(checked(profiler.result(), timer), "CUDAGraph.replay").calls == 2
