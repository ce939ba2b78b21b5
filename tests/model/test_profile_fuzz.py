"""Any input ends in a clear error, or in a profile on which every view works."""

import contextlib
import copy
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from made_budgets import sampled, sampled_document
from made_profiles import VERSION_1, document, printed
from opprof import diff, merge, subtract
from opprof.analysis.table.grouping import GROUP_KEYS
from opprof.analysis.table.ops import _alone, _sum
from opprof.errors import ProfileFileError, UsageError
from opprof.model.file.reader import STRUCTS_FROM_BYTES
from opprof.profile import Profile

seeded = settings(
    max_examples=100, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

texts = st.text(st.characters(), max_size=6) | st.sampled_from(
    ["cpu", "a/b:1", "\ud800", "漢" * 90, "x y " * 40]
)
numbers = st.sampled_from([0, 1, 2, 1e-300, 1e-9, 0.5, 10**30, 1e29]) | st.integers(0, 10**7)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)
FIGURES = "runs warm_calls self_ns program_ns first_ns first_at_ns min_ns max_ns run_sum_ns run_sum_squares"
records = st.fixed_dictionaries(
    {"name": st.just("add") | texts, "calls": numbers, "total_ns": numbers},
    optional={
        **dict.fromkeys([*FIGURES.split(), "bytes_in", "bytes_out", "flops"], numbers),
        **dict.fromkeys(["category", "layout", "device", "once"], texts),
        **dict.fromkeys(["dtypes", "scope"], st.lists(texts, max_size=2)),
        **dict.fromkeys(["stack", "shape"], st.lists(st.integers(0, 2), max_size=4)),
        **dict.fromkeys(["thread", "size_class"], st.integers(0, 1)),
        "shape_kind": st.just("mnk"),
        "relay": st.booleans(),
        "histogram": st.lists(st.lists(st.integers(0, 10**30), min_size=2, max_size=2), max_size=3),
        "counters": st.dictionaries(st.sampled_from(["gil_ns", "failed_calls"]), numbers),
    },
)


def check_every_view(profile, width=80):
    assert Profile.from_json(profile.to_json()) == profile
    has_shapes = any(record.shape is not None for record in profile.records)
    for shown in [profile, *(profile.group_by(key) for key in GROUP_KEYS if key != "shape" or has_shapes)]:
        for text in (printed(shown, width=width), shown.to_markdown(), shown.to_csv()):
            assert text.encode().decode().replace("\n", "").isprintable()
        for row in shown.rows("FileName")[1:]:
            assert all(0 <= float(cell) < float("inf") for cell in row[2:] if cell)
        for op in shown.ops:
            for times_ns in ([op.min_ns, op.avg_ns, op.max_ns], [0, op.stddev_ns], [op.median_ns, op.p99_ns]):
                known = [time_ns for time_ns in times_ns if time_ns is not None]
                assert op.avg_ns is None or known == sorted(known)


@seeded
@given(st.lists(records, max_size=4), numbers, numbers, st.integers(1, 200))
def test_any_valid_figures_can_be_shown(entries, wall_ns, rate, width):
    peek = [{"device": "cpu", "size_class": 0, "bytes_per_second": rate}]
    valid = document(*entries, threads=[{"id": 1, "wall_ns": wall_ns}], peek=peek)
    check_every_view(Profile.from_json(json.dumps(valid)), width)


@seeded
@given(st.lists(records, min_size=1, max_size=4))
def test_a_large_file_reads_as_a_small_one_does(entries):
    text = json.dumps(document(*entries))
    assert Profile.from_json(text + " " * STRUCTS_FROM_BYTES) == Profile.from_json(text)


@seeded
@given(records, numbers)
def test_an_op_of_one_record_agrees_with_a_sum_of_records(entry, rate):
    peek = {("cpu", 0): rate}
    (record,) = Profile.from_json(json.dumps(document({**entry, "device": "cpu"}))).records
    assert tuple(_alone(record, peek, None)) == tuple(_sum(record.name, (record,), False, peek, None))


@seeded
@given(texts, texts, texts, st.integers(60, 200), st.sampled_from([None, "line", "scope", "thread"]))
def test_any_text_fits_the_width(name, file, scope, width, by):
    entry = {"name": name, "calls": 1, "total_ns": 1, "stack": [0, 0], "scope": [scope], "dtypes": [scope]}
    sections = {"frames": [{"file": file, "line": 123456, "function": name}], "notes": [name]}
    profile = Profile.from_json(json.dumps(document(entry, **sections)))
    text = printed(profile, width=width, by=by)
    assert max(map(cell_len, text.splitlines())) <= width
    rows = text.partition("\u2500\n")[2].partition("\u2500")[0]
    assert ":123456" in rows or by in ("scope", "thread")


def places(node):
    for key in range(len(node)) if isinstance(node, list) else node:
        yield node, key
        if isinstance(node[key], list | dict):
            yield from places(node[key])


@settings(seeded, max_examples=300)
@given(st.data(), anything)
def test_any_value_anywhere_is_read_or_refused(data, value):
    saved = json.loads(VERSION_1.read_text())
    saved.update(records=saved["records"][1:3], frames=saved["frames"][:5], group_by=None)
    spots = list(places(saved))
    node, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    node[key] = value
    try:
        profile = Profile.from_json(json.dumps(saved))
    except ProfileFileError as error:
        assert str(error).startswith("the profile") and str(error).isprintable()
    else:
        check_every_view(profile)


@settings(seeded, max_examples=100)
@given(st.data(), numbers | anything)
def test_any_value_in_a_sampled_profile_is_refused_or_can_be_shown_merged_and_compared(data, value):
    saved = copy.deepcopy(sampled_document())
    spots = list(places(saved))
    node, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    node[key] = value
    try:
        profile, other = Profile.from_json(json.dumps(saved)), sampled(steps=3)
    except ProfileFileError:
        return
    for by in ("op", "line"):
        assert printed(diff([profile, other], [other, profile], by=by))
    results = [profile, merge(profile, other)]
    with contextlib.suppress(UsageError):
        results.append(profile.where(scope="step"))
        results.append(subtract(profile, other))
    for shown in results:
        assert printed(shown) and json.loads(shown.to_json())
        assert shown.budget is None or sum(shown.budget.values()) == pytest.approx(shown.wall_ns)


@seeded
@given(st.sampled_from([b"", b"{", b'{"format":', b"\xff\xfe{\x00"]), st.binary(max_size=40))
def test_any_bytes_are_refused(start, rest):
    with pytest.raises(ProfileFileError):
        Profile.from_json(start + rest)


def test_an_op_whose_only_line_has_no_calls_can_be_shown():
    entries = [
        {"name": "add", "calls": 1, "total_ns": 9},
        {"name": "add", "calls": 0, "total_ns": 0, "stack": [0, 1]},
    ]
    check_every_view(Profile.from_json(json.dumps(document(*entries))))
