"""How far a fix's results are from the original's."""

import math
import pickle
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from opprof.model.rewrite import Changes
from opprof.trials.worker.copies import Owner

MOST_ERROR_IN_OTHER_PRECISION = 5e-2
# Rounding may cost this share of a dtype's digits: 5e-7 in float64, and 2e-3 in float32.
DIGITS_LOST = 0.6

_CHUNK = 1 << 20
_NUMBERS = (bool, int, float, complex, np.generic)


class Differs(Exception):
    """The text is a clause that says how."""


class Incomparable(Exception):
    """The text is a clause that says why."""


def max_error(original: Any, rewritten: Any, changes: Changes) -> float:
    """The largest difference in any array, over that array's largest value. 0 only for the same bits."""
    worst = 0.0
    for one, other in _pairs(original, rewritten):
        (left, dtype, epsilon), (right, other_dtype, _) = _plain(one), _plain(other)
        if left.shape != right.shape:
            raise Differs("gave another shape")
        if dtype != other_dtype and changes != "precision":
            raise Differs(f"gave {other_dtype} for {dtype}")
        # Equal values in another dtype are not the same bits.
        error = _error(left, right) or (sys.float_info.min if dtype != other_dtype else 0)
        allowed = epsilon ** (1 - DIGITS_LOST)
        if error > (max(allowed, MOST_ERROR_IN_OTHER_PRECISION) if changes == "precision" else allowed):
            raise Differs("gave other values")
        worst = max(worst, error)
    return worst


def leaves(value: Any) -> Iterator[Any]:
    """The arrays, tensors and numbers in a result."""
    return (leaf for leaf, _ in _pairs(value, value))


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _pairs(one: Any, other: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(one, (*_NUMBERS, np.ndarray)) and isinstance(other, (*_NUMBERS, np.ndarray)):
        # `*` means another thing to a `matrix`.
        if isinstance(one, np.matrix) != isinstance(other, np.matrix):
            raise Differs(f"gave a {type(other).__name__} for a {type(one).__name__}")
        yield one, other
    elif is_tensor(one) and is_tensor(other):
        if one.requires_grad != other.requires_grad:
            raise Differs("changed whether the result has a gradient")
        yield one, other
    elif isinstance(one, list | tuple) and isinstance(other, list | tuple):
        if len(one) != len(other):
            raise Differs("gave another length")
        if one and {*map(type, one), *map(type, other)} in ({float}, {int}):
            yield np.array(one), np.array(other)
            return
        for pair in zip(one, other, strict=True):
            yield from _pairs(*pair)
    elif isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        for key in one:
            yield from _pairs(one[key], other[key])
    elif isinstance(one, Owner) and isinstance(other, Owner):
        yield from _pairs(vars(one), {name: getattr(other, name, None) for name in vars(one)})
    elif hasattr(one, "tocsr") and hasattr(other, "tocsr") and not isinstance(one, type):
        yield from _pairs(_canonical(one), _canonical(other))
    elif isinstance(one, np.random.Generator) and isinstance(other, np.random.Generator):
        yield from _pairs(dict(one.bit_generator.state), dict(other.bit_generator.state))
    elif type(one) is not type(other):
        raise Differs(f"gave a {type(other).__name__} for a {type(one).__name__}")
    elif isinstance(one, str | bytes | set | frozenset | dict | slice | range):
        if isinstance(one, dict) or one != other:
            raise Differs("gave other values")
    elif one is not other and not _pickle_alike(one, other):
        raise Incomparable(f"trials cannot compare one {type(one).__name__} with another")


def _pickle_alike(one: Any, other: Any) -> bool:
    try:
        return pickle.dumps(one) == pickle.dumps(other)
    except (pickle.PicklingError, TypeError, AttributeError):
        return False


def _canonical(sparse: Any) -> tuple[Any, ...]:
    rows = sparse.tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return list(rows.shape), rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data


def _plain(value: Any) -> tuple[Any, str, float]:
    """As an array, with its dtype's name and epsilon."""
    if is_tensor(value):
        torch = sys.modules["torch"]
        is_inexact = value.is_floating_point() or value.is_complex()
        tensor = value.detach().to_dense().resolve_conj().resolve_neg()
        tensor = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
        return tensor.numpy(), str(value.dtype), torch.finfo(value.dtype).eps if is_inexact else 0
    array = np.asarray(value)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return array, array.dtype.name, float(np.finfo(array.dtype).eps) if array.dtype.kind in "fc" else 0


def _error(left: Any, right: Any) -> float:
    left, right = left.ravel(), right.ravel()
    if left.dtype.kind not in "fc" and right.dtype.kind not in "fc":
        return 0 if np.array_equal(left, right) else math.inf
    if left.dtype == right.dtype and np.array_equal(left.view(np.uint8), right.view(np.uint8)):
        return 0
    difference = largest = 0.0
    wide = np.result_type(left, right, np.float64)
    for start in range(0, left.size, _CHUNK):
        one, other = (array[start : start + _CHUNK].astype(wide) for array in (left, right))
        finite = np.isfinite(one) & np.isfinite(other)
        if not np.array_equal(one[~finite], other[~finite], equal_nan=True):
            return math.inf
        difference = max(difference, float(np.abs(one[finite] - other[finite]).max(initial=0)))
        largest = max(largest, float(np.abs(one[finite]).max(initial=0)))
    if not difference:
        # Equal values in other bits, as 0.0 and -0.0 are.
        return sys.float_info.min
    return difference / largest if largest else math.inf
