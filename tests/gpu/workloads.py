"""Work whose kernel time is compared. As a program, it times the named ones without opprof."""

import functools
import json
import math
import os
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

IS_SIMULATED = "OPPROF_SIMULATED_GPU" in os.environ

# A statement on two square float32 arrays, and their side. On an H100 they should span 2 µs to 3 ms.
STATEMENTS = {
    "cupy add 512": ("a + b", 512),
    "cupy add 1024": ("a + b", 1024),
    "cupy add 8192": ("a + b", 8192),
    "cupy sum": ("a.sum()", 4096),
    "cupy matmul": ("a @ b", 2048),
    "torch add 512": ("a + b", 512),
    "torch add 1024": ("a + b", 1024),
    "torch add 2048": ("a + b", 2048),
    "torch add 8192": ("a + b", 8192),
    "torch softmax": ("a.softmax(1)", 1024),
    "torch clone": ("a.clone()", 4096),
    "torch matmul 256": ("a @ b", 256),
    "torch matmul 4096": ("a @ b", 4096),
}


class Workload(NamedTuple):
    run: Callable[[], object]
    wait: Callable[[], object]

    def repeat(self, calls):
        for _ in range(calls):
            self.run()
        self.wait()

    def warm_up(self):
        """An idle GPU lowers its clock."""
        self.repeat(3)
        until = time.monotonic() + (0 if IS_SIMULATED else 0.03)
        while time.monotonic() < until:
            self.repeat(5)


def _statement(name):
    statement, side = STATEMENTS[name]
    side = 64 if IS_SIMULATED else side
    if name.startswith("cupy"):
        import cupy

        a, b = cupy.ones((2, side, side), "f4")
        wait = cupy.cuda.Device().synchronize
    else:
        import torch

        a, b = torch.ones(2, side, side, device="cuda")
        wait = torch.cuda.synchronize
    return Workload(eval(f"lambda: {statement}", {"a": a, "b": b}), wait)


def _cupy_graph():
    import cupy

    a = cupy.ones(4096 if IS_SIMULATED else 1 << 26, "f4")
    stream = cupy.cuda.Stream()
    with stream:
        a *= 1
        stream.begin_capture()
        for _ in range(4):
            a *= 1
        graph = stream.end_capture()
    return Workload(lambda: (a, graph.launch(stream)), stream.synchronize)


def _torch_graph():
    import torch

    a, graph = torch.ones(1 << 26, device="cuda"), torch.cuda.CUDAGraph()
    a.mul_(1)
    with torch.cuda.graph(graph):
        for _ in range(4):
            a.mul_(1)
    return Workload(lambda: (a, graph.replay()), torch.cuda.synchronize)


def _triton():
    """A kernel that no op launches, behind an op."""
    import torch
    from triton_kernels import double

    a = torch.ones(1 << 26, device="cuda")
    return Workload(lambda: double(a + 1), torch.cuda.synchronize)


def _compiled():
    import torch

    a = torch.ones(4096, 4096, device="cuda")
    function = torch.compile(lambda x: (x.sin() @ x).relu().sum(0))
    return Workload(lambda: function(a), torch.cuda.synchronize)


_OTHERS = {"cupy graph": _cupy_graph, "torch graph": _torch_graph, "triton": _triton, "compiled": _compiled}


@functools.cache
def workload(name):
    if IS_SIMULATED:
        _simulator().behave_like_h100()
        _simulator().set_kernel_ns(3_000, "add")
    return _statement(name) if name in STATEMENTS else _OTHERS[name]()


def _simulator():
    from gpu_simulator.control import SimulatedGpu

    return SimulatedGpu()


def _durations_ns(work, calls):
    """Each kernel's and copy's name and time, by torch.profiler, which sees CuPy's too, or the simulator."""
    if IS_SIMULATED:
        _simulator().clear()
        work.repeat(calls)
        return [(call.name, call.duration_ns) for call in _simulator().work()]
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as trace:
        work.repeat(calls)
    on_device = (e for e in trace.events() if e.device_type == torch.autograd.DeviceType.CUDA)
    return [(e.name, 1000 * e.time_range.elapsed_us()) for e in on_device if not e.is_user_annotation]


def _call_ns(durations_ns, calls):
    """torch.profiler may lose a session's first few kernels, so the sum is not simply divided."""
    by_name = defaultdict(list)
    for name, duration_ns in durations_ns:
        by_name[name].append(duration_ns)
    return round(sum(statistics.mean(each) * math.ceil(len(each) / calls) for each in by_name.values()))


def _reference(name, calls=20):
    rounds = []
    for _ in range(1 if IS_SIMULATED else 3):
        workload(name).warm_up()
        rounds.append(_durations_ns(workload(name), calls))
    times_ns = [_call_ns(durations, calls) for durations in rounds]
    return {
        "ns": statistics.median(times_ns),
        "rounds_ns": times_ns,
        "kernels": max(map(len, rounds)) / calls,
    }


if __name__ == "__main__":
    print(json.dumps({name: _reference(name) for name in sys.argv[1:]}))
