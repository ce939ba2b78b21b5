""".ci/gpu, with no GPU and on the simulated one."""

import ctypes.util
import json

import pytest
from gpu_simulator import places

from profiling import run_python

COMMAND = places.REPOSITORY / ".ci" / "gpu"


def rehearse(folder, *arguments, **variables):
    if reason := places.why_unavailable("cuda"):
        pytest.skip(reason)
    launch = places.SITE.parent / "launch.py"
    path = folder / "results.json"
    done = run_python(launch, "cuda", COMMAND, "-o", path, *arguments, env=variables, timeout=600)
    return done, json.loads(path.read_text()) if path.exists() else None


def test_with_no_gpu_it_fails_at_once_and_says_so(tmp_path):
    if ctypes.util.find_library("cuda"):
        pytest.skip("it needs a machine without NVIDIA's driver")
    done = run_python(COMMAND, "-o", tmp_path / "results.json")
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert done.stderr.startswith(".ci/gpu: there is no GPU here")


def test_with_no_wheels_it_says_how_to_get_them(tmp_path):
    done, results = rehearse(tmp_path, "--wheels", tmp_path)
    assert (done.returncode, results) == (1, None)
    assert "Run `.ci/gpu prepare`" in done.stderr


@pytest.mark.slow
def test_a_rehearsal_passes(tmp_path):
    done, results = rehearse(tmp_path, "--installed", "kernel_times", "graphs", OPPROF_SIMULATED_CUPTI="1")
    assert (done.returncode, results["outcome"]) == (0, "rehearsed on the simulator"), done.stdout
    checks = {check["name"]: check for check in results["parts"]["kernel_times"]["checks"]}
    for timer in ("activity", "events"):
        add = checks[f"test_an_ops_time_is_its_kernels[{timer}-cupy add 512]"]
        assert (add["outcome"], add["reference"]["ns"]) == ("passed", 3000)


@pytest.mark.slow
def test_it_carries_on_past_a_timer_that_cannot_be_had(tmp_path):
    done, results = rehearse(tmp_path, "--installed", "kernel_times", "graphs", OPPROF_SIMULATED_CUPTI="")
    assert (done.returncode, results["outcome"]) == (1, "failed: kernel_times, graphs")
    graphs = [check for check in results["parts"]["graphs"]["checks"] if "cupy graph" in check["name"]]
    assert [check["outcome"] for check in graphs] == ["failed", "passed"]
