"""A version-1 file as the core wrote it. The figures follow from data/recorded_program.py."""

import io
import json

from made_profiles import VERSION_1_RECORDED
from opprof.analysis.table.grouping import GROUP_KEYS
from opprof.profile import load


def test_it_opens_with_the_programs_figures():
    profile = load(VERSION_1_RECORDED)
    ops = {op.name: op for op in profile.ops}
    assert {name: (op.calls, op.runs) for name, op in ops.items()} == {
        "step": (3, 3),
        "matmul": (3, 9),
        "tanh": (3, 9),
        "random.random": (1, 1),
        "add": (5, 15),
    }
    matmul, step = ops["matmul"], ops["step"]
    assert (matmul.flops, matmul.bytes_in) == (3 * 2 * 32 * 16 * 64, 3 * 8 * (32 * 64 + 64 * 16))
    assert (str(matmul.shapes[0]), matmul.records[0].scope) == ("m=32 n=16 k=64", ("train", "forward"))
    assert [frame.source for frame in matmul.stacks[0].frames] == [
        "/app/recorded_program.py:20",
        "/app/recorded_program.py:26",
    ]
    assert matmul.peek_bytes_per_second > 0
    assert step.relay
    assert step.total_ns == step.self_ns + matmul.total_ns + ops["tanh"].total_ns
    assert ops["random.random"].once == ("random",)
    assert sorted(op.calls for op in profile.group_by("thread").ops) == [5, 10]


def test_every_key_is_understood_and_survives_a_save():
    profile = load(VERSION_1_RECORDED)
    contents = profile.contents
    parts = (
        contents,
        contents.session,
        *contents.threads,
        *contents.frames,
        *contents.peek,
        *profile.records,
    )
    assert [part.extra for part in parts if part.extra] == []
    saved = json.loads(profile.to_json())
    # The file is older than this key. Its first record is the program's own op.
    assert [entry.pop("library", None) for entry in saved["records"]][:2] == [None, "numpy"]
    assert said_in(saved) == said_in(json.loads(VERSION_1_RECORDED.read_text()))


def said_in(value):
    """Without the keys that a writer may leave out."""
    if isinstance(value, list):
        return [said_in(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: said_in(item) for key, item in value.items() if item not in (None, [], {}) and item is not False
    }


def test_every_grouping_holds_all_the_calls():
    profile = load(VERSION_1_RECORDED)
    for key in GROUP_KEYS:
        header, *rows = profile.report(by=key, file=io.StringIO())
        assert sum(int(row[header.index("Count")]) for row in rows) == 15, key
