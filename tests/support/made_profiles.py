"""Small profiles with round figures, for the tests in this folder."""

import io
import json
import os
from pathlib import Path
from unittest import mock

from opprof.profile import Profile

VERSION_1 = Path(__file__).parents[1] / "model/data" / "version-1.json"
VERSION_1_RECORDED = VERSION_1.with_name("version-1-recorded.json")

FRAMES = [
    {"file": "/app/model.py", "line": 9, "function": "step"},
    {"file": "/app/model.py", "line": 10, "function": "step"},
    {"file": "/app/main.py", "line": 40, "function": "main"},
]


def record(name="add", calls=10, total_ns=1000, **fields):
    """A record as the core writes it with no extra runs."""
    self_ns = fields.get("self_ns", total_ns)
    return {
        "name": name,
        "dtypes": ["float64"],
        "layout": "contiguous",
        "device": "cpu",
        "stack": [0],
        "thread": 1,
        "calls": calls,
        "runs": calls,
        "warm_calls": 0,
        "total_ns": total_ns,
        "self_ns": self_ns,
        "program_ns": self_ns,
        "min_ns": total_ns // calls,
        "max_ns": -(-total_ns // calls),
        **fields,
    }


def document(*records, **sections):
    return {"format": "opprof", "version": 1, "frames": FRAMES, "records": list(records), **sections}


def profile_of(*records, **sections):
    return Profile.from_json(json.dumps(document(*records, **sections)))


def printed(profile, *args, width=80, stream=None, **options):
    stream = io.StringIO() if stream is None else stream
    with mock.patch.dict(os.environ, COLUMNS=str(width)):
        profile.report(*args, file=stream, **options)
    stream.seek(0)
    return stream.read()


def column(rows, title):
    return [row[rows[0].index(title)] for row in rows[1:]]
