"""Turns what was kept back into arrays and tensors, in memory of their own."""

import bisect
import importlib
import io
import pickle
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

from opprof.trials.capture import Values, rebuilt

# Vector loops care where an array starts within a cache line.
_ALIGNMENT = 64

# Of a copy's blocks: each one's index, and a range of its bytes.
Parts = list[tuple[int, slice]]


class Copy:
    """Everything that `values` makes shares this one copy of the arrays' memory."""

    def __init__(self, kept: Values, memory: bytes) -> None:
        self._kept = kept
        self._addresses = [span.address for span in kept.spans]
        self._pristine = []
        self._blocks = []
        offset = 0
        for address, size in kept.spans:
            self._pristine.append(np.frombuffer(memory, np.uint8, size, offset))
            block = np.empty(size + _ALIGNMENT, np.uint8)
            start = (address - block.ctypes.data) % _ALIGNMENT
            self._blocks.append(block[start : start + size])
            offset += size
        self.restore()

    def restore(self, parts: Parts | None = None) -> None:
        for at, part in ((at, slice(None)) for at in range(len(self._blocks))) if parts is None else parts:
            self._blocks[at][part] = self._pristine[at][part]

    def changed_parts(self) -> Parts:
        parts = []
        for at, (block, pristine) in enumerate(zip(self._blocks, self._pristine, strict=True)):
            if (differs := block != pristine).any():
                # Any element at either end may differ in its other bytes on another run.
                start, end = int(differs.argmax()), differs.size - int(differs[::-1].argmax())
                parts.append((at, slice(max(0, start - _ALIGNMENT), end + _ALIGNMENT)))
        return parts

    def as_memory(self) -> bytes:
        """For another `Copy` to start from."""
        return b"".join(block.data for block in self._blocks)

    def values(self) -> dict[str, Any]:
        """By path."""
        return {path: _Unpickler(data, self).load() for path, data in self._kept.pickles.items()}

    def rebuild(self, kind: str, *description: Any) -> Any:
        if kind == "module":
            return importlib.import_module(description[0])
        if kind == "function":
            return getattr(importlib.import_module(description[0]), description[1])
        return (self._array if kind == "array" else self._tensor)(*description)

    def _array(self, address: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any) -> Any:
        if not (all(shape) and dtype.itemsize):
            return np.empty(shape, dtype)
        return np.ndarray(shape, dtype, *self._place(address), strides)

    def _tensor(
        self, address: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any, requires_grad: bool
    ) -> Any:
        import torch

        if not all(shape):
            return torch.empty(shape, dtype=dtype, requires_grad=requires_grad)
        block, offset = self._place(address)
        count = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        flat = torch.frombuffer(block, dtype=dtype, count=count, offset=offset)
        return flat.as_strided(shape, strides).detach().requires_grad_(requires_grad)

    def _place(self, address: int) -> tuple[Any, int]:
        at = bisect.bisect_right(self._addresses, address) - 1
        return self._blocks[at], address - self._addresses[at]


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, copy: Copy) -> None:
        super().__init__(io.BytesIO(data))
        self._copy = copy

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._copy.rebuild if found is rebuilt else found


class Owner(SimpleNamespace):
    """Stands for an object of the user's, of which only some attributes were kept."""


def as_variables(values: dict[str, Any], owners: Iterable[str]) -> dict[str, Any]:
    """`owners` are paths whose attributes the code assigns."""
    variables: dict[str, Any] = {}
    for path, value in (*values.items(), *((owner, Owner()) for owner in owners)):
        *outer, name = path.split(".")
        table = variables
        for part in outer:
            owner = table.setdefault(part, Owner())
            table = vars(owner) if type(owner) is Owner else {}
        table.setdefault(name, value)
    return variables
