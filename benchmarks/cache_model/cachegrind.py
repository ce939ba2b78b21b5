"""The cache model's miss counts beside cachegrind's, for real NumPy calls and the same geometry.

Cachegrind counts a whole process, so one process makes the arrays and forks a child for each call, and one
that calls nothing. Each child's counts include its parent's up to the fork.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from harness import THREAD_VARIABLES, Row, output_of

L1_BYTES, L1_WAYS, LAST_BYTES, LAST_WAYS, LINE_BYTES = 32 << 10, 8, 1 << 20, 16, 64
GEOMETRY = f"L1={L1_BYTES}/{L1_WAYS},L2={LAST_BYTES}/{LAST_WAYS},L3=0,line={LINE_BYTES}"
TOLERANCE = 0.10

CALLS = {
    "contiguous": "np.add(a, b, out=c)",
    "contiguous, to a new array": "a * 2.0",
    "strided": "np.add(v[::4], w[::4], out=u[: v.size // 4])",
    "strided by lines": "v[::16].copy()",
    "transposed": "np.add(a, b.T, out=c)",
    "transposed, 1024 wide": "p + p.T",
    "transposed copy": "np.copyto(c, a.T)",
    "stencil": "a[1:-1, 2:] + a[1:-1, :-2]",
    "broadcast": "a - a[0]",
    "cast": "a * f",
    "sum": "a.sum()",
    "sum of columns": "a.sum(axis=0)",
    "sum of rows": "a.sum(axis=1)",
    "cumsum of columns": "np.cumsum(a, axis=0, out=c)",
    "gathered": "v[i]",
    "gathered by take": "v.take(i)",
    "gathered rows": "a[rows]",
    "gathered columns": "a[:, rows]",
    "masked": "a[mask]",
    "scattered": "u[i] = w",
    "concatenated": "np.concatenate([a, b], axis=1)",
}

_ARRAYS = """
import json, os, sys
import numpy as np
a, b, c = (np.ones((1000, 1000)) for _ in range(3))
v, w, u = a.ravel(), b.ravel(), c.ravel()
p, f = np.ones((1024, 1024)), np.ones((1000, 1000), np.float32)
# The generators are slow to import under valgrind. These are as scattered.
i = np.arange(v.size) ** 3 % 1_000_003 % v.size
rows, mask = i[500:1500] % 1000, (i % 2 == 0).reshape(a.shape)
calls = [compile(call, "call", "exec") for call in sys.argv[1:]]
"""

_COUNTED = """
evicts = np.ones(1 << 19)
children = []
for call in [compile("", "call", "exec"), *calls]:
    if (child := os.fork()) == 0:
        evicts.sum()
        exec(call)
        os._exit(0)
    os.waitpid(child, 0)
    children.append(child)
print(json.dumps(children), flush=True)
os._exit(0)
"""

_MODELLED = """
from opprof import profiler
counts = []
for call in calls:
    with profiler.profile(record_cache=1, cache_geometry=os.environ["GEOMETRY"]):
        exec(call)
    records = profiler.result().records
    counts.append([sum(record.counters[f"cache_l{n}_misses"] for record in records) for n in (1, 2)])
print(json.dumps(counts))
"""


def _printed_by(launcher: list[str], program: str, calls: list[str]) -> list:
    environment = {**os.environ, **dict.fromkeys(THREAD_VARIABLES, "1"), "GEOMETRY": GEOMETRY}
    command = [*launcher, sys.executable, "-c", _ARRAYS + program, *calls]
    return json.loads(output_of(command, environment))


def _misses_in(path: Path) -> list[int]:
    lines = dict(
        line.split(":", 1)
        for line in path.read_text().splitlines()
        if line.startswith(("events:", "summary:"))
    )
    counts = dict(zip(lines["events"].split(), map(int, lines["summary"].split()), strict=True))
    return [counts["D1mr"] + counts["D1mw"], counts["DLmr"] + counts["DLmw"]]


def counted_misses(calls: list[str]) -> list[list[int]]:
    """Cachegrind's D1 and LL misses for each call."""
    with tempfile.TemporaryDirectory() as folder:
        launcher = [
            "valgrind",
            "--tool=cachegrind",
            "--cache-sim=yes",
            f"--I1={L1_BYTES},{L1_WAYS},{LINE_BYTES}",
            f"--D1={L1_BYTES},{L1_WAYS},{LINE_BYTES}",
            f"--LL={LAST_BYTES},{LAST_WAYS},{LINE_BYTES}",
            f"--cachegrind-out-file={folder}/%p",
        ]
        idle, *busy = (
            _misses_in(Path(folder, str(child))) for child in _printed_by(launcher, _COUNTED, calls)
        )
    return [[misses[0] - idle[0], misses[1] - idle[1]] for misses in busy]


def miss_ratios() -> dict[str, tuple[float, float]]:
    """For each of `CALLS`, the modelled misses over cachegrind's: in the first cache, and in the last."""
    calls = list(CALLS.values())
    pairs = zip(CALLS, _printed_by([], _MODELLED, calls), counted_misses(calls), strict=True)
    return {name: (ours[0] / theirs[0], ours[1] / theirs[1]) for name, ours, theirs in pairs}


def measure(effort: float) -> list[Row]:
    if shutil.which("valgrind") is None:
        return [Row("modelled misses over cachegrind's", "not measured: valgrind is not installed")]
    return [
        Row(
            f"misses over cachegrind's, {name}",
            f"D1 {ratios[0]:.3f}×, LL {ratios[1]:.3f}×",
            target="within 10 %",
            verdict="met" if all(abs(ratio - 1) <= TOLERANCE for ratio in ratios) else "missed",
        )
        for name, ratios in miss_ratios().items()
    ]
