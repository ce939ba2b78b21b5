"""Draws the terminal table's rows, and the details under each."""

from collections.abc import Iterator, Sequence

from opprof.analysis.table.view import View
from opprof.render.names import shown_op_names
from opprof.render.text.columns import WIDE, brief_kinds
from opprof.render.text.details import shape_phrases, stack_phrases
from opprof.render.text.escaping import cut_end, padded, width_of
from opprof.render.text.layout import MARKS, Column, Layout
from opprof.render.text.marks import MarkedOp
from opprof.render.text.screen import Screen


def grid_lines(
    view: View, rows: Sequence[MarkedOp], columns: dict[str, Column], layout: Layout, screen: Screen
) -> Iterator[str]:
    names, under = _name_cells(view, rows, columns["Name"], layout.widths["Name"], screen)
    titles, body = [], []
    for key, width in layout.widths.items():
        column = columns[key]
        gap = "" if key == "Name" else " " if key == MARKS else " " * layout.gap
        title = column.title.rjust(width) if column.cut is None else padded(column.title, width)
        titles.append(gap + screen.paint(title, "bold green" if key == view.sort_column else "bold"))
        body.append(names if key == "Name" else [gap + cell for cell in _cells(column, width, screen)])

    rule = screen.paint(screen.glyph("─") * layout.width, "dim")
    yield "".join(titles).rstrip()
    yield rule
    for row, full_name, cells in zip(rows, under, zip(*body, strict=True), strict=True):
        yield "".join(cells).rstrip()
        for line in _details(view, row, full_name, layout, screen):
            yield screen.paint(line, "dim")
    yield rule


def _cells(column: Column, width: int, screen: Screen) -> list[str]:
    if column.cut is None:
        cells = [cell.rjust(width) for cell in column.cells]
    else:
        fitted = {cell: padded(column.cut(cell, width), width) for cell in set(column.cells)}
        cells = [fitted[cell] for cell in column.cells]
    return [screen.paint(cell, column.style) for cell in cells] if screen.styled else cells


def _name_cells(
    view: View, rows: Sequence[MarkedOp], column: Column, width: int, screen: Screen
) -> tuple[list[str], list[str]]:
    """Each row's first cell, and what did not fit in it, to go under the row."""
    cells = _cells(column, width, screen)
    key = view.contents.group_by
    if key == "line":
        return cells, [""] * len(rows)
    kinds = brief_kinds(rows, screen) if key is None and screen.width < WIDE else [""] * len(rows)
    under = []
    for index, (name, kind) in enumerate(zip(column.cells, kinds, strict=True)):
        room = width - width_of(name)
        if kind and width_of(kind) < room:
            cells[index] = f"{name} {screen.paint(padded(kind, room - 1), 'dim')}"
            under.append("")
        else:
            under.append(kind if room >= 0 else f"{name} {kind}".rstrip())
    return cells, under


def _details(view: View, row: MarkedOp, full_name: str, layout: Layout, screen: Screen) -> list[str]:
    lines = ["  " + cut_end(full_name, screen.width - 2, screen.glyph("…"))] if full_name else []
    if view.contents.group_by == "line":
        # What a line does is the point of this view, so a cut list is given again whole.
        names = ", ".join(shown_op_names(row.op))
        if width_of(screen.text(names)) > layout.widths.get("Ops", 0):
            lines += screen.paragraph("  ops     ", names)
    if phrase := row.first_phrase:
        lines += screen.paragraph("  first   ", phrase)
    if phrase := row.compile_phrase:
        lines += screen.paragraph("  compile ", phrase)
    if view.contents.group_by != "shape" and (shapes := shape_phrases(row.op)):
        lines += screen.hanging("  shapes  ", [f"{shape};" for shape in shapes[:-1]] + shapes[-1:])
    for index, frames in enumerate(stack_phrases(row.op)):
        pieces = frames[:1] + [f"{screen.glyph('←')} {frame}" for frame in frames[1:]]
        lines += screen.hanging(" " * 10 if index else "  stack   ", pieces)
    return lines
