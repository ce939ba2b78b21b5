"""The wall time by kind, line and scope, and what a merge, a selection or a subtraction leaves of it."""

import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from made_budgets import MS, SLEEP_LINE, in_ms, read, sample, sampled, sampled_document
from made_profiles import VERSION_1_RECORDED, profile_of, record
from opprof import Profile, ProfileFileError, load, merge, subtract
from opprof.model.budget import KINDS

BUDGET = {"ops": 600, "python": 100, "import": 200, "wait": 100}


def rank(number, **options):
    return sampled(meta={"rank": number, "world_size": 2, "hooks": ["numpy"]}, **options)


def test_the_budget_has_every_kind_and_each_thread_has_its_own():
    profile = sampled()
    assert (profile.wall_ns, in_ms(profile.budget), tuple(profile.budget)) == (1000 * MS, BUDGET, KINDS)
    main, pool = profile.threads
    assert (main.is_main, main.budget, main.samples) == (True, profile.budget, 80)
    assert (pool.is_main, pool.wall_ns, in_ms(pool.budget)) == (False, 1000 * MS, {"wait": 1000})


@pytest.mark.parametrize("pool", [{"id": 2}, {"id": 2, "wall_ns": 1000 * MS}])
def test_samples_are_no_ops_and_an_idle_thread_lowers_no_coverage(pool):
    profile = sampled(threads=[{"id": 1, "wall_ns": 1000 * MS}, pool])
    assert ([op.name for op in profile.ops], profile.total_ns, profile.coverage) == (["gesv"], 600 * MS, 0.6)


def test_an_idle_thread_comes_last_with_no_coverage_and_renames_no_other():
    threads = [{"id": 2, "name": "worker"}, {"id": 1, "name": "worker", "wall_ns": 1000 * MS}]
    profile = sampled(threads=threads)
    assert [(it.name, it.coverage) for it in profile.threads] == [("worker", 0.6), ("worker 2", 0)]
    assert profile.where(thread="worker").records == profile.records


def test_extra_runs_are_no_wall_time_but_an_import_that_opprof_made_early_is():
    main = {"id": 1, "wall_ns": 1500 * MS, "extra_ns": 700 * MS, "import_ns": 200 * MS}
    profile = sampled(session={"wall_ns": 1500 * MS, "thread": 1}, threads=[main, {"id": 2}])
    assert (profile.wall_ns, in_ms(profile.budget), profile.coverage) == (1000 * MS, BUDGET, 0.75)


@pytest.mark.parametrize(("gap_ms", "kind"), [(1, "profiler"), (500, "unsampled")])
def test_time_that_the_sampler_missed_is_not_shared_out(gap_ms, kind):
    profile = sampled(session={"wall_ns": (1000 + gap_ms) * MS, "thread": 1})
    assert in_ms(profile.budget) == {**BUDGET, kind: gap_ms}
    assert {line.is_partial for line in profile.lines} == {kind == "unsampled"}


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    *[st.integers(0, 10**12)] * 2, st.lists(st.tuples(st.sampled_from([*KINDS, "new"]), st.integers(0, 999)))
)
def test_any_budget_sums_to_its_wall_time_and_keeps_the_measured_ops(wall_ns, ops_ns, entries):
    entries = [sample(kind, 0, ms, scope=["step"]) for kind, ms in entries]
    samples = {"threads": [{"thread": 1, "ops_ns": ops_ns}], "entries": entries}
    profile = sampled(session={"wall_ns": wall_ns, "thread": 1}, samples=samples)
    for part in (profile, *profile.threads[:1], *profile.scopes):
        assert sum(part.budget.values()) == pytest.approx(part.wall_ns)
        assert min(part.budget.values()) >= 0
    if all(entry["kind"] != "ops" for entry in entries):
        assert profile.budget["ops"] == min(ops_ns, wall_ns)


def test_lines_hold_their_ops_and_all_else():
    solve, imports, sleep = sampled().lines
    assert (solve.source, solve.text, solve.time_ns) == ("/app/solve.py:12", "x = solve(a, b)", 700 * MS)
    assert (in_ms(solve.budget), solve.samples) == ({"ops": 600, "python": 100}, 20)
    assert ([op.name for op in solve.ops], solve.library_source) == (["gesv"], "scipy/linalg/_basic.py:90")
    assert (in_ms(imports.budget), in_ms(sleep.budget), sleep.ops) == ({"import": 200}, {"wait": 100}, ())
    assert pickle.loads(pickle.dumps(solve)).ops == solve.ops


def test_another_threads_wait_counts_on_a_line_of_the_users():
    document = sampled_document()
    document["samples"]["entries"].append(sample("wait", SLEEP_LINE, 900, thread=2))
    assert read(document).lines[0].time_ns == 1000 * MS


def test_a_device_op_costs_its_line_the_hosts_time():
    launch = record(device="cuda:0", total_ns=9000, counters={"host_ns": 30, "compile_ns": 500})
    (line,) = profile_of(launch).lines
    assert (line.time_ns, line.ops[0].total_ns) == (530, 9000)


def test_compiling_a_host_op_is_sampled_and_not_counted_twice():
    document = sampled_document()
    document["records"][0]["counters"] = {"compile_ns": 100 * MS}
    assert sum(line.time_ns for line in read(document).lines) == 1000 * MS


def test_a_scope_keeps_its_time_without_any_op():
    step, loading = sampled().scopes
    assert (step.path, step.calls, step.wall_ns, step.ops_ns) == (("step",), 10, 800 * MS, 600 * MS)
    assert in_ms(step.budget) == {"ops": 600, "python": 100, "wait": 100}
    assert (loading.name, loading.ops_ns, in_ms(loading.budget)) == ("step/load", 0, {"wait": 100})


@pytest.mark.parametrize(
    ("count", "expected"), [(9, {"python": 1000}), (1, {"python": 100, "unsampled": 900})]
)
def test_few_samples_do_not_stand_for_a_scope_that_was_mostly_suspended(count, expected):
    entries = [sample("python", 0, 100 * count, scope=["task"]) | {"count": 10 * count}]
    scopes = [{"path": ["task"], "thread": 1, "calls": 1, "wall_ns": 1000 * MS}]
    (task,) = sampled(samples={"entries": entries}, scopes=scopes).scopes
    assert in_ms(task.budget) == expected


def test_an_older_file_names_no_kind_that_it_does_not_know():
    profile = load(VERSION_1_RECORDED)
    wall_ns = 1313118 - 126628
    ops_ns = sum(record.program_ns for record in profile.records if record.thread == 1)
    assert (profile.wall_ns, profile.budget) == (wall_ns, {"ops": ops_ns, "unsampled": wall_ns - ops_ns})
    assert {(line.is_partial, *line.budget) for line in profile.lines} == {(True, "ops")}
    assert {(scope.calls, scope.wall_ns, scope.budget) for scope in profile.scopes} == {(None, None, None)}


def test_a_file_with_no_wall_time_has_no_budget():
    profile = profile_of(record())
    assert (profile.wall_ns, profile.budget) == (None, None)


def test_a_merge_sums_the_ranks_and_a_rank_can_be_taken_out_again():
    both = merge(rank(0), rank(1, wait_ms=50))
    for pooled in (
        both,
        merge(merge(rank(0)), merge(rank(1, wait_ms=50))),
        Profile.from_json(both.to_json()),
    ):
        assert pooled.wall_ns == 2400 * MS
        assert in_ms(pooled.budget) == {"ops": 1200, "python": 200, "import": 400, "wait": 600}
        assert [line.time_ns / MS for line in pooled.lines] == [1400, 600, 400]
        assert [(scope.calls, scope.wall_ns / MS) for scope in pooled.scopes] == [(20, 2000), (20, 600)]
        for first in (pooled.where(rank=0), merge(pooled.where(rank=0))):
            assert (first.wall_ns, in_ms(first.budget), first.coverage) == (1000 * MS, BUDGET, 0.6)
            assert (first.scopes, first.meta["selection"]) == (sampled().scopes, {"rank": "0"})


def test_a_merge_with_an_unsampled_run_says_how_much_is_unknown():
    pooled = merge(sampled(), sampled(samples=None, scopes=None))
    assert in_ms(pooled.budget) == {**BUDGET, "ops": 1200, "unsampled": 400}
    assert (pooled.lines[0].is_partial, pooled.scopes[0].wall_ns) == (True, None)


def test_spans_follow_their_entries_onto_one_clock():
    def with_span(began_ns):
        document = sampled_document(timeline={"began_at_unix_ns": began_ns, "tracks": []})
        spans = {"thread": 1, "entries": [0, 2], "start_ns": [0, 7], "duration_ns": [7, 5]}
        document["samples"]["spans"] = [spans]
        return read(document)

    samples = merge(with_span(100), with_span(130)).where(line="/app/solve.py:13").contents.samples
    assert [
        (
            samples.entries[entry].kind,
            samples.entries[entry].thread == track.thread,
            track.offset_ns + start_ns,
        )
        for track in samples.spans
        for entry, start_ns, _ in track.spans()
    ] == [("wait", True, 7), ("wait", True, 37)]


def test_a_selection_keeps_only_the_samples_that_are_its_own():
    in_scope, of_op = sampled().where(scope="step/load"), sampled().where(op="gesv")
    assert [(line.time_ns, line.is_partial) for line in in_scope.lines] == [(100 * MS, False)]
    assert [(line.time_ns, line.is_partial) for line in of_op.lines] == [(600 * MS, True)]
    for part in (in_scope, of_op, merge(in_scope), merge(of_op, sampled()), sampled().where(thread="pool")):
        assert (part.wall_ns, part.budget) == (None, None)


def test_a_steady_step_has_its_own_budget_without_the_imports():
    step = subtract(sampled(steps=30, import_ms=260), sampled(steps=10), steps=20)
    for step in (step, Profile.from_json(step.to_json())):  # noqa: B020
        assert (step.wall_ns, in_ms(step.budget)) == (80 * MS, {"ops": 60, "python": 10, "wait": 10})
        assert [(line.time_ns / MS, line.is_partial) for line in step.lines] == [(70, False), (10, False)]
        assert [(scope.calls, scope.wall_ns / MS) for scope in step.scopes] == [(1, 80), (1, 10)]
        assert step.coverage is None


def test_samples_that_only_moved_between_lines_add_nothing_to_a_step():
    long, short = sampled_document(steps=11), sampled_document(steps=10)
    long["samples"]["entries"][1:2] = [sample("python", SLEEP_LINE, 110)]
    assert in_ms(subtract(read(long), read(short)).budget)["python"] == 10


def test_a_step_from_an_unsampled_run_has_no_budget():
    step = subtract(sampled(steps=30), sampled(samples=None))
    assert (step.budget, step.lines[0].is_partial) == (None, True)
    assert "The time outside ops is unknown" in step.notes[1]


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ({"entries": [sample("wait", 9, 5)]}, r"entries\[0\].stack\[0\] is 9, not an index"),
        ({"entries": [sample("wait", 0, -5)]}, r"entries\[0\].ns is -5000000"),
        ({"entries": [sample("wait", 0, 5, thread=7)]}, r"entries\[0\].thread is 7, not a thread's id"),
        ({"spans": [{"thread": 1, "entries": [0], "start_ns": [0], "duration_ns": [1]}]}, "point past"),
        ({"spans": [{"thread": 1, "entries": [], "start_ns": [0], "duration_ns": []}]}, "different lengths"),
    ],
)
def test_damaged_samples_are_refused_at_load(samples, cause):
    with pytest.raises(ProfileFileError, match=f"samples.*{cause}"):
        sampled(samples=samples)
