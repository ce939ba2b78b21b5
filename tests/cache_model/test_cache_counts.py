"""The counts of real NumPy calls, against closed formulas and against cachegrind."""

import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from profiling import only_op, op_named, profiled

SMALL = {"record_cache": 1, "cache_geometry": "L1=32K/8,L2=1M/16,L3=0,TLB=64/4,line=64,page=4K"}
# Nothing is ever evicted, so each line misses once.
ENDLESS = {"record_cache": 1, "cache_geometry": "L1=16M/16,L2=0,line=64"}

N = 200 * 300
a, b, c = (np.ones((200, 300)) for _ in range(3))
v = a.ravel()
i = np.arange(N) * 7919 % N
rows, columns, ranks = i[:50] % 200, i[:50] % 300, i.reshape(a.shape) % 300
mask = (i % 4 == 0).reshape(a.shape)
row_mask = mask[:, 0] ^ (np.arange(200) < 20)


def counters_of(call, flags=SMALL):
    return only_op(call, **flags).counters


@pytest.mark.parametrize(
    ("source", "accesses"),
    {
        "a + b": 3 * N,
        "a * 2.0": 2 * N,
        "np.add(c, a, out=c)": 3 * N,
        "a + b[0]": 3 * N,
        "np.divmod(a, b)": 4 * N,
        "np.where(mask, a, 0)": 3 * N,
        "np.clip(a, 0, 1)": 2 * N,
        "np.add.outer(rows, rows)": 3 * 2500,
        "a.sum()": N + 1,
        "np.mean(a, axis=0)": N + 300,
        "a.max(-1, keepdims=True)": N + 200,
        "np.add.reduce(a)": N + 300,
        "a.reshape(2, 100, 300).sum((0, 2))": N + 100,
        "a.argmax(1)": N + 200,
        "a.cumsum()": 2 * N,
        "np.add.accumulate(a, 1)": 2 * N,
        "a.T.copy()": 2 * N,
        "a.astype('f4')": 2 * N,
        "a.T.ravel()": 2 * N,
        "np.copyto(c, a)": 2 * N,
        "c.fill(1)": N,
        "np.ones(N)": N,
        "c[:, 3] = rows[:1]": 201,
        "c[None, 5] = b[0]": 600,
        "np.concatenate([a, b], 1)": 4 * N,
        "np.stack([a, b], -1)": 4 * N,
        "np.column_stack([v, v])": 4 * N,
        "v[i]": 3 * N,
        "a.take(i)": 3 * N,
        "a[rows]": 50 + 2 * 50 * 300,
        "a[rows, columns]": 4 * 50,
        "np.take(a, columns, axis=1)": 50 + 2 * 50 * 200,
        "np.take_along_axis(a, ranks, 1)": 3 * N,
        "a[mask]": N + 2 * N // 4,
        "a[row_mask]": 200 + 2 * 180 * 300,
        "c[mask] = 1": N + N // 4,
        "c[rows] = b[0]": 50 + 2 * 50 * 300,
        "a[3, 4]": 1,
        "a[::2]": 0,
        "a.reshape(-1)": 0,
        "np.empty(N)": 0,
    }.items(),
)
def test_check_times_counts_each_element_read_or_written(source, accesses):
    ops = profiled(lambda: exec(source), **SMALL).ops
    assert [op.counters["cache_calls"] for op in ops] == [op.calls for op in ops]
    assert sum(op.counters["cache_accesses"] for op in ops) == accesses


@pytest.mark.parametrize(
    "source",
    [
        "a @ b.T",
        "np.sort(a)",
        "a.std()",
        "mask.any()",
        "a.argmax(0)",
        "np.add(a, b, out=c, where=mask)",
        "np.where(mask)",
        "a + [1.0] * 300",
        "v[[1, 2]]",
        "v.take(i, mode='clip')",
        "a.ravel('F')",
        "np.add(*[np.array([None], object)[:0]] * 2)",
    ],
)
def test_other_calls_are_not_modelled(source):
    op = max(profiled(lambda: exec(source), **SMALL).records, key=lambda record: record.first_at_ns)
    assert "cache_accesses" not in op.counters


@pytest.mark.parametrize(("step", "misses_each"), [(1, 1 / 8), (2, 1 / 4), (8, 1), (50, 1), (-1, 1 / 8)])
def test_a_stride_misses_once_a_line(step, misses_each):
    view = v[::step]
    counters = counters_of(view.sum)
    assert counters["cache_l1_misses"] == pytest.approx(view.size * misses_each, abs=2)
    assert counters["cache_tlb_misses"] == pytest.approx(v.nbytes / 4096, abs=3)


def test_a_transposed_copy_misses_at_every_read_unless_a_column_fits():
    tall, wide = np.ones((2000, 200)), np.ones((200, 2000))
    assert counters_of(tall.T.copy)["cache_l1_misses"] == pytest.approx(tall.size * (1 + 1 / 8), rel=0.01)
    assert counters_of(tall.T.copy)["cache_l2_misses"] == pytest.approx(tall.size * 2 / 8, rel=0.03)
    assert counters_of(wide.T.copy)["cache_l1_misses"] == pytest.approx(wide.size * 2 / 8, rel=0.01)


def test_arrays_that_are_all_transposed_are_walked_as_they_lie():
    assert counters_of(lambda: a.T + b.T)["cache_l1_misses"] == pytest.approx(3 * N / 8, abs=3)


def test_a_gather_follows_its_indices():
    table, in_order, scattered = np.ones(1 << 18), np.arange(N), np.arange(N) * 4099 % (1 << 18)
    assert counters_of(lambda: table.take(in_order))["cache_l1_misses"] == pytest.approx(3 * N / 8, abs=3)
    assert counters_of(lambda: table.take(scattered))["cache_l1_misses"] == pytest.approx(N * 1.25, rel=0.02)


@st.composite
def subscripts(draw, shape):
    def index_for(length):
        integers = st.integers(-length, length - 1)
        return (
            st.slices(length)
            | integers
            | arrays.arrays("i8", st.sampled_from([(3,), (2, 1)]), elements=integers)
        )

    items = [draw(index_for(length)) for length in shape[: draw(st.integers(1, len(shape)))]]
    if draw(st.booleans()):
        items.insert(draw(st.integers(0, len(items))), None)
    return tuple(items)


def lines_of(addresses):
    return set((np.ravel(addresses) // 64).tolist())


def lines_in(array):
    return lines_of(array.ctypes.data + array.itemsize * np.arange(array.size))


@given(st.permutations(range(3)), st.data())
def test_a_subscript_touches_the_lines_that_numpy_selects(axes, data):
    # Each element holds its own address.
    whole = np.arange(5 * 7 * 24).reshape(5, 7, 24)
    whole[...] = whole.ctypes.data + 8 * whole
    source = whole.transpose(axes)
    index = data.draw(subscripts(source.shape))
    indices = [item for item in index if isinstance(item, np.ndarray)]
    values = np.array(source[index], order="C")
    if values.size == 0:
        return
    touched = lines_of(values).union(*map(lines_in, indices))
    counters = counters_of(lambda: source.__setitem__(index, values), ENDLESS)
    assert counters["cache_l1_misses"] == len(touched | lines_in(values))
    if indices:
        results = []
        counters = counters_of(lambda: results.append(source[index]), ENDLESS)
        assert counters["cache_l1_misses"] == len(touched | lines_in(results[0]))


def test_a_large_op_is_sampled_and_close():
    huge = np.broadcast_to(np.ones(1 << 18, np.float32), (200, 1 << 18))
    counters = counters_of(huge.max, {**SMALL, "cache_geometry": "L1=32K/8,L2=512K/8,L3=4M/16,line=64"})
    assert counters["cache_sampled_calls"] == 1
    assert counters["cache_accesses"] == huge.size + 1
    assert counters["cache_l2_misses"] == pytest.approx(huge.size / 16, rel=0.01)
    assert counters["cache_l3_misses"] == pytest.approx(huge.shape[1] / 16, abs=3)


def test_each_call_counts_once_and_from_cold_whatever_the_reruns_and_threads():
    def add_thrice():
        for _ in range(3):
            np.add(short, short, out=short)

    def on_two_threads():
        thread = threading.Thread(target=add_thrice)
        thread.start()
        thread.join()
        add_thrice()

    short = np.zeros(64)
    for flags in ({}, {"warmup": 1, "rerun": 4}):
        counters = op_named(profiled(on_two_threads, **SMALL, **flags), "add").counters
        assert (counters["cache_accesses"], counters["cache_l1_misses"]) == (
            6 * 3 * 64,
            6 * len(lines_in(short)),
        )


@pytest.mark.slow
@pytest.mark.skipif(shutil.which("valgrind") is None, reason="valgrind is not installed")
def test_the_counts_are_within_a_tenth_of_cachegrinds(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from cache_model import cachegrind

    ratios = cachegrind.miss_ratios()
    assert ratios == dict.fromkeys(ratios, pytest.approx((1, 1), abs=cachegrind.TOLERANCE))
