"""The table with one row for each node of a graph, for the terminal and as Markdown."""

import re
from collections.abc import Sequence
from functools import partial

from opprof.analysis.graphs import label
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.op import Op
from opprof.render.text import heading
from opprof.render.text.columns import number_columns
from opprof.render.text.escaping import cut_end, for_markdown, padded, width_of
from opprof.render.text.figures import figure_columns, is_known
from opprof.render.text.layout import MARKS, Column, lay_out
from opprof.render.text.marks import MarkedOp, legend, mark
from opprof.render.text.screen import Screen

_DETAILS = ("Inputs", "Dims", "Types")
_IMPORTANT = ("#", "%", "Count", "InOut", "Wait")
_OPTIONAL = (("AvgTime",), ("Bytes", "Operations"), ("Compute",), ("Dims", "Types"), ("Work",), ("Inputs",))
_SHOWN = {
    "Node",
    "Op",
    "TotalTime",
    MARKS,
    "Peek",
    *_IMPORTANT,
    *(name for set_ in _OPTIONAL for name in set_),
}

_EXPLANATION = (
    "Bytes and Operations are modelled, for one call. Dims have the fastest axis first, as in ggml. "
    "Work and Wait are summed over threads and calls."
)


def node_lines(view: View, top: int | None, screen: Screen) -> list[str]:
    rows = [mark(view, op) for op in view.ops[:top]]
    omissions = [line for text in heading.omissions(view, len(rows)) for line in screen.paragraph("", text)]
    if not rows:
        return omissions
    texts, figures = _cells(view, rows)
    columns = {title: _text_column(title, cells, screen) for title, cells in texts.items()}
    columns |= number_columns(figures, rows, screen)
    order = sorted(columns, key=lambda title: (title != "#", title in _DETAILS))
    columns = {title: columns[title] for title in order if title in _SHOWN or title == view.sort_column}
    required = {"Node", "Op", "TotalTime", MARKS, "Peek", view.sort_column}
    layout = lay_out(columns, required, _IMPORTANT, _OPTIONAL, screen.width)

    def line(index: int | None) -> str:
        text = ""
        for title, width in layout.widths.items():
            column, gap = columns[title], " " * (1 if title == MARKS else layout.gap)
            cell = title if index is None else column.cells[index]
            cell = cell.rjust(width) if column.cut is None else padded(column.cut(cell, width), width)
            text += (gap if text else "") + cell
        return text.rstrip()

    rule = screen.paint(screen.glyph("─") * layout.width, "dim")
    lines = [screen.paint(line(None), "bold"), rule]
    for index in range(len(rows)):
        lines.append(line(index))
        # What has no column, or was cut, goes under the row.
        under = [
            texts[title][index]
            for title in ("Node", *_DETAILS)
            if title in texts and width_of(columns[title].cells[index]) > layout.widths.get(title, 0)
        ]
        if "Bytes" not in layout.widths and (amounts := _amounts(figures, index)):
            under.append(amounts)
        if under:
            pieces = re.split(r"(?<=[,;]) ", "; ".join(under))
            lines += [screen.paint(text, "dim") for text in screen.hanging("      ", pieces)]
    lines += [rule, *omissions, ""]
    shown = [cell for title, cells in figures.items() if title in layout.widths for cell in cells]
    for symbol, meaning in legend(view, rows, shown, with_source=False):
        lines += screen.paragraph(f"{symbol}  ", meaning, "yellow")
    return lines + [screen.paint(text, "dim") for text in screen.paragraph("", _EXPLANATION)]


def node_markdown(view: View) -> list[str]:
    """Blocks of text: every row and column, then the legend."""
    rows = [mark(view, op) for op in view.ops]
    texts, figures = _cells(view, rows)
    columns = {"#": figures.pop("#")} if "#" in figures else {}
    columns |= texts | figures
    if any(row.marks for row in rows):
        columns["Marks"] = [row.marks for row in rows]
    alignments = [":--" if title in texts or title == "Marks" else "--:" for title in columns]
    body = (map(for_markdown, cells) for cells in zip(*columns.values(), strict=True))
    blocks = ["\n".join(f"| {' | '.join(cells)} |" for cells in (columns, alignments, *body))]
    if entries := legend(
        view, rows, [cell for cells in figures.values() for cell in cells], with_source=False
    ):
        blocks.append("\n".join(f"- `{symbol}` {for_markdown(meaning)}" for symbol, meaning in entries))
    return [*blocks, _EXPLANATION]


def _cells(view: View, rows: Sequence[MarkedOp]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The columns of text, and those of figures. One with nothing known is left out."""
    ops = [row.op for row in rows]
    texts = {"Node": [op.name for op in ops], "Op": list(map(_op_name, ops))}
    texts |= {title: [label(op.records[0], title.lower()) for op in ops] for title in _DETAILS}
    figures = {
        "#": [label(op.records[0], "index") or units.UNKNOWN for op in ops],
        **figure_columns(view, ops),
        "Work": [units.duration(op.counters.get("work_ns")) for op in ops],
        "Wait": [units.duration(op.counters.get("wait_ns")) for op in ops],
        "Bytes": [units.size(_per_call(op, op.bytes_in, op.bytes_out)) for op in ops],
        "Operations": [_operations(_per_call(op, op.flops)) for op in ops],
    }
    return (
        {title: cells for title, cells in texts.items() if any(cells)},
        {title: cells for title, cells in figures.items() if is_known(cells)},
    )


def _op_name(op: Op) -> str:
    record = op.records[0]
    backend = label(record, "backend")
    return record.name if backend in ("", "CPU") else f"{record.name} ({backend})"


def _per_call(op: Op, *amounts: float | None) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) / op.calls if op.calls and len(known) == len(amounts) and not op.partial else None


def _operations(flops: float | None) -> str:
    return (
        f"{flops:.0f} op" if flops is not None and flops < 999.5 else units.op_rate(flops).removesuffix("/s")
    )


def _amounts(figures: dict[str, list[str]], index: int) -> str:
    cells = (figures[title][index] for title in ("Bytes", "Operations") if title in figures)
    return ", ".join(cell for cell in cells if cell != units.UNKNOWN)


def _text_column(title: str, texts: Sequence[str], screen: Screen) -> Column:
    cells = list(map(screen.text, texts))
    full = max(len(title), *map(width_of, cells))
    snug = min(full, 20) if title == "Node" else full
    return Column(title, cells, min(full, 16), snug, full, partial(cut_end, ellipsis=screen.glyph("…")))
