"""A baseline that an older opprof saved still gates the same program, and still catches a change."""

import json

import pytest
from made_runs import made, row

from made_profiles import VERSION_1
from opprof import Profile, diff, load
from profiling import run_python

BASELINE = VERSION_1.with_name("version-1-baseline.json")
KEYS = ("op", "line", "function", "library", "category", "scope")


def gated(new, by="op"):
    return diff(BASELINE, new, by=by, fail_over=0, gates="calls,bytes")


def with_todays_hooks(*records):
    """The baseline's calls, each on the user's line, and more records."""
    saved = json.loads(load(BASELINE).to_json())
    saved["meta"]["hooks"] = ["numpy", "compiled"]
    for record in saved["records"]:
        if record["stack"] != [1]:
            record.update(library_frame=record["stack"][0], stack=[1])
    saved["records"] += [{"stack": [1], "thread": 1, "bytes_in": 800, **record} for record in records]
    return Profile.from_json(json.dumps(saved))


@pytest.mark.parametrize("by", KEYS)
def test_compiled_calls_and_the_users_lines_fail_no_gate(by):
    matvec = row("sparse.csr_matvec", 3, library="scipy", category="sparse")
    found = gated(with_todays_hooks(matvec, row("torch.tensor", 2, library="torch", category="compiled")), by)
    assert (found.regressions, {change.calls_change for change in found.rows}) == ((), {0})
    assert "could not see calls into compiled code, so 5 of" in found.notes[0]
    assert any("lines inside packages" in note for note in found.notes) == (by in ("line", "function"))


@pytest.mark.parametrize(("name", "library"), [("add", "numpy"), ("exp", "numpy"), ("erf", "scipy")])
def test_an_op_that_the_older_opprof_would_have_seen_still_fails_it(name, library):
    found = gated(with_todays_hooks(row(name, 1, library=library, category="elementwise")))
    assert {regression.gate for regression in found.regressions} == {"calls", "bytes"}


def test_compiled_calls_count_where_both_sides_could_see_them():
    more = with_todays_hooks(row("superlu.gssv", 1, library="scipy", category="compiled"))
    assert [r.gate for r in diff(with_todays_hooks(), more, fail_over=0).regressions] == ["calls"]


def test_the_same_program_recorded_today_passes(tmp_path):
    if not pytest.importorskip("scipy").__version__.startswith("1.17."):
        pytest.skip("the baseline holds the calls that SciPy 1.17 makes")
    program = BASELINE.with_name("baseline_program.py")
    done = run_python(str(program), env={"PROFILER_OUTPUT": str(tmp_path / "new.json")})
    assert done.returncode == 0, done.stderr
    new = load(tmp_path / "new.json")
    assert "sparse.csr_matvec" in {op.name for op in new.ops}
    for by in KEYS:
        assert {(change.calls_change, change.bytes_change or 0) for change in gated(new, by).rows} == {(0, 0)}


def test_only_an_older_files_libraries_are_guessed_and_an_engine_is_not_numpy():
    def library(meta, **fields):
        add = row("add", category="elementwise", dtypes=["float32"], device="cpu", **fields)
        return made(add, meta=meta, frames=[{"file": "a.py"}, {"file": "engine.cpp"}]).records[0].library

    older = {"producer": "opprof 0.1.0"}
    assert [library(older, stack=stack) for stack in ([0], [1], [])] == ["numpy", None, None]
    assert (library({"hooks": []}, stack=[0]), library(older, stack=[0], library="mine")) == (None, "mine")
