"""Lines on which a careless trial would pass a wrong fix, or refuse a right one."""

import runpy
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from made_limits import under_limits
from opprof import Profile, profiler
from opprof.analysis.findings import estimates_of, findings_of
from opprof.trials.capture import capture
from opprof.trials.job import Failed
from opprof.trials.worker.comparing import Differs, max_error
from opprof.trials.worker.copies import Copy
from opprof.trials.worker.scrambling import scrambled
from tried_programs import fix, relative_error, tried

PROGRAM = """
    import numpy as np

    rng = np.random.default_rng(0)
    pairs, ones = rng.random((100_000, 2)), np.ones((100_000, 2))
    out, order, v = pairs.sum(axis=1), np.arange(100_000), rng.random(300)
    square = np.zeros((300, 300))
    for step in range(5):
        out[order] = pairs.sum(axis=1)  # writes_nothing
        out[:] = pairs.sum(axis=1)  # writes_directly
        np.copyto(out, pairs.sum(axis=1))  # returns_more
        keys = rng.random(200_000)
        keys.sort()  # quick_when_sorted
        peaks = np.zeros(100_000)
        np.maximum.at(peaks, order[::-1], pairs[:, 0])  # right_when_repeated
        totals = np.zeros(100_000)
        totals += ones.sum(axis=1)  # fed_back
        pairs.sum(axis=1)  # bare
        poly = np.poly1d(pairs.sum(axis=1))  # opaque
        saved = list(map(np.save, [f"{__file__}{step}"], [pairs.sum(axis=1)]))  # mapped
        a = rng.random((300, 300))
        square = a @ a  # stale
        stale = square @ v

    def shift():
        table[:] += 7

    table = np.arange(400_000).astype(">i8")
    for keys in (range(150), range(20, 22)):
        for key in keys:
            late_change = np.searchsorted(table, key)  # late_change
        shift()
"""
SUM = "pairs[:, 0] + pairs[:, 1]"
FIXES = {
    "writes_nothing": [fix("np.add(pairs[:, 0], pairs[:, 1], out=out[order])")],
    "writes_directly": [fix("np.add(pairs[:, 0], pairs[:, 1], out=out)")],
    "returns_more": [fix("np.add(pairs[:, 0], pairs[:, 1], out=out)")],
    "quick_when_sorted": [fix("if (keys[1:] < keys[:-1]).any(): keys.sort(kind='stable')")],
    "right_when_repeated": [fix("peaks[order[::-1]] = pairs[:, 0]")],
    "fed_back": [fix("totals += ones[:, 0] + ones[:, 1]\nassert totals[0] <= 4")],
    "bare": [fix("pairs[:, 0]")],
    "opaque": [fix("poly = np.poly1d(pairs[:, 0])")],
    "mapped": [fix(f"saved = list(map(np.save, [f'{{__file__}}again'], [{SUM}]))")],
    "stale": [fix("stale = a @ (a @ v)", lines=2)],
    "late_change": [fix("late_change = np.searchsorted(native, key)", once="native = table.astype(int)")],
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tried(tmp_path_factory.mktemp("claims"), PROGRAM, FIXES)


@pytest.mark.parametrize("kind", ["writes_nothing", "right_when_repeated", "bare", "opaque"])
def test_a_wrong_fix_is_refused(run, kind):
    assert (run.trials[kind].outcome, run.trials[kind].reason) == ("lost", "the fix gave other values")


def test_a_sort_in_place_is_not_timed_on_sorted_data(run):
    assert run.trials["quick_when_sorted"].outcome == "lost"


@pytest.mark.parametrize("kind", ["writes_directly", "returns_more", "fed_back"])
def test_a_right_fix_in_place_gives_the_same_bits(run, kind):
    assert (run.trials[kind].outcome, run.trials[kind].max_error) == ("won", 0)


def test_a_variable_that_the_fix_does_without_is_not_compared(run):
    assert run.trials["stale"].outcome == "won"
    assert relative_error(run.variables["stale"], run.pasted("stale")["stale"]) < 1e-14


def test_a_conversion_stays_inside_an_outer_loop_that_changes_its_input_late(run):
    assert run.findings["late_change"].measured
    assert run.pasted("late_change")["late_change"] == run.variables["late_change"] == 14


def test_a_function_that_is_passed_on_writes_no_file(run):
    assert not list(run.path.parent.glob("*again*"))
    assert "may do more than compute" in run.findings["mapped"].untried


def test_equal_values_in_another_type_are_not_the_same_bits():
    assert max_error(np.arange(3), np.arange(3, dtype=np.int32), "precision") > 0
    with pytest.raises(Differs, match="matrix"):
        max_error(np.eye(2).view(np.matrix), np.eye(2), "rounding")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "complex64", "int8", "bool"])
def test_scrambling_changes_a_tensor_and_nothing_beside_it(dtype):
    torch = pytest.importorskip("torch")
    whole = torch.zeros(50, 2, dtype=getattr(torch, dtype))
    variables = {"written": {"column": whole[:, 0], "number": np.zeros(())}, "read": whole[:, 1]}
    kept, memory, *_ = capture(variables, [variables], 1 << 20)
    values = Copy(kept, scrambled(kept, memory[:], ["written"])).values()
    assert values["written"]["column"].view(-1, 1).contiguous().view(torch.uint8).any(1).all()
    assert values["written"]["number"] != 0
    assert not values["read"].any() and not whole.any()


def test_a_cause_that_loses_gives_way_to_the_next(monkeypatch):
    def with_made_up_times(contents):
        return under_limits(Profile(replace(contents, samples=None)), ns_per_byte=10).contents

    monkeypatch.setattr("opprof.trials.running.estimates_of", lambda it: estimates_of(with_made_up_times(it)))
    monkeypatch.setattr("opprof.trials.keeping.LEAST_SHARE_OF_COPYING", 0)
    outcomes = iter([Failed("the fix was slower", is_refuted=True)])

    def answer(_, job, memory):
        return [next(outcomes, Failed("it is late"))] * len(job.candidates)

    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/kmeans.py"))
    with mock.patch("opprof.trials.process.Worker.run", answer):
        with profiler.profile(try_fixes=True):
            example["assign"](np.ones((20_000, 16)), np.ones((12, 16)))
        contents = with_made_up_times(profiler.result().contents)
    (first,) = findings_of(replace(contents, trials=None))
    second, *_ = findings_of(contents)
    assert first.kind == "pairwise" != second.kind
    assert (second.source, second.untried) == (first.source, "Not measured: it is late.")
