"""The printed report."""

from collections.abc import Sequence
from itertools import product

from opprof.analysis.findings import findings_of
from opprof.analysis.table.columns import FIGURES
from opprof.analysis.table.tree import is_tree, scope_tree
from opprof.analysis.table.view import View
from opprof.render.text import heading
from opprof.render.text.findings import best_lines
from opprof.render.text.grid import table_lines
from opprof.render.text.marks import MEANINGS, legend, mark
from opprof.render.text.node_table import is_by_node, node_table
from opprof.render.text.op_table import meanings, op_table, shown_figures
from opprof.render.text.opening import opening_lines
from opprof.render.text.screen import Screen
from opprof.render.text.sheet import heading_lines, note_lines, wider_terminal
from opprof.render.text.tree_table import as_tree, tree_omissions

# From this width on, the detailed table spells out dtypes and layout in a column of their own.
WIDE = 150
BRIEF_LEGEND_LINES = 3


def to_terminal(view: View, top: int | None, screen: Screen, head: Sequence[tuple[str, str]] = ()) -> str:
    lines = [] if head else opening_lines(view, top, screen)
    table, shown = _table_lines(view, top, screen)
    findings = findings_of(view.contents)
    if view.contents.records:
        lines += [*heading_lines(head or heading.heading(view), screen), "", *table]
    else:
        lines += screen.paragraph("", heading.no_ops(view))
    lines += best_lines(findings, view.contents, screen)
    uses_limits = bool(findings) or any(c.needs_limits and c.title in shown for c in FIGURES)
    # A part of a report leaves them to the whole.
    notes = [] if head else heading.notes(view, with_limits=uses_limits or not view.is_brief)
    return "\n".join(lines + note_lines(notes, screen)) + "\n"


def _table_lines(view: View, top: int | None, screen: Screen) -> tuple[list[str], list[str]]:
    """With its legend. Also gives the titles of the columns that had room."""
    tree = scope_tree(view, top) if is_tree(view) else None
    rows = [mark(view, op) for op in ([branch.op for branch in tree.branches] if tree else view.ops[:top])]
    left_out = heading.omissions(view, len(view.ops) if tree else len(rows))
    left_out += tree_omissions(view, tree) if tree else []
    omissions = [line for words in left_out for line in screen.paragraph("", words)]
    if not rows:
        return omissions, []
    if is_by_node(view):
        table = node_table(view, rows)
    else:
        table = op_table(
            view, rows, has_type_column=screen.width >= WIDE and not view.is_brief, arrow=screen.glyph("←")
        )
    if tree:
        table = as_tree(view, table, tree.branches)
    lines, shown = table_lines(table, screen)
    figures = shown_figures(table, shown)
    marks = legend(view, rows, figures, "FileName" in shown)
    sentences = [*meanings(view, figures), *table.legend]
    if view.is_brief:
        return lines + omissions + _brief_legend(marks, sentences, screen), shown
    footer = [line for sign, words in marks for line in screen.paragraph(f"{sign}  ", words, "yellow")]
    dropped = (title for title in table.columns if title not in (*shown, *table.never_lost))
    footer += screen.dim([*sentences, *wider_terminal(dropped)])
    return lines + omissions + (["", *footer] if footer else []), shown


def _brief_legend(marks: Sequence[tuple[str, str]], sentences: Sequence[str], screen: Screen) -> list[str]:
    """The marks and the first sentence qualify the figures, so they always stay.

    For want of room, the other sentences go first, and then the reasons why ops ran once.
    """
    no_reasons = list(
        {sign: MEANINGS["o"].brief_meaning if sign == "o" else words for sign, words in marks}.items()
    )
    for entries, kept in product((marks, no_reasons), range(len(sentences) or 1, 0, -1)):
        pieces = [
            f"{sign} {words}{';' if n < len(entries) else '.'}" for n, (sign, words) in enumerate(entries, 1)
        ]
        lines = screen.hanging("", [*pieces, *" ".join(sentences[:kept]).split(), "--details shows more."])
        if len(lines) <= BRIEF_LEGEND_LINES:
            break
    return [screen.paint(line, "dim") for line in lines]
