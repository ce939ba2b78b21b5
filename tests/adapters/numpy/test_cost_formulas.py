"""Costs of random calls, against the addresses that their operands cover."""

import math
import operator

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from op_costs import cost, cost_of

from profiling import only_op

quickly = settings(max_examples=50)

DTYPES = st.sampled_from(["int8", "uint16", "int64", "float16", "float32", "float64", "complex128"])
SHAPES = arrays.array_shapes(min_dims=1, max_dims=3, min_side=0, max_side=5)
FULL_SHAPES = arrays.array_shapes(min_dims=1, max_dims=3, min_side=1, max_side=5)


def broadcasting(count):
    return arrays.mutually_broadcastable_shapes(
        num_shapes=count, min_dims=1, max_dims=3, min_side=0, max_side=4
    )


@st.composite
def views(draw, shape, dtypes=DTYPES, may_repeat=True):
    """An array of ones with memory of its own: permuted, stepped, reversed or broadcast."""
    steps = [draw(st.sampled_from([1, 1, 1, 2, -1, -3])) for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    whole = np.ones([shape[axis] * abs(steps[axis]) for axis in order], draw(dtypes))
    view = whole.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    return np.broadcast_to(view[:1], shape) if may_repeat and draw(st.integers(0, 4)) == 0 else view


def covered_bytes(*operands):
    """Lists the address of every element."""
    sizes = {}
    for array in operands:
        for index in np.ndindex(array.shape):
            offset = sum(at * stride for at, stride in zip(index, array.strides, strict=True))
            sizes[array.ctypes.data + offset] = array.itemsize
    return sum(sizes.values())


def layout_of(*operands):
    in_one_order = any(all(array.flags[order] for array in operands) for order in "CF")
    return "contiguous" if in_one_order else "strided"


def dtypes_of(*operands):
    return tuple(dict.fromkeys(array.dtype.name for array in operands))


@quickly
@given(st.data(), broadcasting(2), st.sampled_from([np.add, np.multiply, np.equal]))
def test_a_binary_ufunc(data, shapes, ufunc):
    a, b = (data.draw(views(shape)) for shape in shapes.input_shapes)
    result = ufunc(a, b)
    op = only_op(lambda: ufunc(a, b), record_shape=1)
    assert cost(op) == (covered_bytes(a, b), result.nbytes, result.size)
    assert (op.dtypes, op.layout) == (dtypes_of(a, b, result), layout_of(a, b, result))
    assert op.shapes[0].shape == max(a, b, result, key=np.size).shape


@quickly
@given(st.data(), broadcasting(3))
def test_out_sets_the_size_and_the_dtype(data, shapes):
    a, b = (data.draw(views(shape, st.sampled_from(["i1", "f4"]))) for shape in shapes.input_shapes[:2])
    out = data.draw(views(shapes.result_shape, st.sampled_from(["f4", "c16"]), may_repeat=False))
    op = only_op(lambda: np.add(a, b, out=out))
    assert cost(op) == (covered_bytes(a, b), out.nbytes, out.size)
    assert (op.dtypes, op.layout) == (dtypes_of(a, b, out), layout_of(a, b, out))


@quickly
@given(st.data(), FULL_SHAPES, st.booleans())
def test_where_counts_the_selected_elements(data, shape, twice_the_same):
    a = data.draw(views(shape, may_repeat=False))
    b = a if twice_the_same else data.draw(views(shape, may_repeat=False))
    mask_shape = [data.draw(st.sampled_from([1, side])) for side in shape]
    mask = data.draw(arrays.arrays(bool, mask_shape)).T.copy().T
    out = np.zeros(shape, complex)
    found = cost_of(lambda: np.add(a, b, out=out, where=mask, dtype=complex))
    written = np.count_nonzero(out)
    read_per_element = a.itemsize + (0 if twice_the_same else b.itemsize)
    assert found == (mask.size + written * read_per_element, written * 16, written)


@quickly
@given(st.data(), FULL_SHAPES, st.sampled_from([1, 2]))
def test_shifted_windows_share_what_they_overlap(data, shape, step):
    grid = np.ones([side * step + 3 for side in shape])

    def window():
        starts = [data.draw(st.integers(0, 3)) for _ in shape]
        return grid[tuple(slice(at, at + side * step, step) for at, side in zip(starts, shape, strict=True))]

    a, b = window(), window()
    assert cost_of(lambda: a - b) == (covered_bytes(a, b), a.nbytes, a.size)


@quickly
@given(st.integers(1, 20), st.integers(0, 20), st.integers(1, 3))
def test_sliding_windows_read_each_element_once(width, spare, step):
    windows = np.lib.stride_tricks.sliding_window_view(np.ones(width + spare), width)[::step]
    assert cost_of(lambda: windows.sum(axis=1)) == (covered_bytes(windows), 8 * len(windows), windows.size)


@quickly
@given(st.data(), SHAPES, st.booleans())
def test_a_sum(data, shape, keepdims):
    a = data.draw(views(shape))
    axis = data.draw(st.none() | arrays.valid_tuple_axes(len(shape)))
    found = cost_of(lambda: a.sum(axis, keepdims=keepdims))
    assert found == (covered_bytes(a), a.sum(axis).nbytes, a.size)


@quickly
@given(st.lists(st.integers(0, 8), min_size=1, max_size=6), st.sampled_from(["i4", "i8"]))
def test_reduceat(starts, dtype):
    indices = np.array(starts, dtype)
    # Row i of this has a 1 for each element that segment i takes.
    taken = np.add.reduceat(np.eye(9), indices)
    a = np.ones(9)
    expected = (8 * taken.any(axis=0).sum() + indices.nbytes, 8 * len(starts), taken.sum())
    assert cost_of(lambda: np.add.reduceat(a, indices)) == expected


@quickly
@given(st.data(), arrays.mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, max_side=4))
def test_a_matmul(data, shapes):
    a, b = (data.draw(views(shape)) for shape in shapes.input_shapes)
    result = a @ b
    assert cost_of(lambda: a @ b) == (covered_bytes(a, b), result.nbytes, 2 * result.size * a.shape[-1])


@quickly
@given(st.data(), FULL_SHAPES, DTYPES)
def test_assigning_to_a_basic_index(data, shape, dtype):
    target = np.zeros(shape, dtype)
    index = data.draw(arrays.basic_indices(shape, allow_newaxis=True))
    value = np.ones(np.shape(target[index]), np.int16)
    found = cost_of(lambda: operator.setitem(target, index, value))
    assert found == (value.nbytes, np.count_nonzero(target) * target.itemsize, 0)


@st.composite
def advanced_indices(draw, shape):
    """Slices and index arrays that broadcast together, or a mask of the first axes."""
    if draw(st.booleans()):
        return (draw(arrays.arrays(bool, shape[: draw(st.integers(1, len(shape)))])),)
    index_shapes = draw(broadcasting(len(shape))).input_shapes
    index = [np.zeros(index_shape, draw(st.sampled_from(["i2", "i8"]))) for index_shape in index_shapes]
    for axis in draw(st.sets(st.sampled_from(range(len(shape))), max_size=len(shape) - 1)):
        index[axis] = draw(st.slices(shape[axis]))
    return tuple(index)


@quickly
@given(st.data(), FULL_SHAPES)
def test_gathers_and_scatters(data, shape):
    a = data.draw(views(shape, may_repeat=False))
    index = data.draw(advanced_indices(shape))
    index_bytes = sum(item.nbytes for item in index if isinstance(item, np.ndarray))
    named_bytes = a[index].nbytes
    assert cost_of(lambda: a[index]) == (index_bytes + named_bytes, named_bytes, 0)
    assert cost_of(lambda: operator.setitem(a, index, 0)) == (index_bytes, named_bytes, 0)


@quickly
@given(st.data(), SHAPES, st.integers(1, 12))
def test_a_concatenation(data, shape, count):
    parts = [data.draw(views(shape)) for _ in range(count)]
    assert cost_of(lambda: np.concatenate(parts)) == (covered_bytes(*parts), np.concatenate(parts).nbytes, 0)


@quickly
@given(st.lists(st.integers(2, 4), min_size=4, max_size=4), st.data())
def test_an_einsum_of_two_operands(sides, data):
    lengths = dict(zip("ijkl", sides, strict=True))
    terms = [data.draw(st.lists(st.sampled_from("ijkl"), min_size=1, unique=True)) for _ in range(2)]
    letters = sorted({*terms[0], *terms[1]})
    kept = data.draw(st.lists(st.sampled_from(letters), unique=True))
    a, b = (np.ones([lengths[letter] for letter in term]) for term in terms)
    subscripts = "{},{}->{}".format(*map("".join, [*terms, kept]))
    result = np.einsum(subscripts, a, b)
    products = math.prod(lengths[letter] for letter in letters)
    additions = products if len(kept) < len(letters) else 0
    assert cost_of(lambda: np.einsum(subscripts, a, b)) == (
        a.nbytes + b.nbytes,
        result.nbytes,
        products + additions,
    )
