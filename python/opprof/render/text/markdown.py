"""The report as GitHub-flavoured Markdown: every row and every column."""

from collections.abc import Iterable, Sequence

from opprof.analysis.findings import findings_of
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.render.names import shown_name, shown_op_names
from opprof.render.text import heading
from opprof.render.text.details import kind_phrase, shape_phrases, stack_phrases
from opprof.render.text.escaping import for_markdown
from opprof.render.text.figures import figure_columns, model_sentences
from opprof.render.text.marks import OTHER_LINES, MarkedOp, has_other_lines, legend, mark


def to_markdown(view: View, head: Sequence[tuple[str, str]] = ()) -> str:
    blocks = [titled(head or heading.heading(view))] if view.contents.records else [heading.NOTHING_RECORDED]
    sentences = heading.omissions(view, len(view.ops))
    if view.ops:
        rows = [mark(view, op) for op in view.ops]
        figures = figure_columns(view, view.ops)
        blocks.append(_table(view, rows, figures))
        cells = [cell for column in figures.values() for cell in column]
        if entries := legend(view, rows, cells, with_source=True):
            blocks.append("\n".join(f"- `{symbol}` {for_markdown(meaning)}" for symbol, meaning in entries))
        sentences += model_sentences(figures)
    if sentences:
        blocks.append(for_markdown(" ".join(sentences)))
    if findings := findings_of(view.contents):
        blocks += ["**Findings**", "\n".join(f"1. {for_markdown(str(finding))}" for finding in findings)]
    blocks += [f"**Note:** {for_markdown(note)}" for note in heading.notes(view)]
    return "\n\n".join(blocks) + "\n"


def titled(sentences: Sequence[tuple[str, str]]) -> str:
    return "\n".join(
        f"- **{title}:** {for_markdown(sentence)}" if title else f"  - {for_markdown(sentence)}"
        for title, sentence in sentences
    )


def _table(view: View, rows: Sequence[MarkedOp], figures: dict[str, list[str]]) -> str:
    ops = view.ops
    texts = {"Name": [shown_name(op) for op in ops]}
    if view.contents.group_by is None:
        texts["Type"] = [kind_phrase(op, brief=False) for op in ops]
    elif view.contents.group_by != "op":
        texts["Ops"] = [", ".join(shown_op_names(op)) for op in ops]
    texts["FileName"] = [(op.source or units.UNKNOWN) + OTHER_LINES * has_other_lines(op) for op in ops]
    remarks = {"Marks": [row.marks for row in rows], "Details": [_details(row) for row in rows]}
    remarks = {title: cells for title, cells in remarks.items() if any(cells)}

    columns = [
        list(map(for_markdown, cells)) for cells in (*texts.values(), *figures.values(), *remarks.values())
    ]
    alignments = [":--"] * len(texts) + ["--:"] * len(figures) + [":--"] * len(remarks)
    return "\n".join(map(_row, ([*texts, *figures, *remarks], alignments, *zip(*columns, strict=True))))


def _details(row: MarkedOp) -> str:
    phrases = [f"first {phrase}"] if (phrase := row.first_phrase) else []
    phrases += [f"compile {phrase}"] if (phrase := row.compile_phrase) else []
    return "; ".join(
        phrases + shape_phrases(row.op) + [" ← ".join(frames) for frames in stack_phrases(row.op)]
    )


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
