"""A comparison leads with the wall time, gates on it, and sets imports aside."""

import json

import pytest
from made_runs import made, printed, row, words

from made_budgets import MS, sampled
from opprof import Profile, diff, merge


def runs(op_ms=60, **options):
    return [sampled(op_ms=op_ms + noise_ms, **options) for noise_ms in (-1, 0, 1)]


def failed(old, new):
    return {found.row.name for found in diff(old, new, fail_over="10%", gates="time").regressions}


def test_time_that_left_the_ops_is_no_gain():
    old, new = runs(), runs(op_ms=30, python_ms=140)
    found = diff(old, new)
    assert (found.total.verdict, found.wall.verdict, failed(old, new)) == ("faster", "slower", {"wall time"})
    assert (found.wall.old.mean_ns, found.wall.new.mean_ns) == (800 * MS, 1800 * MS)
    text = words(printed(found))
    assert "Wall time 800 ms to 1.80 s, +125%" in text
    assert "Of that Python ~+1.30 s, ops -300 ms" in text
    assert text.index("(Python)") < text.index("gesv")


def test_time_that_moved_into_an_op_is_no_loss():
    assert failed(runs(python_ms=200), runs(op_ms=90)) == set()


def test_imports_neither_fake_a_change_nor_hide_one():
    assert failed(runs(), runs(import_ms=5000)) == set()
    assert failed(runs(import_ms=5000), runs(import_ms=100, wait_ms=40)) == {"wall time"}
    assert "Imports ~200 ms to ~5.00 s" in words(printed(diff(runs(), runs(import_ms=5000))))


@pytest.mark.parametrize("by", ["op", "line", "scope", "library"])
def test_the_rows_add_up_to_the_whole_change(by):
    found = diff(runs(), runs(op_ms=45, python_ms=15, wait_ms=50, import_ms=900), by=by)
    assert sum(row.delta_ns for row in (*found.rows, *found.outside)) == found.wall.delta_ns == 300 * MS
    assert found.outside[0].name == {"line": "/app/solve.py:13", "scope": "step/load"}.get(by, "wait")
    assert found.outside[0].verdict == "slower"


def test_with_an_unsampled_side_both_keep_their_imports_and_a_note_says_so():
    found = diff(runs(samples=None), runs())
    assert (found.wall.verdict, found.wall.new.mean_ns) == ("same", 1000 * MS)
    assert [kind.name for kind in found.budget] == ["ops", "unsampled"]
    assert "may include imports" in found.notes[0]


def test_ranks_run_side_by_side_so_the_longest_is_the_wall_time():
    def job(*waits_ms):
        return merge(
            sampled(wait_ms=ms, meta={"rank": rank, "world_size": 2}) for rank, ms in enumerate(waits_ms)
        )

    wall = diff(job(10, 30), job(30, 30)).wall
    assert (wall.old.mean_ns, wall.new.mean_ns) == (1000 * MS, 1000 * MS)


def test_it_names_the_programs_and_a_selection(tmp_path):
    sampled().save(tmp_path / "a.json")
    found = diff(tmp_path / "a.json", sampled().where(scope="step"))
    assert (found.old_name, found.new_name) == (f"{tmp_path}/a.json (solve.py)", "solve.py, only scope step")
    assert found.wall is None


def test_imports_hide_no_slower_op_where_one_side_is_unsampled():
    old, new = runs(import_ms=5000, samples=None), runs(op_ms=120)
    assert diff(old, new).wall.verdict == "faster"
    assert "gesv" in " ".join(failed(old, new))


def test_an_older_merge_has_the_wall_time_of_its_runs():
    def run(pid):
        thread = {"id": 1, "wall_ns": (500 + pid) * MS, "extra_ns": 400 * MS}
        session = {"wall_ns": (500 + pid) * MS}
        return made(row("add", thread=1), meta={"pid": pid}, session=session, threads=[thread])

    document = json.loads(merge(run(1), run(2)).to_json())
    for process in document["meta"]["processes"]:
        del process["thread"]
    assert Profile.from_json(json.dumps(document)).wall_ns == (101 + 102) * MS
