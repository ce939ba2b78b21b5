"""Ops that write to an argument write to it once."""

import time

import numpy as np
import pytest
from unchanged import assert_once, assert_rerun, rows_named, unchanged

VALUES = np.random.default_rng(0).normal(size=(6, 6))
PLACES = np.array([0, 3, 3, 5, 0, 1])

# Each output is also an input, or is left partly as it was, so that a second write would show.
WRITES = {
    "add": lambda a: np.add(a, a, out=a, where=VALUES > 0),
    "modf": lambda a: np.modf(a * 9, a, np.zeros_like(a)),
    "add.at": lambda a: np.add.at(a, (PLACES, PLACES), 1.5),
    "negative.at": lambda a: np.negative.at(a, [1]),
    "add.accumulate": lambda a: np.add.accumulate(a, 0, None, a),
    "matmul": lambda a: np.matmul(a, a, a),
    "dot": lambda a: a.dot(a, a),
    "einsum": lambda a: np.einsum("ij,ij->ij", a, VALUES, out=a),
    "cumsum": lambda a: a.cumsum(1, None, a),
    "cumprod": lambda a: np.cumprod(a, 1, None, a),
    "take": lambda a: a.take(PLACES[::-1], 0, a),
    "choose": lambda a: np.choose(PLACES % 2, [a, VALUES], a),
    "sort": lambda a: a[::-1].sort(axis=0),
    "partition": lambda a: a.reshape(-1).partition(17),
    "put": lambda a: np.put(a, PLACES, [1.0, 2.0]),
    "place": lambda a: np.place(a, a > 0, [-1.0, 2.0]),
    "setitem": lambda a: a.__setitem__(PLACES, a),
}


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("rerun", [8, "auto"])
def test_write(name, rerun):
    def program():
        a = VALUES.copy()
        return [WRITES[name](a) for _ in range(3)], a

    profile = unchanged(program, warmup=2, rerun=rerun)
    if rerun != "auto":
        assert_rerun(profile, name)


def test_auto_reruns_a_call_that_writes_its_input():
    def program():
        # Each size has its own allowance, a share of the time so far, and one stall can use that up.
        time.sleep(0.3)
        totals = [np.zeros(size) for size in (10, 100, 1000)]
        for total in 500 * totals:
            total += 0.1
        return totals

    (add,) = rows_named(unchanged(program, rerun="auto"), "add")
    assert add.runs > add.calls == 1500


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("add", lambda a: np.add(a[:-1], 1, out=a[1:])),
        ("add", lambda a: np.add(a, a.T, out=a)),
        ("setitem", lambda a: a.__setitem__(np.s_[1:], a[:-1])),
        ("add.at", lambda a: np.add.at(a, PLACES, a[0])),
    ],
)
def test_partial_overlap_runs_once(name, write):
    def program():
        a = VALUES.copy()
        write(a)
        return a

    assert_once(unchanged(program), name, "overlap")


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("median", lambda a, overwrite: np.median(a, overwrite_input=overwrite)),
        ("median", lambda a, overwrite: np.median(a, None, None, overwrite)),
        ("quantile", lambda a, overwrite: np.quantile(a, 0.3, None, None, overwrite)),
        ("percentile", lambda a, overwrite: np.percentile(a, [10, 70], overwrite_input=overwrite)),
    ],
)
def test_overwrite_input(name, function):
    def program(overwrite):
        a = VALUES.flatten()
        return function(a, overwrite), a

    assert_once(unchanged(lambda: program(True)), name, "unsafe")
    assert_rerun(unchanged(lambda: program(False)), name)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("byteswap", lambda a: a.byteswap(inplace=True)),
        ("fill_diagonal", lambda a: np.fill_diagonal(a, a[0] * 2)),
    ],
)
def test_op_that_is_not_known_to_be_safe(name, write):
    def program():
        a = VALUES.copy()
        write(a)
        return a

    assert_once(unchanged(program), name, "unsafe")


def test_output_as_its_own_mask_and_index():
    def program():
        flags, order = VALUES > 0, PLACES.copy()
        np.logical_not(flags, out=flags, where=flags)
        order[order] = PLACES[::-1]
        return flags, order

    assert_rerun(unchanged(program), "logical_not", "setitem")


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
@pytest.mark.parametrize("rerun", [8, "auto"])
def test_random_stream(make, rerun):
    def program():
        rng, deck = make(7), np.arange(50)
        rng.shuffle(deck)
        draws = [rng.normal(size=5), rng.choice(deck, 3), rng.permutation(9), rng.bytes(7), rng.gamma(2.0)]
        return deck, draws, rng.multivariate_normal([0, 0], np.eye(2)), rng.random(4)

    assert_once(unchanged(program, warmup=2, rerun=rerun), "random.normal", "random")


def test_global_random_stream():
    def program():
        np.random.seed(3)
        return np.random.rand(3), np.random.randn(3), np.random.randint(9, size=3), np.random.get_state()

    assert_once(unchanged(program), "random.randint", "random")
