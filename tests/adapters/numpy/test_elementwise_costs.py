"""Operators, ufuncs, their methods and reductions. op_costs.operands has the arrays."""

import numpy as np
import pytest
from op_costs import cost, named_cost, op_of, table

from profiling import only_op

OPERATORS = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "//": "floor_divide",
    "%": "remainder",
    "**": "power",
    "&": "bitwise_and",
    "|": "bitwise_or",
    "^": "bitwise_xor",
    "<<": "left_shift",
    ">>": "right_shift",
}
COMPARISONS = {
    "<": "less",
    "<=": "less_equal",
    "==": "equal",
    "!=": "not_equal",
    ">": "greater",
    ">=": "greater_equal",
}


@pytest.mark.parametrize("form", ["i {} j", "i {}= j"])
@pytest.mark.parametrize("symbol", OPERATORS)
def test_an_operator_has_its_ufuncs_name(symbol, form):
    assert named_cost(form.format(symbol), "j = i + 1") == (OPERATORS[symbol], 192, 96, 12)


@pytest.mark.parametrize("symbol", COMPARISONS)
def test_a_comparison_writes_booleans(symbol):
    assert named_cost(f"v {symbol} w") == (COMPARISONS[symbol], 192, 12, 12)


@table(
    ("v / w", "divide", 192, 96, 12),
    ("-v", "negative", 96, 96, 12),
    ("~mask", "invert", 12, 12, 12),
    ("abs(z)", "absolute", 192, 96, 12),
    ("v ** 2", "square", 96, 96, 12),
    ("v * v", "multiply", 96, 96, 12),
    ("z * z", "multiply", 192, 192, 12),
    ("2 - v", "subtract", 96, 96, 12),
    ("v * np.float64(2)", "multiply", 96, 96, 12),
    ("f + v", "add", 144, 96, 12),
    ("divmod(v, w)", "divmod", 192, 192, 12),
    ("np.add(1.0, 2.0)", "add", 0, 8, 1),
    ("np.add([1.0, 2.0], [[1], [2], [3]])", "add", 40, 48, 6),
    ("np.add(v, w, out=f)", "add", 192, 48, 12),
    ("np.add(v, w, f)", "add", 192, 48, 12),
    ("np.add(v, 1, dtype='f4')", "add", 96, 48, 12),
    ("np.exp(1.0, out=v)", "exp", 0, 96, 12),
    ("np.add(v, w, out=f, where=mask)", "add", 12 + 64, 16, 4),
    ("np.multiply(v, v, out=w, where=mask)", "multiply", 12 + 32, 32, 4),
    ("np.add(v, w, out=f, where=False)", "add", 0, 0, 0),
    ("np.add(v, w, out=f, where=True)", "add", 192, 48, 12),
    ("np.logical_not(mask, out=mask, where=mask)", "logical_not", None, None, None),
    ("np.where(mask, v, 0)", "where", 108, 96, 0),
    ("np.clip(v, 2, w)", "clip", 192, 96, 24),
    ("v.clip(2, 3)", "clip", 96, 96, 24),
    ("np.round(v, 1)", "round", 96, 96, 12),
    ("np.outer(v, picks)", "outer", 120, 288, 36),
)
def test_elementwise(statement, expected):
    assert named_cost(statement) == expected


@table(
    ("np.add.reduce(m)", "add.reduce", 96, 32, 12),
    ("np.maximum.reduce(m, axis=None)", "maximum.reduce", 96, 8, 12),
    ("np.add.reduce(v, where=mask)", "add.reduce", 12 + 32, 8, 4),
    ("np.logical_or.reduce(mask)", "logical_or.reduce", None, 1, None),
    ("np.multiply.accumulate(v)", "multiply.accumulate", 96, 96, 12),
    ("np.subtract.outer(v, picks)", "subtract.outer", 120, 288, 36),
    ("np.add.at(v, picks, 1)", "add.at", 48, 24, 3),
    ("np.add.at(m, [0, 0], [1.0, 2.0, 3.0, 4.0])", "add.at", 16 + 32 + 64, 64, 8),
    ("np.negative.at(v, mask)", "negative.at", 12 + 32, 32, 4),
    ("np.add.reduceat(v, [0, 4])", "add.reduceat", 96 + 16, 16, 12),
    ("np.add.reduceat(v, [10])", "add.reduceat", 16 + 8, 8, 2),
    ("np.add.reduceat(v, picks)", "add.reduceat", 88 + 24, 24, 4 + 1 + 7),
    ("np.add.reduceat(m, [1, 3, 1], axis=1)", "add.reduceat", 72 + 24, 72, 3 * (2 + 1 + 3)),
    ("np.add.reduceat(v, range(3))", "add.reduceat", None, 24, None),
)
def test_ufunc_methods(statement, expected):
    assert named_cost(statement) == expected


@pytest.mark.parametrize("form", ["np.{}(m)", "m.{}()"])
@pytest.mark.parametrize(
    ("name", "per_element"),
    {
        "sum": 1,
        "prod": 1,
        "mean": 1,
        "min": 1,
        "max": 1,
        "argmin": 1,
        "argmax": 1,
        "var": 4,
        "std": 4,
    }.items(),
)
def test_a_reduction_is_one_row_as_function_or_method(name, per_element, form):
    assert named_cost(form.format(name)) == (name, 96, 8, 12 * per_element)


@table(
    ("m.sum(axis=0)", "sum", 96, 32, 12),
    ("np.sum(a=m, axis=1, keepdims=True)", "sum", 96, 24, 12),
    ("np.sum([1.0, 2.0, 3.0])", "sum", 24, 8, 3),
    ("mask.sum()", "sum", 12, 8, 12),
    ("f.mean()", "mean", 48, 4, 12),
    ("v.mean(where=mask)", "mean", 12 + 32, 8, 4),
    ("np.ptp(v)", "ptp", 96, 8, 24),
    ("np.trace(s)", "trace", 48, 8, 6),
    ("m.trace(2)", "trace", 16, 8, 2),
    ("np.trace(t, -1, axis1=1, axis2=2)", "trace", 32, 16, 4),
    ("np.cumsum(v, out=w)", "cumsum", 96, 96, 12),
    ("np.count_nonzero(v)", "count_nonzero", 96, 8, 12),
    ("np.bincount(i, v)", "bincount", 192, 24, 12),
    ("np.linalg.norm(m)", "linalg.norm", 96, 8, 24),
    ("np.linalg.norm(m, 2)", "linalg.norm", 96, 8, None),
    ("v.any()", "any", 96, 1, 12),
    ("mask.any()", "any", None, 1, None),
    ("np.all(mask)", "all", None, 1, None),
    ("mask.argmax()", "argmax", None, 8, None),
)
def test_reductions(statement, expected):
    assert named_cost(statement) == expected


@pytest.mark.skipif(not hasattr(np, "cumulative_sum"), reason="it needs NumPy 2.1")
@table(
    ("np.cumulative_sum(v)", "cumulative_sum", 96, 96, 12),
    ("np.var(v, mean=w)", "var", 192, 8, 48),
    ("np.quantile(v, 0.5, weights=w, method='inverted_cdf')", "quantile", 192, 8, None),
)
def test_reductions_of_numpy_2(statement, expected):
    assert named_cost(statement) == expected


def test_objects_have_no_count_of_operations():
    assert named_cost("a + a", "a = v.astype(object)") == ("add", 96, 96, None)


def test_a_subclass_costs_what_an_array_does():
    setup = "a = v.view(type('Tagged', (np.ndarray,), {}))"
    assert named_cost("a + w", setup) == ("add", 192, 96, 12)


def test_an_op_that_raises_is_counted_with_no_cost():
    op = op_of("try: v + m\nexcept ValueError: pass")
    assert (op.name, *cost(op)) == ("add", None, None, None)


@pytest.mark.parametrize("name", ["erf", "expit", "gammaln"])
def test_scipy_special(name):
    function = getattr(pytest.importorskip("scipy.special"), name)
    x = np.ones(10)
    op = only_op(lambda: function(x), rerun=2)
    assert (op.name, *cost(op), op.runs) == (name, 80, 80, 10, 3)
