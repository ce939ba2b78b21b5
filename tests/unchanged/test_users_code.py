"""The user's code that NumPy calls runs as often as without the profiler."""

import collections

import numpy as np
import pytest
from unchanged import assert_once, assert_rerun, caught, unchanged

VALUES = np.linspace(1.0, 2.0, 6)


class Counted:
    """A number that notes each use."""

    def __init__(self, log):
        self.log = log

    def __add__(self, other):
        self.log.append("add")
        return len(self.log)

    def __lt__(self, other):
        self.log.append("lt")
        return len(self.log) % 2 == 0

    def __float__(self):
        self.log.append("float")
        return float(len(self.log))

    def __index__(self):
        self.log.append("index")
        return 1

    def __bool__(self):
        self.log.append("bool")
        return True


class ArrayLike:
    def __init__(self, log):
        self.log = log

    def __array__(self, dtype=None, copy=None):
        self.log.append("array")
        return VALUES


class Rows(list):
    def __iter__(self):
        self.log.append("iter")
        return super().__iter__()


def rows(log):
    made = Rows([VALUES, VALUES])
    made.log = log
    return made


def objects(log):
    return np.array([Counted(log) for _ in range(4)])


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("add", lambda log: objects(log) + 1),
        ("argsort", lambda log: objects(log).argsort()),
        ("astype", lambda log: objects(log).astype(float)),
        ("array", lambda log: np.array([[1.0, Counted(log)]], dtype=float)),
        ("getitem", lambda log: VALUES[Counted(log)]),
        ("getitem", lambda log: VALUES[Counted(log) :]),
        ("setitem", lambda log: VALUES.copy().__setitem__(0, Counted(log))),
        ("zeros", lambda log: np.zeros((2, Counted(log)))),
        ("full", lambda log: np.full(3, Counted(log), float)),
        ("sum", lambda log: VALUES.reshape(2, 3).sum(axis=Counted(log))),
        ("multiply", lambda log: np.multiply(VALUES, ArrayLike(log))),
        ("concatenate", lambda log: np.concatenate([VALUES, ArrayLike(log)])),
        ("stack", lambda log: np.stack(rows(log))),
    ],
)
def test_object_with_side_effects(name, use):
    def program():
        log = []
        result = use(log)
        assert log
        return result, log

    assert_once(unchanged(program), name, "operands")


@pytest.mark.parametrize(
    "use",
    [
        lambda f: np.frompyfunc(f, 1, 1)(VALUES),
        lambda f: np.frompyfunc(f, 2, 1).reduce(VALUES),
        lambda f: np.vectorize(f)(VALUES),
        lambda f: np.apply_along_axis(f, 0, VALUES.reshape(2, 3)),
        lambda f: np.piecewise(VALUES, [VALUES > 1.5], [f]),
        lambda f: np.fromfunction(f, (2, 2)),
        lambda f: np.fromiter(map(f, VALUES), float),
    ],
)
def test_callback(use):
    def program():
        calls = []

        def function(value, *others):
            calls.append(value)
            return np.sqrt(value) + len(calls)

        return use(function), calls

    assert_rerun(unchanged(program), "sqrt")


def test_subclass():
    counts = collections.Counter()

    class Tracked(np.ndarray):
        def __array_finalize__(self, source):
            counts["finalize"] += 1

        def __array_wrap__(self, array, context=None, return_scalar=False):
            counts["wrap"] += 1
            return super().__array_wrap__(array, context)

        def __getitem__(self, index):
            counts["getitem"] += 1
            return super().__getitem__(index)

    def program():
        counts.clear()
        tracked = VALUES.copy().view(Tracked)
        tracked += 1
        return np.exp(tracked), tracked[1:], np.sort(tracked), VALUES.view(type=Tracked), dict(counts)

    profile = unchanged(program)
    for name in ("add", "exp", "view"):
        assert_once(profile, name, "operands")


def test_masked_array_and_matrix():
    def program():
        masked = np.ma.masked_less(VALUES, 1.3)
        masked *= 2
        masked[0] = 5
        square = np.matrix(VALUES[:4].reshape(2, 2))
        square *= square
        return masked.data, masked.mask, masked.mean(), np.ma.log(masked - 3).mask, square[0]

    assert unchanged(program).ops


class Duck:
    def __init__(self):
        self.log = []

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        self.log.append((ufunc, method, len(inputs), list(keywords)))
        return len(self.log)

    def __array_function__(self, function, types, arguments, keywords):
        # As libraries do it: by looking the function up in a dict that was filled before the start.
        self.log.append((HANDLED[function], len(arguments), list(keywords)))
        return len(self.log)


HANDLED = {f: f.__name__ for f in (np.zeros, np.array, np.arange, np.ones, np.eye, np.sum, np.concatenate)}


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("add", lambda duck: VALUES + duck),
        ("add", lambda duck: np.add(VALUES, VALUES, out=duck)),
        ("add", lambda duck: np.add(VALUES, VALUES, out=VALUES, where=duck)),
        ("add.reduce", lambda duck: np.add.reduce(duck, axis=0)),
        ("sum", lambda duck: np.sum(duck, axis=0)),
        ("concatenate", lambda duck: np.concatenate([VALUES, duck])),
        ("zeros", lambda duck: np.zeros(3, like=duck)),
        ("array", lambda duck: np.array([1], like=duck)),
        ("arange", lambda duck: np.arange(3, like=duck)),
        ("ones", lambda duck: np.ones(3, like=duck)),
        ("eye", lambda duck: np.eye(3, like=duck)),
    ],
)
def test_override(name, use):
    def program():
        duck = Duck()
        assert use(duck) == 1
        return duck.log

    assert_once(unchanged(program), name, "operands")


def test_functions_keep_their_hashes_and_names():
    functions = [np.zeros, np.array, np.ones, np.add, np.sum, np.ndarray.sum, VALUES.sum, np.add.reduce]

    def program():
        facts = [(hash(f), repr(f), f.__name__, f.__doc__) for f in functions]
        return facts, VALUES.sum == VALUES.sum, VALUES.conj == VALUES.conjugate, np.zeros(2)

    assert_rerun(unchanged(program), "zeros")


def test_greenlets_suspended_inside_ops():
    greenlet = pytest.importorskip("greenlet")

    def program():
        main, log = greenlet.getcurrent(), []

        class Yielding:
            def __add__(self, other):
                main.switch()
                log.append(np.sqrt(VALUES + len(log)))
                return len(log)

        def work(count):
            log.append(np.array([Yielding()] * count) + 1)

        workers = [greenlet.greenlet(lambda count=count: work(count)) for count in (1, 3, 2)]
        while not all(worker.dead for worker in workers):
            for worker in workers:
                worker.switch()
                log.append(caught(np.log, VALUES - 1))
        return log

    assert_rerun(unchanged(program), "sqrt", "log")
