"""Signal handlers and other threads that get in between the extra runs."""

import _thread
import contextlib
import copy
import ctypes
import functools
import operator
import pickle
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from unchanged import RERUNS, assert_rerun, caught, rows_named, unchanged

from opprof import profiler

ZEROS = np.zeros(4)

# The first is C code, so the signal is handled between runs; the second is handled inside one.
OPS = {"log": functools.partial(np.log, ZEROS), "mean": functools.partial(np.mean, np.zeros(0))}


def with_pending_signal(handler, op):
    """No bytecode runs between the signal and the op, so it is the op that meets the signal."""
    previous = signal.signal(signal.SIGUSR1, handler)
    try:
        send = functools.partial(_thread.interrupt_main, signal.SIGUSR1)
        return list(map(operator.methodcaller("__call__"), [send, op]))[1]
    finally:
        signal.signal(signal.SIGUSR1, previous)


@contextlib.contextmanager
def inside_numpy(action):
    """Calls `action` each time that the Python code behind `np.mean` starts."""

    def trace(frame, event, argument):
        if event == "call" and frame.f_code.co_name == "_mean":
            action()

    sys.setprofile(trace)
    try:
        yield
    finally:
        sys.setprofile(None)


def time_out(*arguments):
    raise TimeoutError


def fail(*arguments):
    raise ValueError("the handler's")


@pytest.mark.parametrize("name", OPS)
@pytest.mark.parametrize(
    ("handler", "error"),
    [(signal.default_int_handler, KeyboardInterrupt), (time_out, TimeoutError), (fail, ValueError)],
)
def test_handler_that_raises_ends_the_runs_and_leaves_nothing_muted(name, handler, error):
    before = np.geterr(), list(warnings.filters)
    with profiler.profile(rerun=1_000_000), pytest.raises(error):
        with_pending_signal(handler, OPS[name])
    assert (np.geterr(), warnings.filters) == before
    assert sum(op.runs for op in profiler.result().ops) == 0
    with pytest.warns(RuntimeWarning):
        np.log(ZEROS)


def test_interrupted_op_has_not_written():
    a = np.zeros(4)
    with profiler.profile(**RERUNS), pytest.raises(KeyboardInterrupt):
        with_pending_signal(signal.default_int_handler, functools.partial(np.add, a, 1, out=a))
    assert a.tolist() == [0, 0, 0, 0]


def warnings_in_any_order(action):
    """A handler may run before the op's own warning or after it."""
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        result = action()
    return result, sorted(str(each.message) for each in seen)


@pytest.mark.parametrize("name", OPS)
def test_handler_is_heard_and_has_the_programs_error_state(name):
    def program():
        states = []

        def handler(number, frame):
            states.append(np.seterr(under="raise"))
            warnings.warn("the handler's", stacklevel=1)
            np.sqrt(ZEROS - 1)

        with np.errstate(over="raise"):
            return warnings_in_any_order(lambda: with_pending_signal(handler, OPS[name])), states, np.geterr()

    assert_rerun(unchanged(program), "sqrt")


def test_handler_that_changes_the_filters():
    def program():
        return with_pending_signal(lambda *arguments: warnings.simplefilter("always"), OPS["log"])

    assert_rerun(unchanged(program), "log")


def test_exception_sent_by_a_watchdog_is_not_taken_for_the_ops():
    class Timeout(Exception):
        pass

    # As with a pending signal, the first bytecode to run after it is sent is NumPy's.
    def program():
        thread, send = ctypes.c_ulong(threading.get_ident()), ctypes.pythonapi.PyThreadState_SetAsyncExc
        steps = [functools.partial(send, thread, ctypes.py_object(Timeout)), OPS["mean"]]
        with pytest.raises(Timeout):
            list(map(operator.methodcaller("__call__"), steps))
        return np.exp(ZEROS)

    assert_rerun(unchanged(program), "exp")


def test_another_thread_is_heard_during_extra_runs():
    runs = []

    def warn_in_a_thread():
        runs.append(pool.submit(np.log, ZEROS).result())

    with ThreadPoolExecutor(1) as pool, profiler.profile(**RERUNS), inside_numpy(warn_in_a_thread):
        _, seen = warnings_in_any_order(lambda: np.mean(ZEROS))
    assert seen == ["divide by zero encountered in log"] * len(runs)
    assert len(runs) == 1 + RERUNS["warmup"] + RERUNS["rerun"]


def test_filters_copied_during_extra_runs_can_be_sent_to_a_worker():
    copies = []
    with profiler.profile(**RERUNS), inside_numpy(lambda: copies.append(list(warnings.filters))):
        np.mean(ZEROS)
    assert len(copies[0]) == len(warnings.filters) + 1
    for filters in (copies[0], pickle.loads(pickle.dumps(copies[0])), copy.deepcopy(copies[0])):
        action, message, category, _, _ = filters[0]
        with pytest.warns(UserWarning):
            warnings.filterwarnings(action, message.pattern, category)
            warnings.warn("still heard", stacklevel=1)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("add", lambda whole, part: np.add(whole[part], 1, out=whole[part])),
        ("add.at", lambda whole, part: np.add.at(whole, np.arange(len(whole))[part], 1)),
        ("setitem", lambda whole, part: whole.__setitem__(np.arange(len(whole))[part], whole[part] + 1)),
    ],
)
@pytest.mark.parametrize("parts", [np.s_[:10_000, 10_000:], np.s_[::2, 1::2]], ids=["halves", "interleaved"])
def test_threads_that_write_different_parts_of_one_array(name, write, parts):
    whole, both_ready = np.zeros(20_000), threading.Barrier(2)

    def work(part):
        for _ in range(30):
            both_ready.wait(60)
            write(whole, part)

    with profiler.profile(**RERUNS), ThreadPoolExecutor(2) as pool:
        assert list(pool.map(functools.partial(caught, work), parts)) == [None, None]
    assert whole.tolist() == [30] * len(whole)
    assert_rerun(profiler.result(), name)
    assert sum(op.calls for op in rows_named(profiler.result(), name)) == 60
