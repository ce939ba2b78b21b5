"""On a real GPU: tensors' memory against PyTorch's own count, and the profiler's own over many ops."""

import os
from pathlib import Path

import pytest
from hardware import IS_SIMULATED, TORCH_DEVICE, checked

from opprof import profiler
from profiling import op_named

pytestmark = pytest.mark.gpu

MIB = 1 << 20


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.parametrize("flags", [{}, {"rerun": 2}], ids=str)
def test_the_peak_is_that_of_the_programs_tensors(torch, record_property, flags):
    def program():
        a = torch.ones(4 * MIB, device=TORCH_DEVICE)
        return (a + 1) * (a + 2)

    expected_bytes = 4 * 16 * MIB
    if not IS_SIMULATED:
        torch.cuda.reset_peak_memory_stats()
        before_bytes = torch.cuda.memory_allocated()
        program()
        expected_bytes = torch.cuda.max_memory_allocated() - before_bytes
    with profiler.profile(record_memory=1, **flags):
        program()
    peak_bytes = profiler.result().memory.of("cpu" if IS_SIMULATED else "cuda:0").peak_bytes
    record_property("bytes", {"opprof": peak_bytes, "pytorch": expected_bytes})
    assert peak_bytes == pytest.approx(expected_bytes, rel=0.01)


def test_the_profilers_memory_stays_flat(cp, record_property, timer):
    calls = 20_000 if IS_SIMULATED else 1_000_000
    if IS_SIMULATED:
        from gpu_simulator.control import SimulatedGpu

        SimulatedGpu().set_logging(False)
    a = cp.ones(8)
    with profiler.profile(gpu_timer=timer):
        for call in range(calls):
            if call == calls // 4:
                early_bytes = resident_bytes()
            a += a
        growth_bytes = resident_bytes() - early_bytes
    record_property("growth_bytes", growth_bytes)
    assert op_named(checked(profiler.result(), timer), "add").calls == calls
    # Each record of a kernel is over 100 bytes, so a leak would be 75 MB. The driver's buffers come and go.
    assert growth_bytes < 16 * MIB
