"""A view's rows as a `Table`, and its legend. The terminal, Markdown and the page share them."""

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

from opprof.analysis.table.columns import ALWAYS, COLUMNS, FIGURES, SPARE, Column
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.imported import work_origin
from opprof.model.op import Op
from opprof.render.names import shown_names, shown_op_names
from opprof.render.text.details import (
    brief_shape_phrases,
    kind_phrase,
    names_and_kinds,
    shape_phrases,
    stack_phrases,
)
from opprof.render.text.escaping import words_of
from opprof.render.text.grid import LIBRARY_LINE, Detail, Table
from opprof.render.text.layout import MARKS
from opprof.render.text.marks import MarkedOp, source_cell

_OPS_NAMED, _OPS_IN_BRIEF = 12, 3
# In the brief table, only a row with this share of the time has anything under it.
_LEAST_SHARE_FOR_DETAILS = 0.03
_SHAPES_IN_BRIEF = 2


def op_table(
    view: View, rows: Sequence[MarkedOp], *, has_type_column: bool = True, arrow: str = "←"
) -> Table:
    """Without a column for them, dtypes and layout follow the name in short form."""
    key = view.contents.group_by
    texts = text_columns(view, [row.op for row in rows], has_type_column)
    priorities = {c.title: 1 if _is_asked_for(c, view) else c.priority for c in COLUMNS}
    minor = {n for n, row in enumerate(rows) if view.is_brief and _is_minor(view, row.op)}
    titles = sorted(priorities, key=priorities.__getitem__)
    spare = groupby((title for title in titles if priorities[title] >= SPARE), priorities.get)
    return Table(
        columns=texts | figure_columns(view, rows),
        texts=list(texts),
        required=[
            *(title for title in titles if priorities[title] == ALWAYS),
            "Type",
            MARKS,
            view.sort_column,
        ],
        optional=[[LIBRARY_LINE], *(list(alike) for _, alike in spare)],
        kept_first=titles if key == "line" else ["Ops", *titles],
        has_paths=key == "line",
        sort_column=view.order_column,
        # What a line does is the point of grouping by line.
        never_lost=({"Ops": "ops"} if key == "line" else {}) | {LIBRARY_LINE: "in"},
        details=[[] if n in minor else _details(view, row, arrow) for n, row in enumerate(rows)],
        minor_rows=minor,
    )


def text_columns(view: View, ops: Sequence[Op], has_type_column: bool) -> dict[str, list[str]]:
    key = view.contents.group_by
    columns = {"Name": shown_names(ops) if has_type_column or key else names_and_kinds(ops)}
    if key is None and has_type_column:
        columns["Type"] = [kind_phrase(op, brief=False) for op in ops]
    elif key not in (None, "op"):
        columns["Ops"] = [
            units.listed(shown_op_names(op), _OPS_IN_BRIEF if view.is_brief else _OPS_NAMED) for op in ops
        ]
    if key != "line":
        columns["FileName"] = list(map(source_cell, ops))
    if key in (None, "op", "line", "function"):
        columns[LIBRARY_LINE] = [op.library_source or "" for op in ops]
    return {title: cells for title, cells in columns.items() if title == "Name" or is_known(cells)}


def figure_columns(view: View, rows: Sequence[MarkedOp]) -> dict[str, list[str]]:
    """A column with no known figure is left out, unless it was asked for."""
    columns, ops = {}, [row.op for row in rows]
    for column in (column for column in FIGURES if column.exists(view.contents) and _is_shown(column, view)):
        cells = column.cells(ops, view.summary.total_ns)
        is_telling = is_known(cells) and any(map(column.adds_to, ops))
        if is_telling or column.priority == ALWAYS or column.title == view.sort_column:
            columns[column.title] = cells
        if column.attribute == "total_ns" and any(row.marks for row in rows):
            columns[MARKS] = [row.marks for row in rows]
    return columns


def is_known(cells: Sequence[str]) -> bool:
    return any(cell not in ("", units.UNKNOWN) for cell in cells)


def shown_figures(table: Table, shown: Collection[str]) -> dict[str, Sequence[str]]:
    return {title: table.columns[title] for title in shown if title not in (*table.texts, MARKS)}


def meanings(view: View, figures: Mapping[str, Sequence[str]]) -> list[str]:
    """Sentences that explain these columns."""
    explained = [column for column in FIGURES if column.meaning and is_known(figures.get(column.title, ()))]
    groups = groupby(explained, lambda column: column.brief_meaning if view.is_brief else column.meaning)
    origin = work_origin(view.contents)
    alike = {
        meaning.replace("modelled", origin): [column.title for column in group] for meaning, group in groups
    }
    return [f"{units.listed(titles)} {'are' if titles[1:] else 'is'} {key}." for key, titles in alike.items()]


def _is_asked_for(column: Column, view: View) -> bool:
    """Whether it goes with the sort column, or with one that is shown because it was recorded."""
    asked = (c for c in FIGURES if c.priority == ALWAYS and c.exists(view.contents))
    return bool(column.goes_with) and column.goes_with in (view.sort_column, *(c.title for c in asked))


def _is_shown(column: Column, view: View) -> bool:
    fits_mode = column.shown in ("always", "in brief" if view.is_brief else "in detail")
    return fits_mode or column.title == view.sort_column or _is_asked_for(column, view)


def _is_minor(view: View, op: Op) -> bool:
    return op.share_ns + (op.compile_ns or 0) < _LEAST_SHARE_FOR_DETAILS * view.summary.total_ns


def _details(view: View, row: MarkedOp, arrow: str) -> list[Detail]:
    op = row.op
    phrases = {"first": row.first_phrase, "compile": row.compile_phrase}
    details: list[Detail] = [(label, words_of(phrase)) for label, phrase in phrases.items() if phrase]
    if view.contents.group_by == "shape":
        shapes = []
    elif view.is_brief:
        # A view's or a relay's time does not depend on its shape.
        shapes = [] if op.relay or op.category == "view" else brief_shape_phrases(op, _SHAPES_IN_BRIEF)
    else:
        shapes = shape_phrases(op)
    if shapes:
        details.append(("shapes", [f"{shape};" for shape in shapes[:-1]] + shapes[-1:]))
    for index, frames in enumerate(stack_phrases(op)[: 1 if view.is_brief else None]):
        details.append(("" if index else "stack", frames[:1] + [f"{arrow} {frame}" for frame in frames[1:]]))
    return details
