"""Mocks, wrappers and line profilers that patch NumPy too."""

import functools
from unittest import mock

import numpy as np
import pytest
from op_costs import calls_by_name

from opprof import profiler
from profiling import op_named, output_of, profiled

RERUNS = {"warmup": 1, "rerun": 2}


def counting(function, calls):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        calls.append(args)
        return function(*args, **kwargs)

    return wrapper


FULL, CALLS = np.full, []


def full_with_no_closure(*args):
    CALLS.append(args)
    return FULL(*args)


def test_a_wrapper_in_place_of_an_op_runs_once(monkeypatch):
    CALLS.clear()
    monkeypatch.setattr(np, "full", full_with_no_closure)
    profile = profiled(lambda: np.full(3, 1.0), **RERUNS)
    assert len(CALLS) == 1
    assert calls_by_name(profile) == {"full": 1}


@pytest.mark.parametrize(
    "wrap", [counting, lambda function, calls: mock.Mock(wraps=counting(function, calls))]
)
def test_a_wrapper_that_an_op_calls_is_not_called_more_often(monkeypatch, wrap):
    values, calls = np.arange(5.0), []
    monkeypatch.setattr(np, "asanyarray", wrap(np.asanyarray, calls))
    np.median(values)
    unprofiled = len(calls)
    profile = profiled(lambda: (np.median(values), values + 1), **RERUNS)
    assert len(calls) == 2 * unprofiled > 0
    assert (op_named(profile, "median").runs, op_named(profile, "add").runs) == (1, 3)


@pytest.mark.parametrize("name", ["ones", "eye", "zeros", "sum", "negative", "dtype", "ndarray", "ufunc"])
def test_the_first_start_under_a_mock_sees_the_real_ops(name):
    program = f"""
        from unittest import mock
        import numpy as np
        from opprof import profiler
        with mock.patch("numpy.{name}", lambda *args: "mocked"):
            profiler.start()
            print(np.{name}(3))
        np.negative(np.sum(np.ones(2) @ np.eye(2), out=np.zeros(())))
        print(*sorted(op.name for op in profiler.result().ops))
    """
    assert output_of(program) == "mocked\neye matmul negative ones sum zeros\n"


def test_a_copy_of_the_hook_that_a_line_profiler_left_is_taken_out():
    original = np.ones.__code__
    with profiler.profile():
        np.ones.__code__ = np.ones.__code__.replace(co_stacksize=50)
        np.ones(2)
    assert np.ones.__code__ is original
    assert calls_by_name(profiler.result()) == {"ones": 1}


def test_code_that_was_replaced_between_sessions_is_hooked_and_kept(monkeypatch):
    profiled(lambda: np.ones(2))
    replaced = np.ones.__code__.replace(co_stacksize=50)
    monkeypatch.setattr(np.ones, "__code__", replaced)
    assert calls_by_name(profiled(lambda: np.ones(2))) == {"ones": 1}
    assert np.ones.__code__ is replaced
