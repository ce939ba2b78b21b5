"""A selection keeps an op's figures, by whichever key it is made."""

from made_limits import MIB, calls_of, judged
from made_profiles import profile_of, record


def test_a_category_that_only_the_rules_know_can_be_selected():
    profile = profile_of(record("matmul", library="numpy"), record("add", library="numpy"))
    assert [op.name for op in profile.where(category="gemm").ops] == ["matmul"]


def test_time_without_a_cpu_is_no_headroom_in_a_selection_either():
    add = calls_of("add", 4e7, 16 * MIB, 8 * MIB)
    samples = {"threads": [{"thread": 1, "ran_ns": 1e9, "queued_ns": 1e9}]}
    busy = judged(add, threads=[{"id": 1}], samples=samples)
    part = busy.where(op="add")
    assert part.ops[0].headroom_ns == busy.ops[0].headroom_ns < 0.6 * judged(add).ops[0].headroom_ns
    assert part.lines[0].is_partial
