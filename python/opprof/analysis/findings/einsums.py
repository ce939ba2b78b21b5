"""Writes a broadcast product that is summed as one contraction."""

import ast
import math
import string
from collections.abc import Sequence
from dataclasses import dataclass

from opprof.analysis.findings.code.calls import indices_of, is_whole
from opprof.analysis.findings.operands import Array


@dataclass(frozen=True)
class Factor:
    """`axes` are those of the product that the array really has. It is broadcast along the others."""

    array: Array
    axes: tuple[int, ...]

    def bare(self, node: ast.expr, name: str) -> tuple[str, ast.expr]:
        """A template and its part, for the array without its axes of length 1."""
        dropped = tuple(axis for axis, length in enumerate(self.array.shape) if length == 1)
        if not dropped:
            return name, node
        if isinstance(node, ast.Subscript):
            new = [i for i in indices_of(node) if ast.unparse(i).rpartition(".")[2] in ("None", "newaxis")]
            if len(new) == len(dropped) and all(i in new or is_whole(i) for i in indices_of(node)):
                return name, node.value
        return f"{name}.squeeze({dropped if dropped[1:] else dropped[0]})", node


@dataclass(frozen=True)
class Contraction:
    left: Factor
    right: Factor
    shape: tuple[int, ...]  # The product's.
    summed: tuple[int, ...]

    @classmethod
    def of(cls, left: Array, right: Array, shape: Sequence[int], summed: tuple[int, ...]) -> "Contraction":
        def factor(array: Array) -> Factor:
            skipped = len(shape) - array.rank
            return Factor(array, tuple(skipped + at for at, length in enumerate(array.shape) if length > 1))

        return cls(factor(left), factor(right), tuple(shape), summed)

    @property
    def reuse(self) -> float:
        """How much larger the product is than either factor."""
        return math.prod(self.shape) / max(self.left.array.size, self.right.array.size)

    @property
    def is_matrix_product(self) -> bool:
        """Whether `tensordot` gives it, with the axes in the right order."""
        shared = tuple(axis for axis in self.left.axes if axis in self.right.axes)
        kept = [axis for axis in (*self.left.axes, *self.right.axes) if axis not in shared]
        return shared == self.summed and kept == sorted(kept)

    def templates(self, module: str, left: str, right: str) -> list[str]:
        """The likely best first. There are none if an axis has length 1 throughout, as that may be chance."""
        if 1 in self.shape or len(self.shape) > 26:
            return []
        kept = [axis for axis in range(len(self.shape)) if axis not in self.summed]
        a, b, result = (
            "".join(string.ascii_lowercase[at] for at in axes)
            for axes in (self.left.axes, self.right.axes, kept)
        )
        einsum = f"{module}.einsum('{a},{b}->{result}', {left}, {right}"
        einsums = [f"{einsum})", f"{einsum}, optimize=True)"] if module == "np" else [f"{einsum})"]
        if not self.is_matrix_product:
            return einsums[::-1] if self.reuse >= 4 else einsums
        axes = tuple([factor.axes.index(axis) for axis in self.summed] for factor in (self.left, self.right))
        if len(self.summed) == 1 and len(a) <= 2 and len(b) <= 2:
            first = left + ".T" * (axes[0] != [len(a) - 1])
            return [f"{first} @ {right}" + ".T" * (axes[1] != [0]), einsums[0]]
        if not kept and module == "np":
            return [einsums[0], f"np.tensordot({left}, {right}, {len(a)})"]
        return [f"{module}.tensordot({left}, {right}, {axes})", *einsums]
