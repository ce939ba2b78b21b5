"""On a real GPU: CUPTI's buffers are shared among threads, and CUPTI itself with torch.profiler."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hardware import IS_SIMULATED, TIMERS, checked, timer_of

from opprof import profiler
from profiling import op_named

pytestmark = [pytest.mark.gpu, pytest.mark.skipif("activity" not in TIMERS, reason="it needs CUDA")]


def test_a_thread_that_seldom_launches_keeps_its_records(cp):
    a = cp.ones(1024)
    with ThreadPoolExecutor(1) as pool, profiler.profile(gpu_timer="activity"):
        pool.submit(a.copy).result()
        # More launches than opprof keeps.
        for _ in range(40_000):
            a += a
    profile = checked(profiler.result(), "activity")
    assert (op_named(profile, "add").calls, op_named(profile, "copy").total_ns > 0) == (40_000, True)


# The last here, since torch.profiler keeps CUPTI for good.
def test_torchs_profiler_sees_its_kernels_inside_a_session(cp, torch):
    a = cp.ones(1 << 20)
    with profiler.profile(gpu_timer="activity"):
        a += a
        with torch.profiler.profile() as theirs:
            for _ in range(20):
                a += a
            cp.cuda.Device().synchronize()
    profile = profiler.result()
    assert (timer_of(profile), op_named(profile, "add").calls) == ("both", 21)
    if IS_SIMULATED:
        pytest.skip("torch.profiler does not see the simulated GPU")
    assert sum(event.name.startswith("cupy_add") for event in theirs.events()) == 20
