"""A call like an earlier one from its line takes a short cut, which must not change any figure."""

import contextlib
import itertools
import re
from collections import Counter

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


STATEMENTS = """
    a[i]; a[i, j]; a[i:j]; a[::j]; a[b]; a[None]; a[i] = 1; a[i:j] = 2.0; a[b] = 0; a[i, :j] = 3; a[i] = b
    a[i] = a[j]; a[:j] += 1; a[i:] - a[:-i]; a[[i, j]] = 1; a.sum(i); a.sum(axis=j, keepdims=True); a.any()
    np.sum(a, where=b); np.add(a, 1, out=a, where=b); a.reshape(j, -1); a.ravel(); a.T.copy()
    np.asarray(a, "f8")
    np.array([a, b]); np.zeros((i, j)); np.eye(4, k=i); np.full((j, 4), b); np.dot(a, b); np.trace(a, i)
    np.concatenate([a, b]); np.where(b); a.take(b); np.add.at(a, slice(i), 1); np.add.reduceat(a, [i, j])
    np.einsum(a, [0, i], b, [0, j]); np.einsum("ij,jk" if i else "ij,ij", a, b); np.fft.irfft(a, i + 2)
    np.putmask(a, b, 1); np.split(a, j); a.tobytes(); a.tolist(); np.diff(a); np.isclose(a, b); a.item(i)
"""
ARRAYS = [
    *(BUFFER[:4], BUFFER[2:6], BUFFER[:8:2], BUFFER[7:3:-1], np.ones(4, "f4"), np.ones((4, 4))),
    *(np.ones((4, 4)).T, np.ones((0, 4)), np.arange(4), np.arange(4) > 0, np.arange(4) > 2),
    np.array([np.ones(2), np.ones(3), 1.0, (1, 2)], object),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("statement", re.split(r"\s*[;\n]\s*", STATEMENTS.strip()))
def test_any_op_with_varied_arguments_from_one_line(statement):
    code = compile(statement, "<line>", "exec")
    seconds = ARRAYS if re.search(r"\bb\b", statement) else [None]
    indices = [range(3) if re.search(rf"\b{name}\b", statement) else [0] for name in "ij"]

    def work():
        for a, b, i, j in itertools.product(ARRAYS, seconds, *indices):
            before = a.copy()
            for _ in range(2):
                with contextlib.suppress(TypeError, ValueError, IndexError, ArithmeticError, AttributeError):
                    exec(code, {"np": np, "a": a, "b": b, "i": i, "j": j})
                np.copyto(a, before)

    found = figures(work)
    assert any(source == "<line>:1" and not any(unknown[:3]) for _, _, _, source, _, _, *unknown in found)
    assert found == figures(work, record_shape=1)


def test_a_line_of_numpys_serves_each_line_of_the_users_in_turn():
    a = np.ones(4)

    def work():
        for _ in range(50):
            np.diff(a)
            np.diff(a)

    first = work.__code__.co_firstlineno
    calls = Counter()
    for record in profiled(work).records:
        calls[record.stack[0].line - first] += record.calls * (record.name == "subtract")
    assert calls == {2: 50, 3: 50}


def test_a_remembered_call_that_runs_other_ops_is_a_relay():
    a = np.ones(4)

    class Number:
        def __neg__(self):
            return Number.work()

    numbers = np.array([Number()])

    def work():
        for Number.work in [int] * 20 + [a.sum]:
            np.negative(numbers)

    profile = profiled(work)
    calls = Counter()
    for record in profile.records:
        calls[record.name, record.relay] += record.calls
    assert calls == {("negative", False): 20, ("negative", True): 1, ("sum", False): 1}
    assert sum(op.total_ns for op in profile.ops if op.name == "negative") == profile.total_ns


def test_a_remembered_product_keeps_its_evidence():
    strided = np.ones((40, 80))[:, ::2]
    (op,) = profiled(lambda: [strided @ strided for _ in range(20)]).ops
    assert op.counters["strided_calls"] == op.calls == 20


def test_more_sizes_than_are_remembered():
    vectors = [np.ones(size) for size in range(3000)]
    (op,) = profiled(lambda: [-vector for vector in vectors * 2]).ops
    assert (op.calls, op.flops, op.bytes_in) == (6000, 2 * sum(range(3000)), 16 * sum(range(3000)))


@pytest.mark.parametrize("statement", ["np.power(a, 3)", "a**2.5", "np.float_power(a, 2)"])
def test_the_cache_model_takes_a_power_as_any_other_ufunc(statement):
    names = {"np": np, "a": np.ones(1000)}
    (op,) = profiled(lambda: eval(statement, names), record_cache=1).ops
    assert op.counters["cache_accesses"] == 2000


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
