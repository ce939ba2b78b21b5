"""Builds the terminal table's columns: which exist for a view, and how each may be cut."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from opprof.analysis.table.view import View
from opprof.model.units import UNKNOWN
from opprof.render.names import shown_name, shown_op_names
from opprof.render.text.details import kind_phrase
from opprof.render.text.escaping import cut_end, cut_middle, cut_path, width_of
from opprof.render.text.layout import MARKS, Column
from opprof.render.text.marks import OTHER_LINES, MarkedOp, has_other_lines
from opprof.render.text.screen import Screen

# From this width on, dtypes and layout are spelled out in a column of their own.
WIDE = 150

_LINE_NUMBER = re.compile(r":\d{1,31}\+?$")


def text_columns(view: View, rows: Sequence[MarkedOp], screen: Screen) -> dict[str, Column]:
    key = view.contents.group_by
    ops = [row.op for row in rows]
    ellipsis = screen.glyph("…")
    names = [screen.text(shown_name(op)) for op in ops]
    columns = {}

    if key in ("line", "scope"):
        columns["Name"] = _path_column(key.title(), names, ellipsis, whole=key == "scope")
    else:
        title = "Name" if key in (None, "op") else cut_end(screen.text(str(key).title()), 14, ellipsis)
        sized = names
        if key is None and screen.width < WIDE:
            sized = [
                f"{name} {kind}".rstrip() for name, kind in zip(names, brief_kinds(rows, screen), strict=True)
            ]
        columns["Name"] = _text_column(title, names, sized, 18, 30, partial(cut_middle, ellipsis=ellipsis))

    if key is None and screen.width >= WIDE:
        kinds = [screen.text(kind_phrase(op, brief=False)) for op in ops]
        if any(kinds):
            columns["Type"] = _text_column(
                "Type", kinds, kinds, 18, 26, partial(cut_end, ellipsis=ellipsis), "dim"
            )
    elif key not in (None, "op"):
        inside = [screen.text(", ".join(shown_op_names(op))) for op in ops]
        columns["Ops"] = _text_column(
            "Ops", inside, inside, 16, 16, partial(cut_end, ellipsis=ellipsis), "dim"
        )

    if key != "line" and any(op.source for op in ops):
        sources = [screen.text(op.source or UNKNOWN) + OTHER_LINES * has_other_lines(op) for op in ops]
        columns["FileName"] = _path_column("FileName", sources, ellipsis, whole=False)
    return columns


def brief_kinds(rows: Sequence[MarkedOp], screen: Screen) -> list[str]:
    return [screen.text(kind_phrase(row.op, brief=True)) for row in rows]


def number_columns(
    figures: dict[str, list[str]], rows: Sequence[MarkedOp], screen: Screen
) -> dict[str, Column]:
    columns = {}
    micro = screen.glyph("µ")
    for title, cells in figures.items():
        if title.endswith("Time") or title in ("Host", "Headroom"):
            # A space for the missing prefix keeps seconds in line with ms.
            cells = [cell.replace("µ", micro).replace(" s", "  s") for cell in cells]
        width = max(len(title), *map(len, cells))
        columns[title] = Column(title, cells, width, width, width)
        if title == "TotalTime" and (width := max(len(row.marks) for row in rows)):
            marks = [row.marks.ljust(width) for row in rows]
            columns[MARKS] = Column(MARKS, marks, width, width, width, style="yellow")
    return columns


def _text_column(
    title: str,
    cells: Sequence[str],
    sized: Sequence[str],
    least: int,
    snug: int,
    cut: Callable[[str, int], str],
    style: str = "",
) -> Column:
    widths = sorted(max(width_of(text), width_of(title)) for text in sized)
    # The odd long name is not worth a column of figures: it can go under its row.
    usual = widths[len(widths) * 4 // 5]
    short = max((width for width in widths if width <= least), default=0)
    return Column(title, cells, min(usual, least), max(min(usual, snug), short), widths[-1], cut, style)


def _path_column(title: str, paths: Sequence[str], ellipsis: str, *, whole: bool) -> Column:
    distinct = set(paths)
    full = max(len(title), *map(width_of, distinct))
    ends = distinct if whole else _telling_ends(distinct, ellipsis)
    snug = min(full, 30, max(len(title), *map(width_of, ends)))
    # Whatever else is cut, the line number and a few letters of the name stay.
    number_width = max((len(match[0]) for match in map(_LINE_NUMBER.search, distinct) if match), default=0)
    least = min(full, max(min(snug, 18 if whole else 14), number_width + 5))
    return Column(
        title,
        paths,
        least,
        max(least, snug),
        full,
        partial(cut_path, ellipsis=ellipsis),
        "" if whole else "cyan",
        is_path=not whole,
    )


def _telling_ends(paths: set[str], ellipsis: str) -> list[str]:
    """Each path's file name, with its folder too where two files share a name."""
    folders: dict[str, set[str]] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        folders.setdefault(name.partition(":")[0], set()).add(folder)
    ends = []
    for path in paths:
        folder, _, name = path.rpartition("/")
        shared = len(folders[name.partition(":")[0]]) > 1
        ends.append(f"{ellipsis}/{folder.rpartition('/')[2]}/{name}" if shared else name)
    return ends
