"""A large file's records, which msgspec parses, end just as a small file's do."""

import gc
import json
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

from opprof import Profile, merge
from opprof.errors import ProfileFileError
from opprof.model.file import reader
from opprof.model.record import Record
from profiling import profiled

ODD = [None, True, -1, 0, 1, 3.0, 0.0, 1e-12, 2**64 + 1, 10**30, 10**31, 10**61, 1e30, float("nan"), "\ud800"]
VALUES = [*ODD, "x", [], {}, *([v] for v in ODD), *({"a": v} for v in ODD), *([[v, 1]] for v in ODD)]
VALUES += [{"a": [{"b": []}]}, [[1, 2, 3]], ["x"]]


def outcome(text, structs_from_bytes):
    with mock.patch.object(reader, "STRUCTS_FROM_BYTES", structs_from_bytes):
        try:
            contents = reader.read_contents(text, "a.json")
        except ProfileFileError as error:
            return str(error)
    return repr(contents), [list(map(type, record)) for record in contents.records]


@pytest.mark.parametrize("key", [*Record._fields, "unknown"])
def test_any_value_in_a_record_ends_the_same_way(key):
    for value in VALUES:
        record = {"name": "add", "calls": 1, "total_ns": 5, key: value}
        text = json.dumps({"format": "opprof", "version": 1, "frames": [{"file": "a"}], "records": [record]})
        assert outcome(text, 0) == outcome(text, 1 << 30), value


@pytest.mark.parametrize(
    "key", ["format", "version", "meta", "frames", "records", "limits", "gpu_time", "unknown"]
)
def test_any_value_for_a_section_ends_the_same_way(key):
    for value in VALUES:
        text = json.dumps({"format": "opprof", "version": 1, "records": [], key: value})
        assert outcome(text, 0) == outcome(text, 1 << 30), value


def test_a_large_files_records_give_the_garbage_collector_no_work():
    records = [{"name": f"op{at}", "calls": 1, "total_ns": 5, "histogram": [[5, 1]]} for at in range(1000)]
    profile = Profile.from_json(json.dumps({"format": "opprof", "version": 1, "records": records}))
    pooled = merge([profile, profile])
    assert len(pooled.records) == 2000
    for record in (*profile.records, *pooled.records):
        assert not gc.is_tracked(record)
        assert not gc.is_tracked(record.histogram)


def test_a_recorded_profile_is_parsed_by_msgspec():
    text = profiled(lambda: (np.ones((9, 9)) @ np.ones(9)).sum()).to_json()
    checked = outcome(text, 1 << 30)
    with mock.patch.object(reader, "parse_json", side_effect=AssertionError):
        assert outcome(text.encode(), 0) == checked


def test_importing_opprof_does_not_import_the_decoder():
    program = "import sys, opprof; opprof.load, opprof.profiler; sys.exit('msgspec' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
