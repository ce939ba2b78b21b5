"""What the tests of activity records share. They run on CUDA alone."""

import ctypes

import pytest
from gpu_profiling import SCALE_SOURCE
from gpu_simulator.cupti import SimulatedCupti


@pytest.fixture
def cupti(vendor, cp):
    if vendor != "cuda":
        raise AssertionError("mark the test with simulated_gpu('cuda')")
    simulator = SimulatedCupti()
    simulator.reset()
    simulator.set(is_free=1)
    yield simulator
    simulator.library.cuptiActivityFlushAll(1)
    simulator.reset()


def foreign_kernel(cp, name="scale"):
    """Launches below every hook of opprof's, as Triton and NCCL do."""
    function = cp.RawKernel(SCALE_SOURCE.replace("scale", name), name).kernel
    driver = ctypes.CDLL("libcuda.so.1")

    def launch():
        kernel, stream = map(ctypes.c_void_p, (function.ptr, cp.cuda.get_current_stream().ptr))
        assert driver.cuLaunchKernel(kernel, *[1] * 6, 0, stream, None, None) == 0

    return launch


def device_ns(profile):
    return sum(record.share_ns for record in profile.contents.records if record.device != "cpu")


def work_ns(gpu):
    return sum(call.duration_ns or 0 for call in gpu.work())


def timer_of(profile):
    return profile.contents.extra["gpu_timer"]
