"""Describes a traced CPU op by its recorded inputs, with the cost models that live ops use."""

import contextlib
import json
from itertools import zip_longest
from typing import Any, NamedTuple

from opprof import _native

# Each C++ type as PyTorch names it, with its size in bytes and its kind.
_DTYPES = {
    "bool": ("bool", 1, "b"),
    "unsigned char": ("uint8", 1, "i"),
    "signed char": ("int8", 1, "i"),
    **dict.fromkeys(("short", "short int"), ("int16", 2, "i")),
    "int": ("int32", 4, "i"),
    **dict.fromkeys(("long", "long int", "long long", "__int64"), ("int64", 8, "i")),
    **dict.fromkeys(("unsigned short", "short unsigned int"), ("uint16", 2, "i")),
    "unsigned int": ("uint32", 4, "i"),
    **dict.fromkeys(("unsigned long", "long unsigned int"), ("uint64", 8, "i")),
    "c10::Half": ("float16", 2, "f"),
    "c10::BFloat16": ("bfloat16", 2, "f"),
    "float": ("float32", 4, "f"),
    "double": ("float64", 8, "f"),
    **{f"c10::Float8_{f}": (f"float8_{f}", 1, "f") for f in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")},
    "c10::complex<c10::Half>": ("complex32", 4, "c"),
    "c10::complex<float>": ("complex64", 8, "c"),
    "c10::complex<double>": ("complex128", 16, "c"),
}
# A Python number among an op's operands is traced as a tensor of one of these, without axes.
_PYTHON_NUMBERS = {"float64": 0.0, "int64": 0}
_TENSOR_LIST = "TensorList"
_UNKNOWN = ...

# What becomes of an op that runs inside this one: it is its child, part of its own work, or impossible.
OPEN, OWNER, LEAF = "open", "owner", "leaf"


class Call(NamedTuple):
    """What the calls of one record have in common. The amounts are those of one call."""

    name: str
    library: str | None = None
    nesting: str = OPEN
    scope: tuple[str, ...] = ()  # What the op itself says of its place, below the ranges around it.
    dtypes: tuple[str, ...] | None = None
    layout: str | None = None
    shape: tuple[int, ...] | None = None
    shape_kind: str | None = None
    bytes_in: int | None = None
    bytes_out: int | None = None
    flops: float | None = None

    def amounts(self, calls: int) -> dict[str, Any]:
        """As a record's fields."""
        each = {"bytes_in": self.bytes_in, "bytes_out": self.bytes_out, "flops": self.flops}
        amounts = {name: amount * calls for name, amount in each.items() if amount is not None}
        if self.bytes_in is not None and self.bytes_out is not None:
            amounts["size_class"] = max(0, (self.bytes_in + self.bytes_out).bit_length() - 1)
        return amounts


def describe(name: str, *recorded: bytes) -> Call:
    """`recorded` is the JSON of the inputs' sizes, types, strides and values; any may be empty."""
    call = Call(name, "torch", OWNER if _native.aten_has_model(name) else OPEN)
    # Inputs that make no sense cost the op its description, not its time.
    with contextlib.suppress(ValueError, TypeError, RuntimeError, OverflowError):
        dims, types, strides, values = (json.loads(text or b"[]") for text in recorded)
        if len(dims) == len(types) > 0:
            return _described(call, list(zip_longest(types, dims, strides[: len(dims)], values[: len(dims)])))
    return call


def _described(call: Call, inputs: list[tuple[Any, ...]]) -> Call:
    arguments: list[Any] = []
    dtypes: list[str] = []
    for type_name, dims, strides, value in inputs:
        if type_name in _DTYPES:
            dtype, item_bytes, kind = _DTYPES[type_name]
            if dtypes and not dims and dtype in _PYTHON_NUMBERS:
                arguments.append(_PYTHON_NUMBERS[dtype])
                continue
            dtypes.append(dtype)
            arguments.append(_native.AtenTensor(dims, item_bytes, kind, strides or None))
        elif type_name == _TENSOR_LIST and dims:
            pairs = zip_longest(dims, strides or ())
            arguments.append([_native.AtenTensor(each, 4, "f", steps or None) for each, steps in pairs])
        else:
            arguments.append(_plain_value(type_name, value))

    cost: dict[str, Any] = dict(_native.aten_cost(call.name, arguments))
    if any(type_name == _TENSOR_LIST for type_name, *_ in inputs):
        # A trace does not say what type a list's tensors have.
        cost.update(bytes_in=None, bytes_out=None)
    if all(strides is None for _, _, strides, _ in inputs):
        cost["layout"] = None
    if cost.get("shape") is not None:
        cost["shape"] = tuple(cost["shape"])
    return call._replace(dtypes=tuple(dict.fromkeys(dtypes)) or None, **cost)


def _plain_value(type_name: str, text: Any) -> Any:
    if type_name == "" and text == "":
        return None
    with contextlib.suppress(ValueError, TypeError, AttributeError):
        if type_name == "Scalar":
            return _scalar(text)
        if type_name == "ScalarList" and text.startswith("["):
            items = [_scalar(item.strip()) for item in text[1:-1].split(",") if item]
            return _UNKNOWN if any(isinstance(item, float) for item in items) else items
    return _UNKNOWN


def _scalar(text: str) -> bool | int | float:
    if text in ("True", "False"):
        return text == "True"
    return int(text) if text.lstrip("-").isdigit() and abs(int(text)) < 2**63 else float(text)
