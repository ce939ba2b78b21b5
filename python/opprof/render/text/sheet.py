"""A small report of any kind: a heading, one table and notes, for a terminal or as Markdown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from opprof.render.text.escaping import cut_end, cut_middle, cut_path, for_markdown, padded, width_of
from opprof.render.text.layout import Column, lay_out
from opprof.render.text.screen import Screen

_LEAST_TEXT_WIDTH = 16
_SNUG_TEXT_WIDTH = 28


@dataclass(frozen=True)
class Sheet:
    """A narrow terminal keeps the `required` columns, and drops the `optional` sets first, from the last."""

    heading: Sequence[tuple[str, str]]  # An empty title continues the one above.
    columns: Mapping[str, Sequence[str]]
    texts: Sequence[str]  # The columns that hold no figures. The first names the row.
    required: Sequence[str]
    optional: Sequence[Sequence[str]] = ()
    legend: Sequence[str] = ()
    notes: Sequence[str] = ()
    styles: Mapping[str, str] = field(default_factory=dict)  # By the text of a cell in the last text column.
    has_paths: bool = False


def sheet_to_terminal(sheet: Sheet, screen: Screen) -> str:
    indent = max(len(title) for title, _ in sheet.heading) + 2
    lines = [
        line
        for title, words in sheet.heading
        for line in screen.paragraph(title.ljust(indent), words, "bold")
    ]
    lines.append("")
    legend = list(sheet.legend)
    if sheet.columns[sheet.texts[0]]:
        table, dropped = _table(sheet, screen)
        lines += table
        legend += [f"A wider terminal adds {', '.join(dropped)}."] if dropped else []
    lines += [screen.paint(line, "dim") for sentence in legend for line in screen.paragraph("", sentence)]
    lines += [line for note in sheet.notes for line in screen.paragraph("Note: ", note, "bold yellow")]
    return "\n".join(lines) + "\n"


def _table(sheet: Sheet, screen: Screen) -> tuple[list[str], list[str]]:
    """Its lines, and the columns that did not fit."""
    columns = {title: _column(sheet, title, screen) for title in sheet.columns}
    optional = {title for titles in sheet.optional for title in titles}
    important = [title for title in columns if title not in optional and title not in sheet.required]
    layout = lay_out(columns, sheet.required, important, sheet.optional, screen.width)
    titles, body = [], []
    for key, width in layout.widths.items():
        column = columns[key]
        title, *cells = (
            cell.rjust(width) if column.cut is None else padded(column.cut(cell, width), width)
            for cell in (column.title, *column.cells)
        )
        if key == sheet.texts[-1]:
            cells = [screen.paint(cell, sheet.styles.get(cell.strip(), "")) for cell in cells]
        titles.append(screen.paint(title, "bold"))
        body.append(cells)
    rule = screen.paint(screen.glyph("─") * layout.width, "dim")
    header, *rows = ((" " * layout.gap).join(cells).rstrip() for cells in (titles, *zip(*body, strict=True)))
    return [header, rule, *rows, rule], [title for title in columns if title not in layout.widths]


def _column(sheet: Sheet, title: str, screen: Screen) -> Column:
    cells = list(map(screen.text, sheet.columns[title]))
    shown_title = screen.text(title)
    if title not in sheet.texts:
        # A space for the missing prefix keeps seconds in line with ms.
        cells = [cell.replace(" s", "  s") for cell in cells]
        width = max(map(len, (shown_title, *cells)))
        return Column(shown_title, cells, width, width, width)
    width = max(map(width_of, (shown_title, *cells)))
    is_first = title == sheet.texts[0]
    is_path = title == "FileName" or (is_first and sheet.has_paths)
    cut: Callable[..., str] = cut_path if is_path else cut_middle if is_first else cut_end
    sizes = min(width, _LEAST_TEXT_WIDTH), min(width, _SNUG_TEXT_WIDTH), width
    return Column(shown_title, cells, *sizes, partial(cut, ellipsis=screen.glyph("…")))


def sheet_to_markdown(sheet: Sheet) -> str:
    blocks = [
        "\n".join(
            f"- **{title}:** {for_markdown(words)}" if title else f"  - {for_markdown(words)}"
            for title, words in sheet.heading
        )
    ]
    if sheet.columns[sheet.texts[0]]:
        header, *body = zip(*([title, *cells] for title, cells in sheet.columns.items()), strict=True)
        alignments = [":--" if title in sheet.texts else "--:" for title in sheet.columns]
        rows = [map(for_markdown, header), alignments, *(map(for_markdown, cells) for cells in body)]
        blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in rows))
    if sheet.legend:
        blocks.append(for_markdown(" ".join(sheet.legend)))
    blocks += [f"**Note:** {for_markdown(note)}" for note in sheet.notes]
    return "\n\n".join(blocks) + "\n"
