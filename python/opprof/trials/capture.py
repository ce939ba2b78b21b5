"""Copies a running line's values. It runs none of the user's code, and holds on to none of their objects.

A value is pickled with the addresses of its arrays, and the memory there is copied apart. So strides survive,
and arrays that share memory share it in the trial too.
"""

import builtins
import collections
import ctypes
import inspect
import mmap
import pickle
import re
import sys
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from opprof.model import units
from opprof.trials import libraries

# For what is not an array's memory, such as a list of numbers.
MOST_PICKLE_BYTES = 32 << 20
MOST_ARRAYS = 100_000

# The descriptors of a slot, and of a named tuple's field.
_FIELD_TYPES = (MemberDescriptorType, type(vars(inspect.ArgInfo)["args"]))
_PLAIN_TYPES = (slice, range, complex, type(...), collections.OrderedDict, collections.deque)
_SPARSE_MODULES = tuple(f"scipy.sparse._{format}" for format in ("csr", "csc", "coo", "bsr", "dia"))
# Where a function is public, if it does not say so itself.
_HOMES = ("numpy", "numpy.random", "scipy.special", "torch.linalg", "torch.fft", "torch.nn.functional")
_MISSING = object()


class Span(NamedTuple):
    address: int
    size: int


@dataclass
class Values:
    """By path, as `x` or `self.weights`."""

    pickles: dict[str, bytes] = field(default_factory=dict)
    unkept: dict[str, str] = field(default_factory=dict)  # Why, as a clause that follows the path.
    spans: list[Span] = field(
        default_factory=list
    )  # Sorted and apart. Their bytes lie end to end in `memory`.
    modules: dict[str, set[str]] = field(default_factory=dict)  # Those that each pickle needs.

    def named_in(self, code: str) -> "Values":
        """Without the rest, a trial of NumPy code need not import PyTorch."""
        words = set(re.findall(r"\w+", code))
        paths = [path for path in self.pickles if path.partition(".")[0] in words]
        pickles = {path: self.pickles[path] for path in paths}
        return Values(pickles, self.unkept, self.spans, {path: self.modules[path] for path in paths})


class Capture(NamedTuple):
    values: Values
    memory: mmap.mmap
    checksums: dict[str, int]
    spans_of: dict[str, list[Span]]

    def share_memory(self, path: str, other: str) -> bool:
        spans = self.spans_of[path] + self.spans_of[other]
        return _size(_joined(spans)) < _size(spans)

    @property
    def size_bytes(self) -> int:
        return len(self.memory) + sum(map(len, self.values.pickles.values()))


class _Unkeepable(Exception):
    pass


def rebuilt(kind: str, *description: Any) -> Any:
    """Stands in a pickle for the trial's own way to make an array, a tensor or a library's object."""
    raise pickle.UnpicklingError("only a trial can read this")


def capture(paths: Iterable[str], scopes: Sequence[Mapping[str, Any]], most_bytes: int) -> Capture:
    """Earlier paths have the first call on `most_bytes`."""
    values = Values()
    spans_of: dict[str, list[Span]] = {}
    held: list[object] = []  # Another thread must not free an array before it is copied.
    for wanted in paths:
        path, value = _resolved(wanted, scopes)
        if value is _MISSING and "." in path:
            values.unkept[path] = "is no plain attribute"
        if value is _MISSING or path in values.pickles or path in values.unkept:
            continue
        pickler = _Pickler(held)
        try:
            data = pickler.dumps(value)
        except _Unkeepable as reason:
            values.unkept[path] = str(reason)
            continue
        except (RuntimeError, pickle.PicklingError):
            values.unkept[path] = "cannot be copied"
            continue
        spans = _joined([*values.spans, *pickler.spans])
        if _size(spans) + len(data) > most_bytes:
            own = units.size(_size(_joined(pickler.spans)) + len(data))
            values.unkept[path] = (
                f"is too large to keep ({own}; a line's values may take {units.size(most_bytes)})"
            )
            continue
        values.pickles[path], values.spans, spans_of[path] = data, spans, _joined(pickler.spans)
        values.modules[path] = pickler.modules
        most_bytes -= len(data)

    # Not from the heap: freeing a large block there changes how malloc serves the program afterwards.
    memory = mmap.mmap(-1, max(1, _size(values.spans)), flags=mmap.MAP_PRIVATE)
    for span in values.spans:
        memory.write(_bytes_at(span))
    checksums = {}
    for path, data in values.pickles.items():
        checksums[path] = zlib.crc32(data)
        for span in spans_of[path]:
            checksums[path] = zlib.crc32(_bytes_at(span), checksums[path])
    return Capture(values, memory, checksums, spans_of)


def is_library_module(value: object) -> bool:
    return issubclass(type(value), ModuleType) and libraries.is_trusted_module(_module_name(value))


def _module_name(module: object) -> str:
    return str(object.__getattribute__(module, "__dict__").get("__name__"))


def _resolved(path: str, scopes: Sequence[Mapping[str, Any]]) -> tuple[str, Any]:
    """Follows the attributes of the user's objects, and stops at the first value that is none of those."""
    name, *attributes = path.split(".")
    value = next((scope[name] for scope in scopes if name in scope), _MISSING)
    for attribute in attributes:
        if value is _MISSING or type(value) is property or is_library_module(value) or _is_data(type(value)):
            break
        name, value = f"{name}.{attribute}", _attribute(value, attribute)
    return name, value


def _attribute(owner: object, name: str) -> Any:
    """A property comes back as itself, and is refused later."""
    value = inspect.getattr_static(owner, name, _MISSING)
    if type(value) in _FIELD_TYPES and not issubclass(type(owner), type):
        try:
            return value.__get__(owner)
        except AttributeError:
            return _MISSING
    if value is _MISSING:
        # Where an `nn.Module` keeps what its `__getattr__` gives.
        for table_name in ("_parameters", "_buffers", "_modules"):
            table = inspect.getattr_static(owner, table_name, None)
            if type(table) in (dict, collections.OrderedDict) and name in table:
                return table[name]
    return value


def _is_data(kind: type) -> bool:
    """Whether its attributes are a library's or Python's, and not the user's."""
    if kind in (int, float, bool, str, list, tuple, dict, set, *_PLAIN_TYPES):
        return True
    return kind.__module__.partition(".")[0] in ("numpy", "scipy") or kind in _tensor_types()


def _tensor_types() -> tuple[type, ...]:
    parameter = getattr(sys.modules.get("torch.nn.parameter"), "Parameter", None)
    return () if parameter is None else (parameter, parameter.__base__)


class _Chunks:
    """A pickle in pieces that are too small for malloc to map."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []
        self._size = 0

    def write(self, data: Any) -> None:
        self._size += len(data)
        if self._size > MOST_PICKLE_BYTES:
            raise _Unkeepable(
                f"is too large to keep (over {units.size(MOST_PICKLE_BYTES)} of Python objects)"
            )
        self.pieces.append(bytes(data))


class _Pickler(pickle.Pickler):
    def __init__(self, held: list[object]) -> None:
        self._chunks = _Chunks()
        super().__init__(self._chunks, protocol=4)
        self._held = held
        self.spans: list[Span] = []
        self.modules: set[str] = set()

    def dumps(self, value: object) -> bytes:
        try:
            self.dump(value)
        finally:
            self.clear_memo()
        return b"".join(self._chunks.pieces)

    def reducer_override(self, value: Any) -> Any:
        """Pickle asks about all but exact numbers, strings, lists, tuples, sets and dicts."""
        kind, numpy = type(value), sys.modules.get("numpy")
        if value is rebuilt or kind in _PLAIN_TYPES or any(value is plain for plain in _PLAIN_TYPES):
            return NotImplemented
        if numpy and kind is numpy.ndarray:
            return self._array(value)
        if kind in _tensor_types():
            return self._tensor(value)
        if is_library_module(value):
            self.modules.add(_module_name(value))
            return rebuilt, ("module", _module_name(value))
        home = kind.__module__
        if numpy and issubclass(kind, numpy.dtype | numpy.generic) and home.startswith("numpy"):
            return NotImplemented
        if home in _SPARSE_MODULES or (home == "torch" and kind.__name__ in ("dtype", "Size", "device")):
            self.modules.add(home)
            return NotImplemented
        if home.startswith("numpy.random") and not callable(value):
            return NotImplemented
        if callable(value) and (found := _library_function(value)):
            self.modules.add(found[0])
            return rebuilt, ("function", *found)
        if kind is property or (callable(value) and not home.startswith("torch.nn")):
            raise _Unkeepable("is code that trials do not run")
        raise _Unkeepable(f"holds a {kind.__name__}, which trials do not copy")

    def _array(self, array: Any) -> Any:
        if array.dtype.hasobject or array.dtype.kind == "T":
            raise _Unkeepable("holds Python objects, which trials do not copy")
        address = array.__array_interface__["data"][0]
        self._add_span(array, address, array.shape, array.strides, array.itemsize)
        return rebuilt, ("array", address, array.shape, array.strides, array.dtype)

    def _tensor(self, tensor: Any) -> Any:
        torch = sys.modules["torch"]
        # A mode of the user's would see each of these calls.
        with torch._C.DisableTorchFunction():
            if not tensor.is_cpu:
                raise _Unkeepable("is not on the CPU")
            is_plain = tensor.layout is torch.strided and not (tensor.is_quantized or tensor.is_nested)
            if not is_plain or tensor.is_conj() or tensor.is_neg():
                raise _Unkeepable("is a kind of tensor that trials do not copy")
            shape, strides, item_bytes = tuple(tensor.shape), tensor.stride(), tensor.element_size()
            address = tensor.data_ptr()
            self._add_span(tensor, address, shape, [stride * item_bytes for stride in strides], item_bytes)
            self.modules.add("torch")
            return rebuilt, ("tensor", address, shape, strides, tensor.dtype, tensor.requires_grad)

    def _add_span(
        self, owner: object, address: int, shape: Sequence[int], strides: Sequence[int], item_bytes: int
    ) -> None:
        if len(self.spans) >= MOST_ARRAYS:
            raise _Unkeepable(f"is too large to keep (over {MOST_ARRAYS:,} arrays)")
        if all(shape) and item_bytes:
            if not address:
                raise _Unkeepable("has no memory of its own")
            reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
            below = sum(reach for reach in reaches if reach < 0)
            self.spans.append(Span(address + below, sum(map(abs, reaches)) + item_bytes))
            self._held.append(owner)


def _library_function(function: Any) -> tuple[str, str] | None:
    """Its module and name, if a trusted library has this very object under them."""
    home = type(function).__module__
    if home not in ("builtins", "abc") and not home.startswith(("numpy", "scipy", "torch._C", "_cython")):
        return None
    if inspect.ismethod(function) and not type(function.__self__).__module__.startswith("numpy"):
        return None
    name, module = getattr(function, "__name__", ""), getattr(function, "__module__", None)
    if name in libraries.BUILTINS and getattr(builtins, name) is function:
        return "builtins", name
    # NumPy's own pickles name private functions, such as `__generator_ctor`.
    if libraries.has_effects(name) and not str(module).startswith("numpy.random"):
        return None
    for place in (module, *_HOMES):
        loaded = sys.modules.get(str(place)) if libraries.is_trusted_module(place) else None
        if loaded is not None and vars(loaded).get(name) is function:
            return str(place), name
    return None


def _joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and span.address < joined[-1].address + joined[-1].size:
            start = joined[-1].address
            joined[-1] = Span(start, max(joined[-1].size, span.address + span.size - start))
        else:
            joined.append(span)
    return joined


def _size(spans: Iterable[Span]) -> int:
    return sum(span.size for span in spans)


_view_of_memory = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)
_READ_ONLY = 0x100  # PyBUF_READ


def _bytes_at(span: Span) -> memoryview:
    view: memoryview = _view_of_memory(span.address, span.size, _READ_ONLY)
    return view
