"""Draws any table in the terminal.

This does not use `rich.table`, which cannot drop columns and takes seconds for thousands of rows.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from opprof.model.paths import short_sources
from opprof.model.units import UNKNOWN
from opprof.render.text.escaping import (
    cut_end,
    cut_middle,
    cut_package_path,
    cut_path,
    padded,
    width_of,
    words_of,
    wrap,
)
from opprof.render.text.layout import MARKS, Widths, lay_out, path_widths, text_widths
from opprof.render.text.screen import Screen

LIBRARY_LINE = "LibraryLine"
_MOST_NAME_LINES = 3

# A label, and the pieces of text to wrap beside it.
Detail = tuple[str, Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class Table:
    """A narrow terminal keeps the `required` columns, and drops the `optional` sets first, from the last."""

    columns: Mapping[str, Sequence[str]]
    texts: Sequence[str]  # The columns that hold no figures. The first names the row.
    required: Collection[str]
    optional: Sequence[Sequence[str]] = ()
    kept_first: Sequence[str] = ()  # The order in which the other columns get room, if not their own.
    styles: Mapping[str, str] = field(default_factory=dict)  # By the text of a cell in the last text column.
    has_paths: bool = False  # Whether the rows' names are files.
    sort_column: str | None = None
    # Columns whose cells go under their row, with this label, if there is no room for them.
    never_lost: Mapping[str, str] = field(default_factory=dict)
    details: Sequence[Sequence[Detail]] = ()  # What goes under each row.
    minor_rows: Collection[int] = ()  # Those that are not worth a further line for their library line.
    indent: int = 8  # The room for a detail's label.
    details_style: str = "dim"
    legend: Sequence[str] = ()

    @property
    def paths(self) -> list[str]:
        return ["FileName", *(self.texts[:1] if self.has_paths else ())]


def table_lines(table: Table, screen: Screen, *, has_rules: bool = True) -> tuple[list[str], list[str]]:
    """The lines, and the titles of the columns that they have room for."""
    cells = {title: _cells(table, title, screen) for title in table.columns}
    optional = {title for titles in table.optional for title in titles}
    others = [title for title in dict.fromkeys([*table.kept_first, *cells]) if title not in optional]
    wanted = {title: _widths(table, title, column, screen) for title, column in cells.items()}
    layout = lay_out(wanted, table.required, others, table.optional, screen.width)

    header: list[str] = []
    body = []
    for title, width in layout.widths.items():
        gap = "" if not header else " " if title == MARKS else " " * layout.gap
        shown = screen.text(title)
        shown = padded(cut_end(shown, width, screen.glyph("…")), width) if title in table.texts else shown
        style = "bold green" if title == table.sort_column else "bold"
        header.append(gap + screen.paint(shown.rjust(width * (title not in table.texts)), style))
        body.append([gap + cell for cell in _fitted(table, title, cells[title], width, screen)])

    rule = [screen.paint(screen.glyph("─") * layout.width, "dim")] * has_rules
    lines = ["".join(header).rstrip(), *rule]
    name = table.texts[0]
    for index, row in enumerate(zip(*body, strict=True)):
        row_lines = ["".join(row).rstrip()]
        if width_of(cells[name][index]) > layout.widths[name] and name not in table.paths:
            # A name is never cut to its column. It gets its own line, and the figures follow on the next.
            whole = cut_middle(cells[name][index], _MOST_NAME_LINES * screen.width, screen.glyph("…"))
            row_lines[:0] = wrap([whole], screen.width)
        details = [
            *_lost_cells(table, index, cells, layout.widths),
            *(table.details[index] if table.details else ()),
        ]
        under = [
            line for label, pieces in details for line in screen.hanging(f"  {label:{table.indent}}", pieces)
        ]
        lines += row_lines + [screen.paint(line, table.details_style) for line in under]
    return lines + rule, list(layout.widths)


def _lost_cells(
    table: Table, index: int, cells: Mapping[str, Sequence[str]], widths: Mapping[str, int]
) -> list[Detail]:
    lost: dict[str, list[str]] = {}
    for title, label in table.never_lost.items():
        cell = cells[title][index] if title in cells and title not in widths else ""
        if cell not in ("", UNKNOWN) and not (title == LIBRARY_LINE and index in table.minor_rows):
            lost.setdefault(label, []).append(cell)
    return [(label, words_of("; ".join(parts))) for label, parts in lost.items()]


def _cells(table: Table, title: str, screen: Screen) -> list[str]:
    column = table.columns[title]
    if title in table.paths:
        # A relative path, such as a package's or a scope's, tells more than its last name.
        pairs = zip(column, short_sources(column), strict=True)
        column = [short if cell.startswith("/") else cell for cell, short in pairs]
    cells = list(map(screen.text, column))
    # A space for the missing prefix keeps seconds in line with ms.
    return cells if title in table.texts else [cell.replace(" s", "  s") for cell in cells]


def _widths(table: Table, title: str, cells: Sequence[str], screen: Screen) -> Widths:
    if title not in table.texts:
        width = max(map(len, (screen.text(title), *cells)))
        return Widths(width, width, width)
    if title in table.paths:
        return path_widths(title, cells)
    if title in table.never_lost:
        full = max(map(width_of, (title, *cells)))
        # A library line reads well without its inner folders. The others are whole, or else under their row.
        least = min(full, 40) if title == LIBRARY_LINE else full
        return Widths(least, least, full)
    return text_widths(screen.text(title), cells, is_name=title == table.texts[0])


def _fitted(table: Table, title: str, cells: Sequence[str], width: int, screen: Screen) -> list[str]:
    if title == MARKS:
        return [screen.paint(cell.ljust(width), "yellow") for cell in cells]
    if title not in table.texts:
        return [cell.rjust(width) for cell in cells]
    cut, style = (cut_path, "cyan") if title in table.paths else (cut_end, "")
    if title == LIBRARY_LINE:
        cut, style = cut_package_path, "dim"
    styles = table.styles if title == table.texts[-1] else {}
    is_name = title == table.texts[0] and cut is cut_end
    ellipsis = screen.glyph("…")
    return [
        screen.paint(padded(cut(cell, width, ellipsis), width), styles.get(cell, style))
        if not is_name or width_of(cell) <= width
        else " " * width
        for cell in cells
    ]
