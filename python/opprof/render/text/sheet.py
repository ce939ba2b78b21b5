"""A small report of any kind: a heading, one table and notes, for a terminal or as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from opprof.render.text.escaping import for_markdown
from opprof.render.text.grid import Table, table_lines
from opprof.render.text.layout import MARKS
from opprof.render.text.screen import Screen

# (title, sentence) pairs. An empty title continues the one above.
Heading = Sequence[tuple[str, str]]


@dataclass(frozen=True, kw_only=True)
class Sheet(Table):
    heading: Heading
    notes: Sequence[str] = ()


def titled(title: str, texts: Sequence[str], most: int | None = None) -> list[tuple[str, str]]:
    """Lines of a heading that share one title."""
    if most is not None and len(texts) > most:
        texts = [*texts[:most], f"and {len(texts) - most:,} more"]
    return [("" if index else title, text) for index, text in enumerate(texts)]


def sheet_to_terminal(sheet: Sheet, screen: Screen) -> str:
    lines, legend = [*heading_lines(sheet.heading, screen), ""], list(sheet.legend)
    if sheet.columns[sheet.texts[0]]:
        table, shown = table_lines(sheet, screen)
        lines += table
        legend += wider_terminal(title for title in sheet.columns if title not in shown)
    return "\n".join([*lines, *screen.dim(legend), *note_lines(sheet.notes, screen)]) + "\n"


def heading_lines(heading: Heading, screen: Screen) -> list[str]:
    indent = max((len(title) + 2 for title, _ in heading), default=0)
    return [line for title, words in heading for line in screen.paragraph(title.ljust(indent), words, "bold")]


def note_lines(notes: Iterable[str], screen: Screen) -> list[str]:
    return [line for note in notes for line in screen.paragraph("Note: ", note, "bold yellow")]


def wider_terminal(dropped: Iterable[str]) -> list[str]:
    return [f"A wider terminal adds {titles}."] if (titles := ", ".join(dropped)) else []


def sheet_to_markdown(sheet: Sheet) -> str:
    blocks = [markdown_heading(sheet.heading), markdown_table(sheet), for_markdown(" ".join(sheet.legend))]
    return markdown_document([*blocks, *markdown_notes(sheet.notes)])


def markdown_document(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def markdown_heading(heading: Heading) -> str:
    return "\n".join(
        f"- **{title}:** {for_markdown(words)}" if title else f"  - {for_markdown(words)}"
        for title, words in heading
    )


def markdown_table(table: Table) -> str:
    details = [
        "; ".join(" ".join([label, *pieces]).strip() for label, pieces in row) for row in table.details
    ]
    remarks = {"Marks": table.columns.get(MARKS, ()), "Details": details}
    columns = {title: cells for title, cells in table.columns.items() if title != MARKS}
    columns |= {title: cells for title, cells in remarks.items() if any(cells)}
    header, *body = zip(*([title, *cells] for title, cells in columns.items()), strict=True)
    alignments = [":--" if title in (*table.texts, *remarks) else "--:" for title in columns]
    rows = [map(for_markdown, header), alignments, *(map(for_markdown, cells) for cells in body)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows) if body else ""


def markdown_notes(notes: Iterable[str]) -> list[str]:
    return [f"**Note:** {for_markdown(note)}" for note in notes]
