"""On a real GPU: how much a launch-bound model slows down, against torch.profiler.

Each variant has a process of its own, since CUPTI may go on slowing launches after a profiler has stopped.
"""

import contextlib
import json
import statistics
import sys
import time

import pytest
from hardware import IS_SIMULATED, TIMERS, TORCH_DEVICE, timer_of

from opprof import profiler
from profiling import run_python

pytestmark = pytest.mark.gpu


def slowdown(variant):
    """The profiler's start and its report are left out."""
    import torch

    layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    model = torch.nn.Sequential(*[layer] * 4).to(TORCH_DEVICE)
    tokens = torch.ones(1, 16, 128, device=TORCH_DEVICE)

    def step_ns(context):
        times_ns = []
        with context, torch.no_grad():
            for _ in range(5 if IS_SIMULATED else 100):
                began_ns = time.perf_counter_ns()
                model(tokens)[0, 0, 0].item()
                times_ns.append(time.perf_counter_ns() - began_ns)
        return statistics.median(times_ns)

    plain_ns = [step_ns(contextlib.nullcontext()) for _ in range(4)][1:]
    profiling = (
        torch.profiler.profile if variant == "torch.profiler" else lambda: profiler.profile(gpu_timer=variant)
    )
    profiled_ns = [step_ns(profiling()) for _ in range(3)]
    assert IS_SIMULATED or variant == "torch.profiler" or timer_of(profiler.result()) == variant
    ratio = statistics.median(profiled_ns) / statistics.median(plain_ns)
    return {"slowdown": round(ratio, 3), "plain_ns": plain_ns, "profiled_ns": profiled_ns}


def test_a_launch_bound_model_slows_less_than_under_torch_profiler(torch, record_property):
    found = {}
    for variant in (*TIMERS, "torch.profiler"):
        folders = ":".join(filter(None, sys.path))
        done = run_python(__file__, variant, env={"PYTHONPATH": folders})
        assert done.returncode == 0, done.stderr[-3000:]
        found[variant] = json.loads(done.stdout.splitlines()[-1])
        record_property(variant, found[variant])
    if IS_SIMULATED:
        pytest.skip("a rehearsal's times are the CPU's, and are not judged")
    # The first timer is the one that `auto` chooses.
    assert found[TIMERS[0]]["slowdown"] < found["torch.profiler"]["slowdown"]


if __name__ == "__main__":
    print(json.dumps(slowdown(sys.argv[1])))
