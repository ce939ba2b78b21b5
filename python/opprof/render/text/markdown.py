"""The report as GitHub-flavoured Markdown: every row and every column."""

from collections.abc import Collection
from dataclasses import replace

from opprof.analysis.findings import findings_of
from opprof.analysis.table.view import View
from opprof.render.text import heading
from opprof.render.text.escaping import for_markdown
from opprof.render.text.findings import findings_markdown
from opprof.render.text.marks import legend, mark
from opprof.render.text.node_table import is_by_node, node_table
from opprof.render.text.op_table import meanings, op_table, shown_figures
from opprof.render.text.opening import opening_markdown
from opprof.render.text.sheet import (
    Heading,
    markdown_document,
    markdown_heading,
    markdown_notes,
    markdown_table,
)


def to_markdown(view: View, head: Heading = (), left_out: Collection[str] = ()) -> str:
    """A part of a report has its own `head`, and no notes. `left_out` are titles of columns."""
    blocks = [] if head else opening_markdown(view)
    blocks.append(
        markdown_heading(head or heading.heading(view)) if view.contents.records else heading.no_ops(view)
    )
    sentences = heading.omissions(view, len(view.ops))
    if rows := [mark(view, op) for op in view.ops]:
        table = (node_table if is_by_node(view) else op_table)(view, rows)
        table = replace(table, columns={t: cells for t, cells in table.columns.items() if t not in left_out})
        figures = shown_figures(table, table.columns)
        entries = legend(view, rows, figures, "FileName" in table.columns)
        blocks += [
            markdown_table(table),
            "\n".join(f"- `{sign}` {for_markdown(words)}" for sign, words in entries),
        ]
        sentences += [*meanings(view, figures), *table.legend]
    blocks.append(for_markdown(" ".join(sentences)))
    blocks += findings_markdown(findings_of(view.contents))
    return markdown_document(blocks + markdown_notes([] if head else heading.notes(view)))
