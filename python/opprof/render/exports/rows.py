"""The report as lists of strings, in the form that Jittor's profiler returns."""

from operator import attrgetter

from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.op import Op
from opprof.render.text.details import shape_phrase


def to_rows(view: View) -> list[list[str]]:
    figures_of = attrgetter(*(column.attribute for column in view.columns[2:]))
    rows = [[op.name, _file_name(op), *map(units.plain, figures_of(op))] for op in view.sorted_ops]
    return [[column.title for column in view.columns], *rows]


def _file_name(op: Op) -> str:
    lines = [op.source or ""]
    has_stack = has_shape = False
    for record in op.records:
        has_stack |= len(record.stack) > 1
        has_shape |= record.shape is not None
    if has_stack:
        # A record with no calls may be the only one that has a line.
        frames = next((stack.frames for stack in op.stacks if stack.frames[0].source == op.source), ())
        lines += [frame.source for frame in frames[1:]]
    if has_shape:
        lines += map(shape_phrase, op.shapes)
    return "\n".join(lines)
