import sys
import traceback
import warnings

import numpy as np
import pytest
from unchanged import assert_once, assert_rerun, caught, unchanged, with_warnings

ZEROS = np.zeros(4)
EMPTY = np.zeros(0)
COMPLEX = np.ones(4, complex)

WARNING_OPS = {
    "divide": lambda: 1 / ZEROS,
    "log": lambda: np.log(ZEROS - 1),
    "mean": lambda: np.mean(EMPTY),
    "std": lambda: ZEROS.std(ddof=4),
    "astype": lambda: COMPLEX.astype(float),
    "setitem": lambda: np.zeros(4).__setitem__(..., COMPLEX),
    "full": lambda: np.full(3, np.nan, int),
}


@pytest.mark.parametrize("name", WARNING_OPS)
def test_each_warning_comes_once_and_from_its_line(name):
    assert with_warnings(WARNING_OPS[name])[1]
    assert_rerun(unchanged(WARNING_OPS[name]), name)
    unchanged(lambda: [WARNING_OPS[name]() for _ in range(200)], rerun="auto")


def test_warning_through_a_wrapper_of_the_programs(monkeypatch):
    warn = warnings.warn
    monkeypatch.setattr(warnings, "warn", lambda message, category, stacklevel: warn(message, category))
    assert_rerun(unchanged(WARNING_OPS["mean"]), "mean")


def test_warning_on_the_first_write_to_a_broadcast_array():
    def program():
        rows, _ = np.broadcast_arrays(np.zeros(3), np.zeros((2, 3)))
        rows[0] = 1
        rows[1] = 2
        return rows

    assert len(with_warnings(program)[1]) == 1
    assert_rerun(unchanged(program), "setitem")


@pytest.mark.parametrize("action", ["default", "module", "once"])
def test_warning_that_is_shown_once(action):
    def program():
        warnings.simplefilter(action)
        warnings.onceregistry.clear()
        filters = list(warnings.filters)
        for _ in range(3):
            warnings.warn("the program's own", stacklevel=1)
            np.log(ZEROS)
        return warnings.filters == filters

    assert len(with_warnings(program)[1]) == 2
    assert_rerun(unchanged(program), "log")


@pytest.mark.parametrize("name", WARNING_OPS)
def test_warning_as_an_error(name):
    def program():
        warnings.simplefilter("error")
        outcome = caught(WARNING_OPS[name])
        assert issubclass(outcome[0], Warning)
        return outcome

    assert_once(unchanged(program), name, "raised")


def test_errstate_raise_leaves_the_output_written_once():
    def program():
        a = np.array([1.0, 1e308])
        with np.errstate(over="raise"):
            return caught(np.multiply, a, 2, out=a), a - 1, np.geterr()

    profile = unchanged(program)
    assert_once(profile, "multiply", "raised")
    assert_rerun(profile, "subtract")


class Log(list):
    write = list.append

    def __call__(self, error, flag):
        self.append((error, flag))


@pytest.mark.parametrize("action", ["call", "log", "print"])
@pytest.mark.parametrize("error", ["divide", "over", "under", "invalid"])
def test_errstate_that_reports_each_error(error, action, capfd):
    def program():
        log = Log()
        with np.errstate(call=log, **{error: action}):
            np.divide([1.0, 1e308, 1e-308, 0.0], [0.0, 1e-9, 1e99, 0.0])
        log += capfd.readouterr().err.splitlines()
        assert len(log) == 1
        return list(log), np.negative(ZEROS)

    profile = unchanged(program)
    assert_once(profile, "divide", "unsafe")
    assert_rerun(profile, "negative")


FAILING_OPS = {
    "add": lambda: ZEROS + np.zeros(3),
    "getitem": lambda: ZEROS[9],
    "setitem": lambda: np.zeros(4).__setitem__([0, 9], 1),
    "reshape": lambda: ZEROS.reshape(3),
    "linalg.inv": lambda: np.linalg.inv(np.zeros((2, 2))),
    "max": lambda: EMPTY.max(),
    "sum": lambda: np.sum(ZEROS, axis=2),
    "bitwise_and": lambda: ZEROS & ZEROS,
    "ones": lambda: np.ones(-1),
    "eye": lambda: np.eye(2, dtype="no such type"),
}


@pytest.mark.parametrize("name", FAILING_OPS)
def test_exception(name):
    assert_once(unchanged(lambda: caught(FAILING_OPS[name])), name, "raised")


@pytest.mark.parametrize("name", FAILING_OPS)
def test_traceback(name):
    if name in ("ones", "eye") and sys.version_info < (3, 11):
        pytest.skip("Python 3.10 keeps the frame that forwards the call")

    def program():
        with pytest.raises(Exception) as raised:
            FAILING_OPS[name]()
        return traceback.format_exception(raised.value)

    assert unchanged(program).ops


def test_op_that_fails_halfway_writes_once():
    def program():
        a = np.array([2, 3, 4])
        return caught(np.power, a, np.array([2, -1, 2]), out=a), a

    assert_once(unchanged(program), "power", "raised")


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    "function",
    [
        lambda a: np.linalg.lstsq(a, np.ones(3), rcond=None),
        lambda a: np.linalg.svd(a, compute_uv=False),
        lambda a: np.linalg.norm(a, 2),
        lambda a: np.linalg.norm(a, "nuc"),
        np.linalg.eigvalsh,
        np.linalg.qr,
        np.linalg.cond,
    ],
)
def test_lapack_complains_once(function, bad, capfd):
    def program():
        return caught(function, np.full((3, 3), bad)), tuple(capfd.readouterr())

    assert unchanged(program).ops
