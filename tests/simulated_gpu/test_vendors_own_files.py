"""What can be held against the vendors' real headers and libraries with no GPU."""

import ctypes.util
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from gpu_profiling import doctors_findings
from gpu_simulator import places

from profiling import output_of

HIP_INCLUDES = [Path(os.environ.get("ROCM_HOME", "/opt/rocm"), "include"), Path("/usr/include")]


def assert_header_check_passes(*options):
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    source = Path(__file__).with_name("header_check.cpp")
    command = [*compiler, "-std=c++17", "-fsyntax-only", f"-I{places.REPOSITORY / 'csrc'}", *options, source]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def cuda_wheel():
    if reason := places.why_unavailable("cuda"):
        pytest.skip(reason)
    return places.wheel_folder("cuda")


def test_cudas_header():
    assert_header_check_passes(f"-I{cuda_wheel() / 'nvidia/cu13/include'}")


def test_hips_header():
    folders = [folder for folder in HIP_INCLUDES if (folder / "hip/hip_runtime_api.h").exists()]
    if not folders:
        pytest.skip("it needs HIP's headers, as in Debian's libamdhip64-dev")
    assert_header_check_passes("-DCHECK_HIP", "-D__HIP_PLATFORM_AMD__", f"-I{folders[0]}")


def test_a_real_hip_runtime_with_no_device():
    if not ctypes.util.find_library("amdhip64") or Path("/dev/kfd").exists():
        pytest.skip("it needs a HIP runtime, as in Debian's libamdhip64-5, and no AMD GPU")
    assert re.search(r"HIP +Not usable: libamdhip64\.so\.\d finds no device\.", doctors_findings())


@pytest.fixture
def without_a_driver():
    """The variables under which CuPy's CUDA wheel is found, on a machine that has no driver for it."""
    if ctypes.util.find_library("cuda"):
        pytest.skip("it needs a machine without NVIDIA's driver")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(cuda_wheel()), os.environ.get("PYTHONPATH")]))}


def test_cupy_with_no_driver_fails_as_ever_and_numpy_is_profiled(without_a_driver):
    program = """
        import cupy, numpy
        from opprof import profiler

        def error():
            try:
                cupy.zeros(8)
            except RuntimeError as error:
                return repr(error)

        plain = error()
        with profiler.profile(rerun=2):
            assert error() == error() == plain != None
            numpy.ones(8)
        print([op.name for op in profiler.result().ops], *profiler.result().notes)
    """
    printed = output_of(program, env=without_a_driver)
    assert re.fullmatch(r"\['ones'\] cuda: no driver was found \(libcuda\.so\.1: .*left out\.\n", printed)


def test_doctor_with_no_driver(without_a_driver):
    findings = doctors_findings(**without_a_driver)
    assert re.search(r"CUDA +Not usable: no driver was found", findings)
    assert "It cannot make an array, even without opprof: CUDARuntimeError" in findings
