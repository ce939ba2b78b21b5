"""On a real GPU: the sweep, Peek and `opprof doctor`, against the rate of a large copy."""

import json

import pytest
from hardware import IS_SIMULATED

from profiling import op_named, profiled, run_python

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def copy_rate(cp):
    """Bytes read and written in a second, by CuPy's own events."""
    from cupyx.profiler import benchmark

    a, b = cp.ones((2, 1 << (18 if IS_SIMULATED else 26)))
    return 2 * a.nbytes / benchmark(lambda: cp.copyto(b, a), n_repeat=10, n_warmup=3).gpu_times.min()


def test_the_sweep_ends_at_the_rate_of_a_large_copy(cp, copy_rate, record_property, tmp_path):
    device = "hip:0" if cp.cuda.runtime.is_hip else "cuda:0"
    path = tmp_path / "sweep.json"
    effort = ["--quick"] if IS_SIMULATED else []
    command = ["-m", "opprof", "bandwidth", *effort, "--device", device, "-o", path]
    done = run_python(*command, env={"XDG_CACHE_HOME": str(tmp_path)})
    record_property("printed", done.stdout + done.stderr)
    assert done.returncode == 0, done.stderr
    assert "Not measured" not in done.stdout + done.stderr
    points = [p for p in json.loads(path.read_text())["benchmarks"] if "device_to_device/" in p["name"]]
    runs = [point for point in points if point["run_type"] == "iteration"]
    largest = max(runs, key=lambda run: (run["bytes"], run["bytes_per_second"]))
    record_property("bytes_per_second", {"sweep": 2 * largest["bytes_per_second"], "copy": copy_rate})
    assert 2 * largest["bytes_per_second"] == pytest.approx(copy_rate, rel=0.2)


def test_peek_is_about_the_rate_of_a_large_copy(cp, copy_rate, record_property, timer):
    a, b = cp.ones((2, 1 << (18 if IS_SIMULATED else 26)))
    profile = profiled(lambda: cp.copyto(b, a), warmup=2, rerun=8, record_peek=1, gpu_timer=timer)
    copy = op_named(profile, "copyto")
    rates = [copy.peek_bytes_per_second, copy.bytes_per_second]
    record_property("bytes_per_second", dict(zip(("peek", "op"), rates, strict=True)))
    assert rates == pytest.approx([copy_rate] * 2, rel=0.2)


def test_doctor_finds_the_gpu_usable(cp, record_property):
    done = run_python("-m", "opprof", "doctor", env={"COLUMNS": "200"})
    record_property("printed", done.stdout)
    assert "Can measure: time, Peek" in done.stdout
