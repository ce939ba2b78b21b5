"""Fixtures for the tests on a real GPU, and the log that .ci/gpu makes its results file from."""

import json
import os
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from adapters import gpu_accuracy
from hardware import IS_SIMULATED, TIMERS

_LOG = os.environ.pop("OPPROF_GPU_LOG", None)


def pytest_runtest_logreport(report):
    """A line for each test as it ends, so that a crash loses no earlier one."""
    if _LOG is None or (report.when != "call" and report.passed):
        return
    check = {
        "name": report.nodeid.partition("::")[2],
        "outcome": report.outcome,
        **dict(report.user_properties),
    }
    if report.skipped:
        check["why"] = report.longrepr[2]
    elif report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        check["why"] = str(report.longrepr if crash is None else crash.message).partition("\n")[0]
        check["detail"] = (report.longreprtext + report.capstderr)[-3000:]
    with open(_LOG, "a") as file:
        print(json.dumps(check, default=str), file=file)


@pytest.fixture(scope="session")
def cp():
    if reason := gpu_accuracy.why_no_gpu():
        pytest.skip(reason)
    return sys.modules["cupy"]


@pytest.fixture(scope="session")
def torch():
    """In a rehearsal its tensors are on the CPU, which tries the tests' own code."""
    module = pytest.importorskip("torch")
    if not (IS_SIMULATED or module.cuda.is_available()):
        pytest.skip("it needs PyTorch and a GPU")
    return module


@pytest.fixture(scope="session")
def torch_on_gpu(torch):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch does not run on the simulated GPU")
    return torch


@pytest.fixture(params=TIMERS)
def timer(request):
    return request.param
