"""What can be held against CUPTI's real headers and libraries with no GPU."""

import ctypes.util
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from gpu_simulator import places
from gpu_simulator.cupti_headers import IN_WHEEL, options_for

from profiling import output_of, run_python

pytestmark = pytest.mark.parametrize("cuda", IN_WHEEL)


@pytest.fixture
def wheel(cuda):
    folder = places.wheel_folder(f"cupti{cuda}")
    if not (folder / IN_WHEEL[cuda]).is_dir():
        pytest.skip(f"no CUPTI in {folder}: run tests/simulated_gpu/install_wheels.py")
    return folder


@pytest.fixture
def library(cuda, wheel):
    return wheel / IN_WHEEL[cuda] / f"lib/libcupti.so.{cuda}"


def test_every_declaration_and_layout_is_the_headers(cuda, wheel, tmp_path):
    if reason := places.why_unavailable("cuda"):
        pytest.skip(reason)
    command = [*shlex.split(os.environ.get("CXX", "c++")), "-fsyntax-only", *options_for(cuda, tmp_path)]
    source = Path(__file__).with_name("cupti_header_check.cpp")
    done = subprocess.run([*command, source], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def without_a_driver():
    if ctypes.util.find_library("cuda"):
        pytest.skip("it needs a machine without NVIDIA's driver")


def test_the_library_loads_with_no_device_and_the_program_goes_on(library, without_a_driver):
    program = """
import numpy
from opprof import profiler
with profiler.profile(gpu_timer="activity"):
    numpy.ones(8)
print([op.name for op in profiler.result().ops])
"""
    done = run_python("-c", program, env={"OPPROF_CUPTI": str(library)})
    assert (done.returncode, done.stdout) == (0, "['ones']\n")
    # Subscribing is tried only once every function has been found.
    assert re.fullmatch(
        r"opprof: Activity records cannot be used: cuptiSubscribe failed: .*events\.\n", done.stderr
    )


def test_callbacks_have_their_functions_names_and_other_numbers_are_refused(cuda, library):
    """opprof asks for every number below 2,048, and knows the launches by their names."""
    program = f"""
        import ctypes

        cupti, name = ctypes.CDLL({str(library)!r}), ctypes.c_char_p()
        print(cupti.cuptiGetResultString(0, ctypes.byref(name)))
        for domain in (1, 2):
            for number in range(1, 2048):
                if cupti.cuptiGetCallbackName(domain, number, ctypes.byref(name)) == 0 and name.value:
                    print(name.value.decode())
    """
    status, *names = output_of(program).split()
    if status != "0":
        # CUPTI 13.5 refuses every call without NVIDIA's driver. CUPTI 12 must answer.
        assert (cuda, names) == (13, [])
        return
    assert {"cuLaunchKernel", "cuGraphLaunch", "cudaLaunchKernel_v7000", "cudaMemcpyAsync_v3020"} <= set(
        names
    )
    assert len(names) < 2048


def test_the_copy_in_a_wheel_is_found_unless_the_program_has_one(cuda, wheel, library, without_a_driver):
    program = f"""
        import ctypes, sys
        from opprof import _native
        from opprof.adapters.other_profilers import tell_package_folders

        {f"sys.path.append({str(wheel)!r})" if cuda == 13 else f"ctypes.CDLL({str(library)!r})"}
        tell_package_folders()
        try:
            _native.check_cupti()
        except _native.DeviceError:
            print(*{{line.split()[-1] for line in open("/proc/self/maps") if "libcupti" in line}})
    """
    assert output_of(program).strip() == str(library.resolve())
