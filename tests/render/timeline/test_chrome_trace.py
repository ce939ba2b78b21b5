import json
import threading
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trace_checks import slices_of

import opprof
from made_budgets import MS, read, sampled_document
from opprof import profiler
from opprof.analysis.compare.merge import merged
from opprof.cli import main


def made(records, events, meta=None, **timeline):
    columns = dict(
        zip(("records", "start_ns", "duration_ns"), map(list, zip(*events, strict=True)), strict=True)
    )
    document = {
        "format": "opprof",
        "version": 1,
        "meta": meta or {},
        "records": [{"calls": 1, "total_ns": 1, **record} for record in records],
        "timeline": {"tracks": [columns], **timeline},
    }
    return opprof.Profile.from_json(json.dumps(document))


def test_a_trace_has_the_tables_calls_and_times():
    x = np.ones(1000)
    with profiler.profile(record_timeline=True):
        for _ in range(50):
            np.sum(np.exp(x) + x)
    profile = profiler.result()
    calls, times_ns = Counter(), Counter()
    for piece in slices_of(profile.to_chrome_trace()):
        calls[piece.path[-1]] += 1
        times_ns[piece.path[-1]] += piece.duration_ns
    assert calls == {"sum": 50, "exp": 50, "add": 50}
    assert times_ns == {op.name: op.total_ns for op in profile.ops}


def test_scopes_and_relays_are_around_their_ops_and_threads_have_tracks():
    x = np.ones(10)
    worker = threading.Thread(target=lambda: np.sin(x))
    with profiler.profile(record_timeline=True):
        for _ in range(2):
            with profiler.scope("step"):
                with profiler.op("mine"), profiler.scope("inner"):
                    np.exp(x)
                np.cos(x)
            np.tan(x)
        worker.start()
        worker.join()
    slices = slices_of(profiler.result().to_chrome_trace())
    step = ["step", "step/mine", "step/mine/inner", "step/mine/inner/exp", "step/cos", "tan"]
    assert ["/".join(piece.path) for piece in slices] == [*step, *step, "sin"]
    assert slices[0].thread == "MainThread" != slices[-1].thread
    assert slices[-1].args["line"].startswith(__file__)


def test_extra_runs_make_no_events():
    x = np.ones(10)
    with profiler.profile(warmup=2, rerun=8, record_timeline=True):
        np.exp(x)
    assert [piece.path for piece in slices_of(profiler.result().to_chrome_trace())] == [("exp",)]


def test_the_report_says_how_many_events_were_dropped(capsys):
    x = np.ones(1)
    with profiler.profile(record_timeline=True):
        for _ in range(2**20 + 7):
            np.negative(x)
    profile = profiler.result()
    profile.report()
    assert (profile.contents.timeline.event_count, profile.ops[0].calls) == (2**20, 2**20 + 7)
    assert "so 7 later calls are missing" in " ".join(capsys.readouterr().out.split())


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 40), st.integers(0, 20)), min_size=1, max_size=30)
)
def test_any_events_come_out_nested_and_whole(events):
    records = [{"name": f"op{n}", "scope": scope} for n, scope in enumerate([[], ["a"], ["a", "b"], ["c"]])]
    slices = slices_of(made(records, events).to_chrome_trace())
    ops = [(piece.path[-1], piece.start_ns, piece.duration_ns) for piece in slices if piece.category == "op"]
    assert sorted(ops) == sorted((f"op{n}", start_ns, ns) for n, start_ns, ns in events)


def test_a_selection_keeps_its_own_events():
    profile = made([{"name": "add"}, {"name": "exp"}], [(0, 0, 5), (1, 10, 7), (0, 20, 5)])
    slices = slices_of(profile.where(op="exp").to_chrome_trace())
    assert [(piece.path, piece.start_ns, piece.duration_ns) for piece in slices] == [(("exp",), 10, 7)]


def test_ranks_are_processes_on_one_clock():
    parts = [
        made(
            [{"name": name}], [(0, 10, 5)], {"rank": rank, "world_size": 2}, began_at_unix_ns=10**18 + late_ns
        )
        for rank, name, late_ns in ((0, "add", 0), (1, "exp", 2000))
    ]
    both = opprof.Profile(merged([part.contents for part in parts]))
    slices = slices_of(opprof.Profile.from_json(both.to_json()).to_chrome_trace())
    assert [(piece.process, piece.path, piece.start_ns) for piece in slices] == [
        ("rank 0", ("add",), 10),
        ("rank 1", ("exp",), 2010),
    ]


@pytest.mark.parametrize("name", ["</script><b>x", "=1+1", 'a|"b\\', "\x1b[31m"])
def test_names_stay_text(name):
    trace = made([{"name": name, "scope": [name]}], [(0, 0, 5)]).to_chrome_trace()
    assert slices_of(trace)[-1].path == (name, name)
    assert "\x1b" not in trace


def test_the_outputs_name_turns_the_timeline_on(tmp_path):
    with profiler.profile(output=tmp_path / "run.trace.json"):
        np.ones(3)
    assert slices_of((tmp_path / "run.trace.json").read_text())[0].path == ("ones",)


def test_a_profile_without_a_timeline_says_how_to_get_one(tmp_path, capsys):
    with profiler.profile(output=tmp_path / "run.json"):
        np.ones(3)
    assert main(["report", str(tmp_path / "run.json"), "-o", str(tmp_path / "run.trace.json")]) == 2
    assert "--record-timeline" in capsys.readouterr().err
    assert not (tmp_path / "run.trace.json").exists()


@pytest.mark.parametrize(
    ("event", "message"),
    [((1, 0, 0), r"timeline\.tracks\[0\]\.records point past"), ((0, -1, 0), r"start_ns\[0\] is -1")],
)
def test_a_damaged_timeline_is_refused(event, message):
    with pytest.raises(opprof.ProfileFileError, match=message):
        made([{"name": "add"}], [event])


def test_sampled_spans_have_a_lane_of_their_own():
    track = {"thread": 1, "records": [0], "start_ns": [210 * MS], "duration_ns": [60 * MS]}
    document = sampled_document(timeline={"tracks": [track]})
    # The first reaches a little into the second.
    spans = {"entries": [0, 2], "start_ns": [0, 200 * MS], "duration_ns": [201 * MS, 10 * MS]}
    document["samples"]["spans"] = [{"thread": 1, **spans}]
    slices = slices_of(read(document).to_chrome_trace(), with_sampled=True)
    imported, waited = (found for found in slices if found.category == "sampled")
    assert len({found.process for found in slices}) == 1
    assert imported.thread == "MainThread, outside ops (sampled)"
    assert (imported.path, imported.duration_ns) == (("imports at solve.py:1",), 200 * MS)
    assert waited.args == {
        "kind": "wait",
        "line": "/app/solve.py:13",
        "code": "time.sleep(0.1)",
        "scope": "step/load",
    }
