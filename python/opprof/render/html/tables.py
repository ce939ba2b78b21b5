"""The page's tables: the ops under each grouping, and any sheet."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from opprof.analysis.categories.assignment import categorised
from opprof.analysis.graphs import has_graphs, phases_of
from opprof.analysis.table.grouping import GROUP_KEYS, group_namer, grouped, label_names
from opprof.analysis.table.ops import ops_of
from opprof.analysis.table.summary import Summary, summarise
from opprof.analysis.table.view import View, make_view
from opprof.model.contents import Contents
from opprof.render.html.packing import packed
from opprof.render.html.row_details import details_of
from opprof.render.text import grid, heading
from opprof.render.text.details import kind_phrase
from opprof.render.text.layout import MARKS
from opprof.render.text.marks import legend, mark
from opprof.render.text.op_table import figure_columns, meanings, text_columns
from opprof.system.messages import printable

MOST_LABELS = 12
# Those that a narrow window can best do without.
_LAST_COLUMNS = ("MinTime", "MaxTime", "Input", "Output")

Table = dict[str, Any]


def views_by_key(view: View) -> dict[str | None, View]:
    """The view itself first, then the plain one and every grouping that tells some records apart."""
    contents = categorised(view.contents)
    views = {contents.group_by: view}
    for key in (None, *GROUP_KEYS, *label_names(contents)[:MOST_LABELS]):
        if key not in views and (regrouped := _telling_grouping(contents, key)):
            views[key] = _view_like(view, regrouped, view.summary)
    return views


def phase_views(view: View) -> dict[str, View]:
    """For a profile of graphs, each phase by itself: a prompt is not like a token."""
    phases = phases_of(view.contents) if has_graphs(view.contents) else []
    return {name: _view_like(view, part, summarise(part)) for name, part in phases if name and phases[1:]}


def _telling_grouping(contents: Contents, key: str | None) -> Contents | None:
    if key is None:
        return replace(contents, group_by=None)
    if key == "shape" and all(record.shape is None for record in contents.records):
        return None
    regrouped = grouped(contents, key)
    # One line still has its source to show.
    fewest = 1 if key == "line" and any(record.stack for record in contents.records) else 2
    return regrouped if len(set(map(group_namer(regrouped, key), regrouped.records))) >= fewest else None


def _view_like(view: View, contents: Contents, summary: Summary) -> View:
    return make_view(contents, summary, ops_of(contents), view.sort_column, bool(view.hidden_relays))


def op_table(view: View, phase: str | None = None) -> Table:
    # A row with no calls holds only a thread's counters.
    ops, key = [op for op in view.ops if op.calls or op.share_ns], view.contents.group_by
    rows = [mark(view, op) for op in ops]
    texts = text_columns(view, ops, has_type_column=True)
    if "Type" in texts:
        texts["Type"] = [kind_phrase(op, brief=True) for op in ops]
    # A running sum would be false once the rows are sorted or filtered.
    figures = {title: cells for title, cells in figure_columns(view, rows).items() if title != "Cum%"}
    ordered = sorted((texts | figures).items(), key=lambda item: item[0] in _LAST_COLUMNS)
    columns = [_column(title or "Marks", cells, is_text=title in (*texts, MARKS)) for title, cells in ordered]
    table = {
        "columns": columns,
        "paths": ["Name" if key == "line" else "FileName"],
        "sorted": view.order_column,
        "shares": [round(view.share(op.share_ns) or 0, 9) for op in ops],
        "relays": [index for index, op in enumerate(ops) if op.relay],
        "fullNames": [
            printable(op.name) if name != op.name else "" for op, name in zip(ops, texts["Name"], strict=True)
        ],
        "marks": [
            [symbol, printable(meaning)] for symbol, meaning in legend(view, rows, figures, key != "line")
        ],
        "legend": heading.omissions(view, len(view.ops)) + meanings(view, figures),
    }
    return {
        "by": printable((key or "op and type") + (f", in {phase} alone" if phase else "")),
        "table": packed(table),
        "details": packed([details_of(row) for row in rows]),
    }


def sheet_table(sheet: grid.Table, rows_at_first: int | None = None) -> Table:
    table = {
        "columns": [
            _column(title, cells, is_text=title in sheet.texts) for title, cells in sheet.columns.items()
        ],
        "paths": sheet.paths,
        "rowsAtFirst": rows_at_first,
        # The terminal's styles end in their colour.
        "tones": {cell: style.rpartition(" ")[2] for cell, style in sheet.styles.items()},
        "legend": list(map(printable, sheet.legend)),
    }
    return {"table": packed(table)}


def _column(title: str, cells: Iterable[str], *, is_text: bool) -> dict[str, Any]:
    return {"title": printable(title), "isText": is_text, "cells": list(map(printable, cells))}
