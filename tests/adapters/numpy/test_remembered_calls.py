"""A call like an earlier one from its line takes a short cut, which must not change any figure."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opprof import profiler
from profiling import profiled

# With either of these, every call is worked out afresh.
GENERAL_PATHS = [{"record_shape": 1}, {"stack_depth": 2}]

BUFFER = np.ones(64)
OPERANDS = [
    2,
    2.0,
    True,
    np.float32(2),
    np.array(2.0),
    np.ones(1),
    np.ones(4),
    np.ones(4, "f4"),
    np.ones(4, "i8"),
    np.ones(4, ">f8"),
    np.ones(4, "f2"),
    np.ones(4, bool),
    np.ones(4, object),
    np.ones((4, 1)),
    np.ones((1, 4)),
    np.ones((4, 4)),
    np.ones((4, 4), order="F"),
    np.ones((0, 4)),
    np.ones(5),
    np.ones(4).view(type("Tagged", (np.ndarray,), {})),
    np.broadcast_to(1.0, 4),
    [1.0, 2.0, 3.0, 4.0],
    BUFFER[:4],
    BUFFER[:4].view("i8"),
    BUFFER[:4].reshape(4, 1),
    BUFFER[2:6],
    BUFFER[4:8],
    BUFFER[:8:2],
    BUFFER[:16].reshape(4, 4),
]
OUTPUTS = [np.ones(4), np.ones(4, "f4"), np.ones((4, 4)), np.ones((4, 4)).T, BUFFER[:4]]


def call(ufunc, *arguments, **keywords):
    try:
        return ufunc(*arguments, **keywords)
    except (TypeError, ValueError):
        return None


def figures(work, **flags):
    """All that does not depend on the clock, the shape or the outer frames."""
    totals = {}
    for record in profiled(work, **flags).records:
        amounts = (record.calls, record.runs, record.bytes_in, record.bytes_out, record.flops)
        key = (record.name, record.dtypes, record.layout, record.source, record.scope, record.size_class)
        key += tuple(amount is None for amount in amounts)
        totals[key] = totals.get(key, 0) + np.array([amount or 0 for amount in amounts])
    return {key: total.tolist() for key, total in totals.items()}


@pytest.mark.parametrize("flags", GENERAL_PATHS)
def test_every_pair_of_operands_from_one_line(flags):
    def work():
        for left in OPERANDS:
            for right in OPERANDS * 2:
                call(np.add, left, right)

    found = figures(work)
    assert sum(calls for calls, *_ in found.values()) == 2 * len(OPERANDS) ** 2
    assert found == figures(work, **flags)


CALLS = st.tuples(
    st.sampled_from([np.subtract, np.multiply, np.less, np.negative, np.modf, np.matmul]),
    st.sampled_from(OPERANDS),
    st.sampled_from(OPERANDS),
    st.sampled_from(["new", "new", "by position", "by keyword"]),
    st.sampled_from(OUTPUTS),
    st.sampled_from("ab"),
)


@settings(max_examples=30)
@given(st.lists(CALLS, min_size=10, max_size=30), st.sampled_from(GENERAL_PATHS))
def test_varied_calls_from_one_line(calls, flags):
    def work():
        for ufunc, left, right, output, out, scope in calls * 3:
            arguments = (left, right)[: ufunc.nin] + ((out,) if output == "by position" else ())
            with profiler.scope(scope), np.errstate(all="ignore"):
                call(ufunc, *arguments, **({"out": out} if output == "by keyword" else {}))

    assert figures(work) == figures(work, **flags)


def test_more_sizes_than_are_remembered():
    vectors = [np.ones(size) for size in range(3000)]
    (op,) = profiled(lambda: [-vector for vector in vectors * 2]).ops
    assert (op.calls, op.flops, op.bytes_in) == (6000, 2 * sum(range(3000)), 16 * sum(range(3000)))


def test_a_new_start_forgets_what_was_remembered():
    a = np.ones(4)
    for count in (5, 3):
        profiler.start()
        for _ in range(count):
            a + a
    assert [(op.calls, op.flops) for op in profiler.result().ops] == [(3, 12)]


def test_new_code_does_not_inherit_the_line_of_code_that_has_gone():
    a = np.ones(4)

    def work():
        for line in range(50):
            eval(compile("\n" * line + "a + a", "<made>", "eval"), {"a": a})

    assert sorted(record.stack[0].line for record in profiled(work).records) == list(range(1, 51))
