"""The page's tables: the ops under each grouping, and any sheet."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from opprof.analysis.grouping import GROUP_KEYS, group_namer, label_names
from opprof.analysis.ops import ops_of
from opprof.analysis.view import View, make_view
from opprof.model.op import Op
from opprof.render import heading, units
from opprof.render.details import kind_phrase
from opprof.render.figures import figure_columns, is_known, model_sentences
from opprof.render.html.row_details import details_of
from opprof.render.marks import OTHER_LINES, has_other_lines, legend, mark
from opprof.render.names import shown_name, shown_op_names
from opprof.render.sheet import Sheet
from opprof.render.text import printable

MOST_LABELS = 12
_OPS_NAMED = 6

Table = dict[str, Any]


def views_by_key(view: View) -> dict[str | None, View]:
    """The view itself first, then the plain one and every grouping that tells some records apart."""
    contents = view.contents
    views = {contents.group_by: view}
    for key in (None, *GROUP_KEYS, *label_names(contents)[:MOST_LABELS]):
        # One line still has its source to show.
        fewest = 1 if key == "line" and any(record.stack for record in contents.records) else 2
        if key in views or (key and len(set(map(group_namer(contents, key), contents.records))) < fewest):
            continue
        regrouped = replace(contents, group_by=key)
        hides = bool(view.hidden_relays)
        views[key] = make_view(regrouped, view.summary, ops_of(regrouped), view.sort_column, hides)
    return views


def op_table(view: View) -> Table:
    ops, key = view.ops, view.contents.group_by
    rows = [mark(view, op) for op in ops]
    texts = {"Name": list(map(shown_name, ops))}
    if key is None:
        texts["Type"] = [kind_phrase(op, brief=False) for op in ops]
    elif key != "op":
        texts["Ops"] = list(map(_ops_inside, ops))
    if key != "line":
        texts["FileName"] = [(op.source or "") + OTHER_LINES * has_other_lines(op) for op in ops]
    # A running sum would be false once the rows are sorted or filtered.
    figures = {title: cells for title, cells in figure_columns(view, ops).items() if title != "Cum%"}
    figures = {title: cells for title, cells in figures.items() if is_known(cells)}
    cells = [cell for column in figures.values() for cell in column]

    columns = [_column(title, cells, is_text=True) for title, cells in texts.items() if any(cells)]
    for title, column in figures.items():
        columns.append(_column(title, column, is_text=False))
        if title == "TotalTime" and any(row.marks for row in rows):
            columns.append(_column("Marks", [row.marks for row in rows], is_text=True))
    return {
        "by": printable(key or "op and type"),
        "columns": columns,
        "paths": ["Name" if key == "line" else "FileName"],
        "sorted": view.sort_column,
        "shares": [round(view.share(op.share_ns) or 0, 9) for op in ops],
        "details": [details_of(row) for row in rows],
        "marks": [
            [symbol, printable(meaning)] for symbol, meaning in legend(view, rows, cells, key != "line")
        ],
        "legend": heading.omissions(view, len(ops)) + model_sentences(figures),
    }


def sheet_table(sheet: Sheet) -> Table:
    return {
        "columns": [
            _column(title, cells, is_text=title in sheet.texts) for title, cells in sheet.columns.items()
        ],
        "paths": ["FileName", *(sheet.texts[:1] if sheet.has_paths else ())],
        # The terminal's styles end in their colour.
        "tones": {cell: style.rpartition(" ")[2] for cell, style in sheet.styles.items()},
        "legend": list(map(printable, sheet.legend)),
    }


def _column(title: str, cells: Iterable[str], *, is_text: bool) -> dict[str, Any]:
    return {"title": printable(title), "isText": is_text, "cells": list(map(printable, cells))}


def _ops_inside(group: Op) -> str:
    names: Sequence[str] = shown_op_names(group)
    more = f" and {units.count(len(names) - _OPS_NAMED)} more" if len(names) > _OPS_NAMED else ""
    return ", ".join(names[:_OPS_NAMED]) + more
