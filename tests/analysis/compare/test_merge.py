"""Merging keeps every figure true, and knows which processes make a run."""

import json
import statistics
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_runs import MS, calls_by, command, made, printed, rank_of, row, words

import opprof
from opprof import Profile, ProfileFileError, UsageError, merge, profiler
from profiling import op_named, profiled


def timed(times_ns):
    """Below 8 ns each time has a bucket of its own."""
    return row(
        "add",
        len(times_ns),
        sum(times_ns),
        runs=len(times_ns),
        min_ns=min(times_ns),
        max_ns=max(times_ns),
        run_sum_ns=sum(times_ns),
        run_sum_squares=sum(ns * ns for ns in times_ns),
        histogram=[[ns, times_ns.count(ns)] for ns in sorted(set(times_ns))],
    )


@settings(max_examples=40)
@given(st.lists(st.lists(st.integers(1, 7), min_size=2, max_size=9), min_size=1, max_size=5))
def test_the_figures_are_those_of_all_the_calls_together(runs):
    every_ns = sorted(ns for times_ns in runs for ns in times_ns)
    pooled = merge(made(timed(times_ns)) for times_ns in runs)
    (op,) = pooled.ops
    assert (op.calls, op.total_ns, op.min_ns, op.max_ns) == (
        len(every_ns),
        sum(every_ns),
        every_ns[0],
        every_ns[-1],
    )
    assert op.stddev_ns == pytest.approx(statistics.stdev(every_ns), abs=1e-6)
    assert 0 <= op.median_ns - statistics.median_low(every_ns) <= 1
    assert Profile.from_json(pooled.to_json()) == pooled


def test_what_one_profile_does_not_know_stays_unknown():
    (op,) = merge(made({**timed([3, 5]), "bytes_in": 64}), made(row("add", 2, 8))).ops
    assert (op.min_ns, op.max_ns, op.median_ns, op.stddev_ns, op.flops) == (None,) * 5
    assert (op.bytes_in, "bytes_in_per_second" in op.partial) == (64, True)


def test_live_profiles_keep_their_threads_lines_and_coverage():
    x = np.ones(1000)

    def work():
        x + x
        thread = threading.Thread(target=lambda: x * x)
        thread.start()
        thread.join()

    first, second = profiled(work), profiled(lambda: x + x)
    pooled = merge(first, second)
    threads = sorted((*first.threads, *second.threads), key=lambda thread: thread.is_idle)
    assert calls_by(pooled, "run") == {("add", 1): 1, ("multiply", 1): 1, ("add", 2): 1}
    assert [thread.coverage for thread in pooled.threads] == [thread.coverage for thread in threads]
    assert pooled.coverage == sum(t.program_ns or 0 for t in threads) / sum(
        t.covered_ns or 0 for t in threads
    )
    assert {r.source for r in pooled.records} == {r.source for r in (*first.records, *second.records)}
    assert op_named(pooled.group_by("host"), first.meta["host"]).calls == 3


def test_a_label_of_the_programs_own_is_kept():
    threads = [{"id": 1, "labels": {"rank": 7}}]
    records = row("a", thread=1), row("b", labels={"rank": 8, "layer": 1}), row("c")
    pooled = merge(made(*records, threads=threads, meta={"rank": 0}))
    assert {op.name: op.op_names for op in pooled.group_by("rank").ops} == {
        "7": ("a",),
        "8": ("b",),
        "0": ("c",),
    }


def test_merging_in_steps_is_merging_at_once():
    ranks = [rank_of(rank, 3, row("add", rank + 1), started_at=run) for run in (1, 2) for rank in range(3)]
    partial = merge(ranks[:2])
    assert "Missing: rank 2." in words(printed(partial))
    at_once, in_steps = merge(ranks), merge(merge(partial, ranks[2]), merge(ranks[3:]))
    assert calls_by(in_steps, "run", "rank") == calls_by(at_once, "run", "rank")
    assert (
        in_steps.notes
        == at_once.notes
        == ("Merged from 6 processes in 2 runs. Counts and times are sums over them.",)
    )
    assert {run for _, run in calls_by(merge(at_once, at_once), "run")} == {1, 2, 3, 4}


def limits(machine):
    return {"machine": machine, "devices": []}


@pytest.mark.parametrize(
    ("host", "machine", "is_kept"),
    [("a", "m", True), ("b", "m", True), ("a", None, True), ("b", None, False), ("a", "n", False)],
)
def test_limits_are_kept_only_where_they_hold_for_all(host, machine, is_kept):
    first = made(row("add"), meta={"host": "a"}, limits=limits("m"))
    pooled = merge(first, made(row("add"), meta={"host": host}, limits=machine and limits(machine)))
    assert (pooled.contents.limits is not None, pooled.notes[-1].endswith(": limits.")) == (
        is_kept,
        not is_kept,
    )


@pytest.mark.parametrize(("host", "expected"), [("a", 9e9), ("b", None)])
def test_peek_rates_are_one_hosts(host, expected):
    record = row("add", device="cpu", size_class=10, bytes_in=800, bytes_out=400)
    pooled = merge(
        made(
            record,
            meta={"host": name},
            flags={"record_peek": 1},
            peek=[{"device": "cpu", "size_class": 10, "bytes_per_second": rate}],
        )
        for name, rate in (("a", 9e9), (host, 3e9))
    )
    assert pooled.ops[0].peek_bytes_per_second == pytest.approx(expected)
    assert ("Peek" in pooled.rows()[0]) == (expected is not None)


def test_a_section_that_may_point_into_the_records_is_left_out_with_a_note():
    pooled = merge(made(row("add")), made(row("sum"), pointers=[0]))
    assert ("pointers" in json.loads(pooled.to_json()), pooled.notes[-1].endswith(": pointers.")) == (
        False,
        True,
    )


def test_notes_say_whose_they_are_and_where_the_flags_differ():
    parts = [
        made(row("a"), meta={"rank": rank}, flags={"rerun": rank}, notes=["All.", *["Mine."] * rank])
        for rank in (0, 1)
    ]
    assert merge(parts).notes[1:] == (
        "The profiles differ in rerun, so their times are not of one kind.",
        "All.",
        "In rank 1: Mine.",
    )


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-3, 10**40)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["run", "rank", "pid", "name"]), inner)
    ),
    max_leaves=5,
)
KEYS = "rank world_size host pid parent_pid job worker workers processes run taken_at task_ns imported"
METAS = st.dictionaries(st.sampled_from(KEYS.split()), JSON | st.integers(0, 3))


@settings(max_examples=80)
@given(METAS, METAS, st.dictionaries(st.sampled_from(["rank", "run"]), JSON))
def test_any_meta_and_labels_merge_compare_and_print(first, second, labels):
    pooled = merge(
        made(row("a", labels=labels), meta=first), made(row("a"), meta=second), rank_of(0, 1, row("a"))
    )
    assert calls_by(Profile.from_json(pooled.to_json())) == {"a": 30}
    assert sum(rank.calls for rank in pooled.ranks().ranks) == 30
    assert "Straggler" in printed(pooled, by="rank")
    assert sum(opprof.diff(pooled, pooled).total.old.calls_by_run) == 30


@pytest.fixture
def folder(tmp_path):
    for rank in range(3):
        rank_of(rank, 3, row("add", 10**rank), pid=rank + 100).save(tmp_path / f"rank{rank}.json")
    return tmp_path


def test_a_folder_is_merged_whatever_else_lies_in_it(folder):
    (folder / "log.txt").write_text("step 1")
    (folder / "inner").mkdir()
    merge(folder).save(folder / "all.json")
    merge(folder).save(folder / "all.csv")
    profile = opprof.load(folder)
    assert calls_by(profile) == {"add": 111}
    assert profile.notes[-1] == "Left out, as made from other profiles here: all.json."


def test_a_damaged_file_costs_only_its_rank(folder, capsys):
    (folder / "rank1.json").write_text((folder / "rank1.json").read_text()[:60])
    status, output, _ = command(capsys, "report", folder)
    assert (status, "101 calls" in output) == (0, True)
    assert "Missing: rank 1." in output
    assert "rank1.json: it is cut off" in opprof.load(folder).notes[-1]


def test_a_folder_without_profiles_is_refused(tmp_path):
    with pytest.raises(ProfileFileError, match="holds no profile"):
        opprof.load(tmp_path)


def test_the_command_saves_or_prints(folder, tmp_path_factory, capsys):
    saved = tmp_path_factory.mktemp("out") / "two.json"
    status, output, errors = command(capsys, "merge", folder / "rank[02].json", "-o", saved)
    assert (status, output, calls_by(opprof.load(saved))) == (0, "", {"add": 101})
    assert "opprof: Missing: rank 1." in errors
    assert f"{30 * MS / 1e6:.1f} ms in 111 calls" in command(capsys, "merge", saved, folder / "rank1.json")[1]


@pytest.mark.parametrize(
    ("sources", "message"), [((), "no profile"), ((3,), "3 is no profile"), (("a", "./a"), "twice")]
)
def test_bad_sources_are_refused(sources, message):
    with pytest.raises(UsageError, match=message):
        merge(*sources)


def test_a_live_profile_is_tagged_with_its_launchers_rank(monkeypatch):
    monkeypatch.setenv("OMPI_COMM_WORLD_RANK", "2")
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "4")
    with profiler.profile():
        np.ones(3)
    assert (profiler.result().meta["rank"], profiler.result().meta["world_size"]) == (2, 4)
    assert [absence.rank for absence in profiler.result().ranks().missing] == [0, 1, 3]
