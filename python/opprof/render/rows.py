"""The report as lists of strings, in the form that Jittor's profiler returns."""

from operator import attrgetter

from opprof.analysis.sorting import COLUMNS
from opprof.analysis.view import View
from opprof.model.op import Op
from opprof.render import units
from opprof.render.details import shape_phrase


def to_rows(view: View) -> list[list[str]]:
    figures_of = attrgetter(*(COLUMNS[column] for column in view.columns[2:]))
    rows = [[op.name, _file_name(op), *map(units.plain, figures_of(op))] for op in view.ops]
    return [list(view.columns), *rows]


def _file_name(op: Op) -> str:
    lines = [op.source or ""]
    if any(len(record.stack) > 1 for record in op.records):
        frames = next(stack.frames for stack in op.stacks if stack.frames[0].source == op.source)
        lines += [frame.source for frame in frames[1:]]
    if any(record.shape is not None for record in op.records):
        lines += map(shape_phrase, op.shapes)
    return "\n".join(lines)
