"""What the adapters record of a large call's operands, against NumPy's and PyTorch's own account of them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from made_profiles import printed
from opprof.analysis.findings.operands import OTHER_FORMS, OTHER_LENGTHS, Array, PythonList, parse
from profiling import profiled


def described(array):
    dtype = array.dtype.str.lstrip("<|") if array.dtype.isnative else array.dtype.str
    return Array(dtype, array.shape, array.strides, array.flags.c_contiguous)


def operands_in(work, name):
    records = [record for record in profiled(work).records if record.name == name]
    return [operands for record in records for counter in record.counters if (operands := parse(counter))]


@pytest.mark.parametrize("dtype", ["f8", ">f4", "i2", "c16"])
def test_arrays_options_and_the_result(dtype):
    array = np.ones((40, 60, 6), dtype)[::-1, ::2].transpose(2, 0, 1)
    (seen,) = operands_in(lambda: array.sum((0, -1), keepdims=True), "sum")
    assert seen.inputs == (described(array),)
    assert seen.options == {"axis": (0, -1), "keepdims": 1}
    assert (seen.result.shape, seen.result.dtype) == ((1, 40, 1), array.sum().dtype.str[1:])


def test_lists_numbers_and_a_table_that_is_hardly_read():
    table, rows = np.arange(5000), [[1.0] * 30] * 50
    assert operands_in(lambda: np.sum(rows), "sum")[0].inputs == (PythonList((50, 30)),)
    (seen,) = operands_in(lambda: [np.searchsorted(table, key) for key in range(9)], "searchsorted")
    assert seen.inputs == (described(table), "int")
    assert operands_in(lambda: table**-1.5 if table.fill(2) is None else 0, "power")[0].inputs[1] == -1.5


def test_ever_new_shapes_leave_few_descriptions_and_small_calls_none():
    array = np.ones(2000)
    assert len(operands_in(lambda: [array[:size].sum() for size in range(1100, 1900)], "sum")) == 4
    assert operands_in(lambda: array[:100].sum(), "sum") == []


@pytest.mark.parametrize(
    ("last", "counts"),
    [((1103,), (0, 0)), ((1200,), (1, 0)), ((2, 600), (0, 1))],
)
def test_a_record_counts_the_calls_that_it_has_no_description_of(last, counts):
    arrays = [np.ones(shape) for shape in (1100, 1101, 1102, 1103, last)]
    records = profiled(lambda: [np.negative(array) for array in arrays]).records
    assert counts == tuple(
        sum(it.counters.get(name, 0) for it in records) for name in (OTHER_LENGTHS, OTHER_FORMS)
    )


def test_pytorch_gives_its_schemas_arguments():
    torch = pytest.importorskip("torch")
    tensor = torch.ones(3, 2000).T
    (seen,) = operands_in(lambda: tensor.sum(1), "aten::sum")
    assert seen.inputs[:3] == (described(tensor.numpy()), (1,), 0)
    assert seen.result.shape == (2000,)


def test_the_byte_order_shows_also_where_one_line_meets_both():
    arrays = [np.ones(8, dtype) for dtype in ("f4", ">f4")] * 50
    profile = profiled(lambda: [(np.negative(array), array.sum()) for array in arrays])
    for name in ("negative", "sum"):
        assert {op.dtypes: op.calls for op in profile.ops if op.name == name} == {
            ("float32",): 50,
            (">f4", "float32"): 50,
        }
    assert ">f4" in printed(profile)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_subnormals_are_told_from_their_neighbours(dtype):
    def count(value):
        array = np.full((100, 100), value, dtype)
        return sum(op.counters.get("subnormal_calls", 0) for op in profiled(lambda: array.T.max(0)).ops)

    tiny = np.finfo(dtype).tiny
    assert [count(value) for value in (tiny / 2, -np.finfo(dtype).smallest_subnormal)] == [1, 1]
    assert [count(value) for value in (tiny, 0.0, -0.0, np.inf, np.nan, 1)] == [0] * 6


WORDS = "f8[3,2] f8[3][8,8] f8[0] f0[2] f8[,] f8[-] list[9] list[] ( ) -> axis= = 1 -1.5 1e+99 nan _ int é"


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=8))
def test_a_damaged_description_is_no_error(words):
    seen = parse(" ".join(["operands", *words]))
    assert seen is None or ("->" in words and all(array.size > 0 for array in seen.arrays))
