"""A test here that is marked `simulated_gpu` runs once for each vendor, in that vendor's child process.

Take CuPy from the fixture `cp`: the parent, which collects the same files, cannot import it.
"""

import gc
import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent / "site"))

from activity_profiling import cupti  # noqa: F401
from gpu_profiling import DEVICE_NAMES, operands
from gpu_simulator import places
from gpu_simulator.child_pytest import ChildPytest, serve_parent
from gpu_simulator.control import SimulatedGpu

children = {}

# With this set, as in CI, a test here that would be skipped fails.
NO_SKIPS_VARIABLE = "OPPROF_REQUIRE_SIMULATED_GPU"


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "simulated_gpu(*vendors): runs real CuPy on a simulated CUDA and HIP runtime"
    )


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("simulated_gpu"):
        names = [places.active_vendor()] if places.active_vendor() else marker.args or places.VENDORS
        metafunc.parametrize("vendor", [vendor_parameter(name) for name in names], indirect=True)


def vendor_parameter(name):
    reason = places.why_unavailable(name)
    return pytest.param(name, marks=[pytest.mark.skip(reason=reason)] if reason else [])


def child_vendor(item):
    """The vendor whose child must run the test, or None if this process does."""
    if places.active_vendor() or not item.get_closest_marker("simulated_gpu"):
        return None
    name = item.callspec.params.get("vendor") if hasattr(item, "callspec") else None
    return None if name is None or places.why_unavailable(name) else name


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    return serve_parent(session) or None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    name = child_vendor(item)
    if name is None:
        return None
    if name not in children or not children[name].is_alive:
        files = sorted({str(other.path) for other in item.session.items if child_vendor(other) == name})
        children[name] = ChildPytest(name, item.config, files)
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in children[name].run(item):
        item.ihook.pytest_runtest_logreport(report=report)
    # The last test to run here left set up whatever it shares with this one.
    item.session._setupstate.teardown_exact(nextitem)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get(NO_SKIPS_VARIABLE):
        report.outcome = "failed"
        report.longrepr = f"{NO_SKIPS_VARIABLE} is set, and this test did not run. {report.longrepr[2]}"
    return report


def pytest_sessionfinish():
    for child in children.values():
        if child.is_alive:
            child.close()


@pytest.fixture(autouse=True)
def vendor(request):
    """In a marked test, the vendor that it runs on: cuda or rocm."""
    return getattr(request, "param", None)


@pytest.fixture
def gpu():
    """The simulator's controls: devices idle, settings at their defaults, the log empty."""
    simulator = SimulatedGpu()
    simulator.reset()
    yield simulator
    simulator.reset()


@pytest.fixture
def cp(gpu):
    """CuPy on device 0 and the null stream. Its pool is empty, so that new memory holds zeros."""
    import cupy

    gc.collect(1)
    for device in reversed(range(gpu.device_count)):
        cupy.cuda.Device(device).use()
        cupy.cuda.Stream.null.use()
        cupy.get_default_memory_pool().free_all_blocks()
    gpu.clear()
    return cupy


@pytest.fixture
def names(cp, gpu):
    """Arrays to work on, on an idle device with an empty log."""
    found = operands(cp)
    gpu.reset()
    return found


@pytest.fixture
def a(names):
    return names["a"]


@pytest.fixture
def device(vendor):
    """The profiler's name for device 0."""
    return f"{DEVICE_NAMES[vendor]}:0"


@pytest.fixture
def accelerate(cp):
    """Chooses the backends of reductions and scans, for one test."""
    core = cp._core
    routines, reductions = core.get_routine_accelerators(), core.get_reduction_accelerators()

    def choose(for_routines, for_reductions):
        core.set_routine_accelerators(for_routines)
        core.set_reduction_accelerators(for_reductions)

    yield choose
    choose(routines, reductions)
