"""A sampled profile with round figures."""

import json

from opprof import Profile

MS = 1_000_000

FRAMES = [
    {"file": "/app/solve.py", "line": 1, "function": "<module>", "text": "import scipy"},
    {"file": "/app/solve.py", "line": 12, "function": "main", "text": "x = solve(a, b)"},
    {"file": "/app/solve.py", "line": 13, "function": "main", "text": "time.sleep(0.1)"},
    {"file": "/env/scipy/linalg/_basic.py", "line": 90, "package_path": "scipy/linalg/_basic.py"},
    {"file": "/env/threading.py", "line": 300, "package_path": "threading.py"},
]
IMPORT_LINE, SOLVE_LINE, SLEEP_LINE, IN_SCIPY, IN_THREADING = range(5)


def sample(kind, frame, ms, thread=1, **fields):
    return {"thread": thread, "kind": kind, "stack": [frame], "ns": ms * MS, "count": ms // 5, **fields}


def sampled_document(steps=10, op_ms=60, import_ms=200, wait_ms=10, python_ms=10, name="gesv", **sections):
    """An import, then steps of one op, some Python around it and a sleep. A second thread only waits."""
    ops_ns = steps * op_ms * MS
    wall_ms = import_ms + steps * (op_ms + wait_ms + python_ms)
    op = {
        "name": name,
        "library": "scipy",
        "device": "cpu",
        "thread": 1,
        "calls": steps,
        "bytes_in": 8 * steps,
    }
    times = dict.fromkeys(("total_ns", "self_ns", "program_ns"), ops_ns)
    return {
        "format": "opprof",
        "version": 1,
        "meta": {"program": "solve.py", "hooks": ["numpy", "compiled"]},
        "session": {"wall_ns": wall_ms * MS, "thread": 1},
        "threads": [{"id": 1, "name": "MainThread", "wall_ns": wall_ms * MS}, {"id": 2, "name": "pool"}],
        "frames": FRAMES,
        "records": [{**op, **times, "stack": [SOLVE_LINE], "library_frame": IN_SCIPY, "scope": ["step"]}],
        "samples": {
            "rate": 200,
            "threads": [{"thread": 1, "ops_ns": ops_ns}, {"thread": 2, "ops_ns": 0}],
            "entries": [
                sample("import", IMPORT_LINE, import_ms),
                sample("python", SOLVE_LINE, steps * python_ms, library_frame=IN_SCIPY, scope=["step"]),
                sample("wait", SLEEP_LINE, steps * wait_ms, scope=["step", "load"]),
                sample("wait", IN_THREADING, wall_ms, thread=2),
            ],
        },
        "scopes": [
            {"path": ["step", "load"], "thread": 1, "calls": steps, "wall_ns": steps * wait_ms * MS},
            {"path": ["step"], "thread": 1, "calls": steps, "wall_ns": (wall_ms - import_ms) * MS},
        ],
        **sections,
    }


def read(document):
    return Profile.from_json(json.dumps(document))


def sampled(**options):
    return read(sampled_document(**options))


def in_ms(budget):
    """Without the kinds that took no time."""
    return {kind: round(time_ns / MS, 6) for kind, time_ns in budget.items() if time_ns}
