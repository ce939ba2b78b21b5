"""What a record's large calls were given. The adapters write it as the names of counters."""

import math
import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

PREFIX = "operands "
# Counters of what no description shows. csrc/include/opprof_operands.h explains them.
FOREIGN = "operands foreign"
WITH_GRADIENTS = "operands with gradients"
UNDER_AUTOCAST = "operands under autocast"
OTHER_LENGTHS = "operands left out, of other lengths"
OTHER_FORMS = "operands left out, of other forms"

_SIZES = r"\[([-\d,]*)\]"
_ARRAY = re.compile(rf"([<>]?[A-Za-z]\d{{1,9}}){_SIZES}(?:{_SIZES})?")
_LIST = re.compile(f"list{_SIZES}")
_NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?(e[-+]\d\d?)?")
_KIND_NAMES = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
_MOST_CHARACTERS = 2000


@dataclass(frozen=True)
class Array:
    """An array, a tensor, or a NumPy scalar."""

    dtype: str  # As `f8` or `>i4`.
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In bytes.
    is_row_major: bool

    @property
    def is_swapped(self) -> bool:
        return self.dtype[0] in "<>"

    @property
    def kind(self) -> str:
        return self.dtype[self.is_swapped]

    @property
    def item_bytes(self) -> int:
        return int(self.dtype[self.is_swapped + 1 :])

    @property
    def dtype_name(self) -> str:
        """As NumPy names it in the machine's byte order."""
        if self.kind == "b":
            return "bool"
        return f"{_KIND_NAMES[self.kind]}{8 * self.item_bytes}" if self.kind in _KIND_NAMES else self.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        return self.size * self.item_bytes

    @property
    def is_contiguous(self) -> bool:
        return self.is_row_major or self.strides[::-1] == _row_major(self.shape[::-1], self.item_bytes)

    def __str__(self) -> str:
        return " × ".join(f"{length:,}" for length in self.shape)


@dataclass(frozen=True)
class PythonList:
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


# A string is `int` or `float` for a Python number whose value was not kept, and `_` for anything else.
Value = Array | PythonList | float | str | tuple["Value", ...]


@dataclass(frozen=True)
class Operands:
    """PyTorch's arguments are all `inputs`, in the order of the op's schema."""

    inputs: tuple[Value, ...]
    options: Mapping[str, Value]
    result: Value

    @property
    def arrays(self) -> list[Array]:
        return [value for value in self.inputs if isinstance(value, Array) and value.rank]

    def input(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def array(self, position: int) -> Array | None:
        value = self.input(position)
        return value if isinstance(value, Array) and value.rank else None


def is_scalar(value: Value | None) -> bool:
    return (
        not value.rank if isinstance(value, Array) else isinstance(value, float) or value in ("int", "float")
    )


def described_by(counters: Mapping[str, float]) -> list[Operands]:
    """Each different set that a record's large calls were seen to have, the commonest first."""
    counts = sorted(counters.items(), key=lambda item: -item[1])
    return [operands for name, count in counts if count and (operands := parse(name))]


def form_of(value: Value | None, with_numbers: bool) -> Hashable:
    """All of it but the strides, and the lengths other than 1."""
    if isinstance(value, tuple):
        return tuple(form_of(item, with_numbers) for item in value)
    if isinstance(value, Array | PythonList):
        return getattr(value, "dtype", "list"), tuple(length == 1 for length in value.shape)
    return value if with_numbers or not isinstance(value, float) else "int"


def axes_of(value: Value | None, rank: int) -> tuple[int, ...] | None:
    """An option such as `axis=`, as ascending axes from 0. With no value, all of them."""
    if value is None or value == "_":
        return tuple(range(rank))
    items = value if isinstance(value, tuple) else (value,)
    axes = [int(item) % rank for item in items if isinstance(item, float) and -rank <= item < rank]
    return tuple(sorted(set(axes))) if axes and len(axes) == len(items) else None


@lru_cache(maxsize=4096)
def parse(counter: str) -> Operands | None:
    """None for another counter, or for one that is damaged."""
    if not counter.startswith(PREFIX) or len(counter) > _MOST_CHARACTERS:
        return None
    words = iter(counter.removeprefix(PREFIX).replace("=", "= ").split())
    inputs, options = [], {}
    try:
        while (word := next(words)) != "->":
            if word.endswith("="):
                options[word[:-1]] = _value(next(words), words)
            else:
                inputs.append(_value(word, words))
        return Operands(tuple(inputs), options, _value(next(words), words))
    except (StopIteration, ValueError):
        return None


def _value(word: str, rest: Iterator[str]) -> Value:
    if word == "(":
        return tuple([_item(item) for item in iter(lambda: next(rest, ")"), ")")])
    return _item(word)


def _item(word: str) -> Value:
    if match := _LIST.fullmatch(word):
        return PythonList(_shape(match[1], least=0))
    if match := _ARRAY.fullmatch(word):
        dtype, shape = match[1], _shape(match[2])
        row_major = _row_major(shape, int(dtype.lstrip("<>")[1:]))
        strides = row_major if match[3] is None else _integers(match[3])
        if len(strides) != len(shape):
            raise ValueError(word)
        return Array(dtype, shape, strides, strides == row_major)
    return float(word) if _NUMBER.fullmatch(word) else word


def _shape(text: str, least: int = 1) -> tuple[int, ...]:
    shape = _integers(text)
    if min(shape, default=1) < least or math.prod(shape) >= 2**63:
        raise ValueError(text)
    return shape


def _integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(","))) if text else ()


def _row_major(shape: tuple[int, ...], item_bytes: int) -> tuple[int, ...]:
    return tuple(item_bytes * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
