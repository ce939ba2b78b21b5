"""The innermost loop that a library runs for a reduction or a broadcast, worked out from its operands."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from opprof.analysis.findings.operands import Array, Operands, axes_of
from opprof.analysis.findings.sites import Site
from opprof.analysis.traits import TORCH, is_streaming

LONGEST_REDUCED_RUN = 8
LONGEST_BROADCAST_RUN = 4
LEAST_RUNS = 500

_REDUCTIONS = "sum", "mean", "norm", "prod", "max", "min", "any", "all", "std", "var", "ptp", "count_nonzero"


class InnerLoop(NamedTuple):
    array: Array
    run: int
    reduced: tuple[int, ...] = ()  # The axes; none for a broadcast.

    @property
    def is_along_last_axis(self) -> bool:
        return self.array.shape[-1] == self.run


def short_loop_finder(site: Site) -> Callable[[Operands], InnerLoop | None]:
    if site.record.category == "reduction" and site.op in _REDUCTIONS:
        return lambda operands: _reduction_loop(site, operands)
    is_cheap = (
        site.record.category == "elementwise" and is_streaming(site.record) and "outer" not in site.name
    )
    return _broadcast_loop if is_cheap else lambda _: None


def reduced_axes(site: Site, operands: Operands) -> tuple[int, ...] | None:
    array = operands.array(0)
    if array is None:
        return None
    if site.library == TORCH:
        axis = operands.input(2 if site.op == "norm" else 1)
    else:
        axis = operands.options.get("axis", 0.0 if site.name.endswith(".reduce") else None)
    # `axis=None` is not recorded, and only the result tells it from a ufunc's default.
    return axes_of(axis if getattr(operands.result, "size", 1) > 1 else None, array.rank)


def _reduction_loop(site: Site, operands: Operands) -> InnerLoop | None:
    array, reduced = operands.array(0), reduced_axes(site, operands)
    if array is None or reduced is None or array.kind not in "biuf":
        return None
    # The library joins only axes that are all reduced, or all kept.
    run = _inner_run(array.shape, [array.strides], [axis in reduced for axis in range(array.rank)])
    return (
        InnerLoop(array, run, reduced)
        if run <= LONGEST_REDUCED_RUN and array.size >= LEAST_RUNS * run
        else None
    )


def _broadcast_loop(operands: Operands) -> InnerLoop | None:
    result, arrays = operands.result, operands.arrays
    if not isinstance(result, Array) or not arrays or any(array.rank > result.rank for array in arrays):
        return None
    spread = [
        (0,) * (result.rank - array.rank)
        + tuple(stride * (length > 1) for length, stride in zip(array.shape, array.strides, strict=True))
        for array in arrays
    ]
    run = _inner_run(result.shape, [result.strides, *spread], [True] * result.rank)
    return (
        InnerLoop(result, run) if run <= LONGEST_BROADCAST_RUN and result.size >= LEAST_RUNS * run else None
    )


def _inner_run(shape: Sequence[int], strides: Sequence[Sequence[int]], groups: Sequence[bool]) -> int:
    """The length of the innermost loop, once the axes that follow on in every array are joined."""
    axes = sorted((axis for axis in range(len(shape)) if shape[axis] > 1), key=lambda a: abs(strides[0][a]))
    run = 1
    for axis in axes:
        if groups[axis] != groups[axes[0]] or any(each[axis] != each[axes[0]] * run for each in strides):
            break
        run *= shape[axis]
    return run
