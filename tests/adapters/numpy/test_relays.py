"""Ops that hand their work on, and ops that own what they call."""

import numpy as np
import pytest
from op_costs import calls_by_name, cost, op_of, profile_of

from profiling import op_named, profiled

RELAYS = {
    "np.pad(m, 2)": "pad",
    "np.apply_along_axis(lambda row: row.sum(), 1, m)": "apply_along_axis",
    "np.frompyfunc(lambda x: (v * x).sum(), 1, 1)(picks)": "<lambda> (vectorized)",
    "np.diff(v)": "diff",
    "np.nanmean(v)": "nanmean",
    "np.cov(m)": "cov",
}


@pytest.mark.parametrize("flags", [{}, {"warmup": 1, "rerun": 2}])
@pytest.mark.parametrize("statement", RELAYS)
def test_a_relay_holds_its_children_and_the_shares_add_up(statement, flags):
    profile = profile_of(statement, **flags)
    relay = op_named(profile, RELAYS[statement])
    assert (relay.relay, relay.calls, relay.runs, *cost(relay)) == (True, 1, 1, None, None, None)
    assert relay.total_ns > relay.self_ns
    assert sum(op.share_ns for op in profile.ops) == profile.total_ns == relay.total_ns


def test_pad_leaves_the_bytes_to_its_children():
    profile = profile_of("np.pad(m, 2)")
    assignments = [op for op in profile.ops if op.name == "setitem"]
    assert sum(op.bytes_in for op in assignments) == 96
    assert sum(op.bytes_out for op in assignments) == 7 * 8 * 8


def test_a_callbacks_ops_have_their_own_rows_and_lines():
    m = np.ones((3, 4))

    def norm(row):
        return row @ row

    op = op_named(profiled(lambda: np.apply_along_axis(norm, 1, m)), "matmul")
    assert (op.calls, op.flops, op.source) == (3, 24, f"{__file__}:{norm.__code__.co_firstlineno + 1}")


def test_a_python_ufunc_made_before_the_start():
    profile = profile_of("scale(picks)", "scale = np.frompyfunc(lambda x: (v * x).sum(), 1, 1)")
    assert calls_by_name(profile) == {"<lambda> (vectorized)": 1, "multiply": 3, "sum": 3}


def test_an_op_that_runs_the_users_code_becomes_a_relay():
    setup = """
class Lazy:
    def __array__(self, dtype=None, copy=None):
        return v * 2
"""
    profile = profile_of("np.sum(Lazy())", setup)
    assert calls_by_name(profile) == {"sum": 1, "multiply": 1}
    assert op_named(profile, "sum").relay
    assert profile.traffic_bytes == 192


def test_an_op_with_no_model_and_no_children_has_its_operands_bytes():
    op = op_of("np.unravel_index(picks, (3, 4))")
    assert (op.name, op.relay, *cost(op)) == ("unravel_index", False, 24, 48, None)


@pytest.mark.unsanitized
def test_greenlets_that_are_suspended_in_an_op_do_not_make_each_other_relays():
    greenlet = pytest.importorskip("greenlet")
    main = greenlet.getcurrent()

    def numbers():
        for number in range(3):
            main.switch()
            yield number

    def work():
        workers = [greenlet.greenlet(lambda: np.fromiter(numbers(), float)) for _ in range(4)]
        # They end both in the order in which they began and against it.
        for worker in workers * 3 + [workers[at] for at in (1, 0, 3, 2)]:
            worker.switch()

    profile = profiled(work)
    (op,) = profile.ops
    assert (op.name, op.calls, op.relay, op.bytes_out) == ("fromiter", 4, False, 4 * 24)
    assert op.total_ns == op.self_ns <= profile.wall_ns


def test_hide_relay():
    profile = profile_of("np.diff(v)")
    names = [{row[0].split()[0] for row in profile.rows(hide_relay=hide)[1:]} for hide in (False, True)]
    assert names[0] - names[1] == {"diff"}
