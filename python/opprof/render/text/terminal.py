"""The printed report.

The table is laid out here and not by `rich.table`, which cannot drop columns and takes seconds for
thousands of rows. rich measures wide characters and writes the colours.
"""

from collections.abc import Sequence

from opprof.analysis.findings import findings_of
from opprof.analysis.table.view import View
from opprof.model.file.bulk import collector_paused
from opprof.render.findings import best_lines
from opprof.render.text import heading
from opprof.render.text.columns import number_columns, text_columns
from opprof.render.text.figures import figure_columns, is_known, model_sentences
from opprof.render.text.grid import grid_lines
from opprof.render.text.layout import MARKS, lay_out
from opprof.render.text.marks import MarkedOp, legend, mark
from opprof.render.text.screen import Screen

_OPTIONAL = (
    *(("InOut",), ("Host",), ("Cum%",), ("Limit",), ("Compute",), ("AvgTime",), ("FileName",)),
    *(("MinTime", "MaxTime"), ("Input", "Output")),
)


@collector_paused()
def to_terminal(view: View, top: int | None, screen: Screen, head: Sequence[tuple[str, str]] = ()) -> str:
    if not view.contents.records:
        lines = screen.paragraph("", heading.NOTHING_RECORDED)
    else:
        lines = []
        for title, sentence in head or heading.heading(view):
            lines += screen.paragraph(title.ljust(16), sentence, "bold")
        lines.append("")
        rows = [mark(view, op) for op in view.ops[:top]]
        table, footer = _table(view, rows, screen) if rows else ([], [])
        lines += table
        for sentence in heading.omissions(view, len(rows)):
            lines += screen.paragraph("", sentence)
        lines += footer
        lines += best_lines(findings_of(view.contents), screen)
    for note in heading.notes(view):
        lines += screen.paragraph("Note: ", note, "bold yellow")
    return "\n".join(lines) + "\n"


def _table(view: View, rows: Sequence[MarkedOp], screen: Screen) -> tuple[list[str], list[str]]:
    """The table's lines, and those of its legend."""
    figures = figure_columns(view, [row.op for row in rows])
    required = {"Name", "Type", "TotalTime", MARKS, "%", "Peek", view.sort_column}
    figures = {title: cells for title, cells in figures.items() if title in required or is_known(cells)}
    columns = text_columns(view, rows, screen) | number_columns(figures, rows, screen)
    # With a further column to fit in, the running sum is the first to go.
    core: tuple[str, ...] = ("Count", "Cum%", "InOut")
    if view.sort_column == "Headroom":
        core = ("Limit", "Count")
    elif "Headroom" in columns:
        core = ("InOut", "Count", "Host", "Headroom")
    elif {"Peek", "Host"} & columns.keys():
        core = ("InOut", "Count", "Host", "Cum%")
    layout = lay_out(
        columns, required, ("Ops" if "Ops" in columns else "FileName", *core), _OPTIONAL, screen.width
    )

    shown = {title: cells for title, cells in figures.items() if title in layout.widths}
    cells = [cell for column in shown.values() for cell in column]
    footer = [""]
    for symbol, meaning in legend(view, rows, cells, "FileName" in layout.widths):
        footer += screen.paragraph(f"{symbol}  ", meaning, "yellow")
    sentences = model_sentences(shown)
    if dropped := [name for name in columns if name not in layout.widths]:
        sentences.append(f"A wider terminal adds {', '.join(dropped)}.")
    for sentence in sentences:
        footer += [screen.paint(line, "dim") for line in screen.paragraph("", sentence)]
    return list(grid_lines(view, rows, columns, layout, screen)), footer if footer[1:] else []
