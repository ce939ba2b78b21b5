"""Random programs on views of a few buffers, so that operands and outputs overlap in every way."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from unchanged import RERUNS, assert_rerun_or_explained, caught, unchanged

SIDE = 4
DTYPES = ["f8", "f8", "f4", "i8", "u1", "c16", ">f8"]

# Each is SIDE × SIDE, of a buffer twice as long each way.
VIEWS = [
    lambda a: a[:SIDE, :SIDE],
    lambda a: a[1 : SIDE + 1, :SIDE],
    lambda a: a[:SIDE, 1 : SIDE + 1],
    lambda a: a[:SIDE, :SIDE].T,
    lambda a: a[SIDE:, SIDE:],
    lambda a: a[::2, ::2],
    lambda a: a[::-2, 1::2],
    lambda a: a.reshape(-1, SIDE)[:SIDE],
    lambda a: a.reshape(-1, SIDE)[2 : SIDE + 2],
    lambda a: np.broadcast_to(a[0, :SIDE], (SIDE, SIDE)),
    lambda a: np.lib.stride_tricks.as_strided(a, (SIDE, SIDE), (a.itemsize, a.itemsize)),
]

MASK = np.arange(SIDE * SIDE).reshape(SIDE, SIDE) % 3 == 0
REPEATS = np.array([0, 2, 2, 0])

UFUNCS = [np.add, np.subtract, np.multiply, np.divide, np.power, np.floor_divide, np.fmax]

STEPS = {
    "new": lambda f, x, y, z: f(x, y),
    "out by keyword": lambda f, x, y, z: f(x, y, out=z, casting="unsafe"),
    "out by position": lambda f, x, y, z: f(x, y, z),
    "out in a tuple": lambda f, x, y, z: f(x, y, out=(z,)),
    "out is an input": lambda f, x, y, z: f(x, y, x),
    "where": lambda f, x, y, z: f(x, y, out=z, where=MASK),
    "two outs": lambda f, x, y, z: np.divmod(x, 3, y, z),
    "+=": lambda f, x, y, z: operator.iadd(x, y),
    "*=": lambda f, x, y, z: operator.imul(x, 3),
    "reduce": lambda f, x, y, z: f.reduce(x, 0, None, z[0]),
    "accumulate": lambda f, x, y, z: f.accumulate(x, 1, None, z),
    "reduceat": lambda f, x, y, z: f.reduceat(x, [0, 1, 1, 3], out=z),
    "outer": lambda f, x, y, z: f.outer(x[0], y[1], out=z),
    "at": lambda f, x, y, z: f.at(z, REPEATS, y),
    "assign": lambda f, x, y, z: operator.setitem(z, ..., x),
    "assign a slice": lambda f, x, y, z: operator.setitem(z, np.s_[1:, ::-1], x[:-1]),
    "assign an item": lambda f, x, y, z: operator.setitem(z, (1, -1), x[0, 0] + 1),
    "assign by mask": lambda f, x, y, z: operator.setitem(z, MASK, x[MASK]),
    "assign by index": lambda f, x, y, z: operator.setitem(z, REPEATS, x),
    "copyto": lambda f, x, y, z: np.copyto(z, x, "unsafe", MASK),
    "putmask": lambda f, x, y, z: np.putmask(z, MASK, 7),
    "put": lambda f, x, y, z: z.put(REPEATS, x[0]),
    "fill": lambda f, x, y, z: z[1].fill(x[1, 1] + 1),
    "sort": lambda f, x, y, z: z.sort(axis=0),
    "partition": lambda f, x, y, z: z.partition(2),
    "sum": lambda f, x, y, z: x.sum(1, None, z[0]),
    "cumsum": lambda f, x, y, z: np.cumsum(x, 0, None, z),
    "clip": lambda f, x, y, z: np.clip(x, 1, y, z),
    "take": lambda f, x, y, z: np.take(x, REPEATS, 0, z),
    "matmul": lambda f, x, y, z: np.matmul(x, y, z),
    "concatenate": lambda f, x, y, z: np.concatenate([x[2:], y[:2]], 0, z),
}

operands = st.tuples(st.integers(0, 2), st.sampled_from(range(len(VIEWS))))
steps = st.tuples(st.sampled_from(list(STEPS)), st.sampled_from(UFUNCS), operands, operands, operands)
dtypes = st.sampled_from(DTYPES)
buffer_dtypes = dtypes.map(lambda dtype: [dtype] * 3) | st.lists(dtypes, min_size=3, max_size=3)


def run(dtypes, steps):
    values = np.arange(4 * SIDE * SIDE).reshape(2 * SIDE, 2 * SIDE)
    buffers = [((values * (7 + at)) % 11).astype(dtype) for at, dtype in enumerate(dtypes)]
    history = []
    for name, ufunc, *places in steps:
        views = [VIEWS[view](buffers[buffer]) for buffer, view in places]
        result = caught(STEPS[name], ufunc, *views)
        history.append((result, result is views[2], [buffer.copy() for buffer in buffers]))
    return history


@settings(max_examples=300)
@given(buffer_dtypes, st.lists(steps, min_size=1, max_size=10))
def test_with_reruns(dtypes, steps):
    assert_rerun_or_explained(unchanged(lambda: run(dtypes, steps), **RERUNS))


@pytest.mark.parametrize("flags", [{"rerun": "auto"}, {"rerun": 0, "record_shape": 1}], ids=["auto", "none"])
@settings(max_examples=60)
@given(buffer_dtypes, st.lists(steps, min_size=1, max_size=10))
def test_with_other_flags(flags, dtypes, steps):
    assert unchanged(lambda: run(dtypes, steps * 3), **flags).ops


@pytest.mark.parametrize("name", STEPS)
def test_each_step_is_rerun_on_operands_that_are_apart(name):
    profile = unchanged(lambda: run(["f8"] * 3, [(name, np.add, (0, 0), (1, 3), (2, 6))]))
    assert [(op.name, op.once) for op in profile.ops if op.runs == op.calls or op.once] == []
