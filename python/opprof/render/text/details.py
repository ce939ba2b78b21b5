"""Words for what a row is, and for what goes under it: its shapes and stacks."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache

from opprof.model import units
from opprof.model.imported import is_imported_row
from opprof.model.op import Op, ShapeShare
from opprof.model.record import HOST_DEVICE, Frame, shape_text
from opprof.render.names import shown_names

STACKS_SHOWN = 3

_SIZED_DTYPE = re.compile(r"(bfloat|float|uint|int|complex)(\d+)")


def kind_phrase(op: Op, *, brief: bool) -> str:
    """What tells apart ops of one name: `float64 strided`, or briefly `f64 strided`."""
    return "" if is_imported_row(op.records[0]) else _kind_phrase(op.dtypes, op.layout, op.device, brief)


def name_and_kind(op: Op) -> str:
    return names_and_kinds([op])[0]


def names_and_kinds(ops: Sequence[Op]) -> list[str]:
    """For a table, in which no two kernels may share a name."""
    pairs = zip(shown_names(ops), ops, strict=True)
    return [name if op.is_group else f"{name} {kind_phrase(op, brief=True)}".rstrip() for name, op in pairs]


@lru_cache(maxsize=1024)
def _kind_phrase(dtypes: tuple[str, ...] | None, layout: str | None, device: str | None, brief: bool) -> str:
    words = (
        ",".join(_brief_dtype(dtype) if brief else dtype for dtype in dtypes or ()),
        None if brief and layout == "contiguous" else layout,
        None if device == HOST_DEVICE else device,
    )
    return " ".join(filter(None, words))


def _brief_dtype(dtype: str) -> str:
    match = _SIZED_DTYPE.fullmatch(dtype)
    return dtype if match is None else ("bf" if match[1] == "bfloat" else dtype[0]) + match[2]


def shape_phrase(shape: ShapeShare) -> str:
    return f"{shape}: {_usage(shape.count, shape.share)}"


def shape_phrases(op: Op) -> list[str]:
    distinct = {(record.shape, record.shape_kind) for record in op.records if record.shape is not None}
    if not distinct:
        return []
    phrases = [shape_phrase(shape) for shape in op.shapes]
    if len(distinct) > len(phrases):
        phrases.append(f"and {len(distinct) - len(phrases):,} more")
    return phrases


def brief_shape_phrases(op: Op, most: int) -> list[str]:
    """Short enough for one line: no counts, and no share for an only shape."""
    shapes = op.split(lambda r: None if r.shape is None else shape_text(r.shape, r.shape_kind))
    phrases = [
        text if not shapes[1:] or share is None else f"{text}: {share:.0%}" for text, _, _, share in shapes
    ]
    return phrases[:most] + [f"{len(phrases) - most:,} more"] * (len(phrases) > most)


def stack_phrases(op: Op) -> list[list[str]]:
    """The costliest stacks, each as its frames from the innermost out. Empty if none goes past the line."""
    if all(len(record.stack) < 2 for record in op.records):
        return []
    stacks = op.stacks
    phrases = [[_frame_phrase(frame) for frame in stack.frames] for stack in stacks[:STACKS_SHOWN]]
    if len(stacks) > 1:
        for frames, stack in zip(phrases, stacks, strict=False):
            frames[-1] += f": {_usage(stack.count, stack.share)}"
    if len(stacks) > STACKS_SHOWN:
        phrases.append([f"and {len(stacks) - STACKS_SHOWN:,} more"])
    return phrases


def _frame_phrase(frame: Frame) -> str:
    source = os.path.basename(frame.source)
    return f"{frame.function} ({source})" if frame.function else source


def _usage(calls: float, share: float | None) -> str:
    return units.counted(calls, "call") + ("" if share is None else f", {units.percent(share)}%")
