"""What the profiler's tests on the simulated GPU share."""

import gc
import re

import numpy as np

from profiling import profiled, run_python

KERNEL_NS = 100_000
DEVICE_NAMES = {"cuda": "cuda", "rocm": "hip"}
WAITS = ("event_sync", "stream_sync", "device_sync")

SCALE_SOURCE = (
    'extern "C" __global__ void scale(float by, const double* x, int n, double* y) { *y = by * *x; }'
)

_STEPS = {"event_record": "|", "stream_sync": "wait", "event_sync": "wait", "device_sync": "wait-all"}


def operands(cp):
    """The names that a statement may use. An element of any but `f` and `mask` is 8 bytes."""
    host = np.arange(4096.0).reshape(64, 64)
    return {
        "cp": cp,
        "np": np,
        "host": host,
        **{name: cp.asarray(host) for name in ("a", "b", "out")},
        "f": cp.asarray(host.astype("f4")),
        "v": cp.asarray(host[0]),
        "i": cp.asarray(np.arange(16)),
        "mask": cp.asarray(host < 5),
    }


def warm_profile(gpu, function, **flags):
    """The profile of a second call, which has nothing left to compile or set up. The log holds it alone."""
    function()
    gpu.finish()
    gpu.clear()
    return profiled(function, **flags)


def statement_in(names, statement):
    code = compile(statement, "<statement>", "exec")
    return lambda: exec(code, names)


def device_ops(profile):
    return [op for op in profile.ops if op.device != "cpu"]


def sequence(gpu):
    """The work, events and waits in the log, as in "| launch | wait"."""
    busy = gpu.work()
    steps = (call.kind if call in busy else _STEPS.get(call.kind) for call in gpu.log())
    return " ".join(filter(None, steps))


def failed_calls(gpu):
    """Asking about an event that has not been reached is no failure."""
    return [call for call in gpu.log() if call.status not in (0, 600)]


def leave_room(cp, gpu, room_bytes):
    """Short of memory, CuPy collects garbage and empties its pool, so that must not make more room."""
    gc.collect()
    cp.get_default_memory_pool().free_all_blocks()
    gpu.set_memory_limit(gpu.used_bytes() + room_bytes)


def doctors_findings(**variables):
    """Without PyTorch, whose trial would compile its adapter."""
    program = (
        "import sys; sys.modules['torch'] = None; import opprof.cli; sys.exit(opprof.cli.main(['doctor']))"
    )
    done = run_python("-c", program, env={"COLUMNS": "400", **variables})
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    assert re.search(r"NumPy .*\n +Its ops are profiled, on cpu\.", done.stdout)
    assert "PyTorch  Not installed" in done.stdout
    return done.stdout
