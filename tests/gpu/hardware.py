"""What the tests on a real GPU share."""

import functools
import json
import os
import re
import statistics
from pathlib import Path

import pytest

from opprof import profiler
from profiling import run_python

IS_SIMULATED = "OPPROF_SIMULATED_GPU" in os.environ
TORCH_DEVICE = "cpu" if IS_SIMULATED else "cuda"
# ROCm has no activity records.
TIMERS = ("events",) if Path("/dev/kfd").exists() else ("activity", "events")

CALLS = 20
ROUNDS = 1 if IS_SIMULATED else 5
SHORTEST_JUDGED_NS = 2_000


def timer_of(profile):
    return profile.contents.extra.get("gpu_timer", {}).get("timer", "events")


def checked(profile, timer):
    """A fallback or a failed driver call must not pass for the timer that was asked for."""
    assert timer_of(profile) == timer, profile.contents.extra.get("gpu_timer")
    assert not [note for note in profile.notes if re.search("failed|left out|CUPTI|No launch", note)]
    return profile


def device_ns(profile):
    return sum(op.share_ns for op in profile.ops if op.device != "cpu")


@functools.cache
def _reference_process(*names):
    return run_python(Path(__file__).with_name("workloads.py"), *names)


def reference_times(*names):
    """The kernels' time in one call of each workload. CUPTI serves one profiler, hence another process."""
    done = _reference_process(*names)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def measured_ns(workload, timer, **flags):
    """The median time of one call on the device, and the last profile."""
    times_ns = []
    for _ in range(ROUNDS):
        workload.warm_up()
        with profiler.profile(gpu_timer=timer, **flags):
            workload.repeat(CALLS)
        profile = checked(profiler.result(), timer)
        times_ns.append(device_ns(profile) / CALLS)
    return statistics.median(times_ns), profile


def assert_agrees(record_property, found_ns, reference, timer):
    record_property("opprof_ns", round(found_ns))
    record_property("reference", reference)
    assert reference["kernels"] > 0, "the reference saw no work"
    if reference["ns"] < SHORTEST_JUDGED_NS:
        assert found_ns > 0
    elif timer == "activity":
        assert found_ns == pytest.approx(reference["ns"], rel=0.05, abs=500)
    else:
        # Events cannot leave out their own cost, or the gap between two kernels.
        allowed_ns = max(0.1 * reference["ns"], 1000) if IS_SIMULATED else 0.1 * reference["ns"] + 5000
        assert found_ns == pytest.approx(reference["ns"], abs=allowed_ns)
