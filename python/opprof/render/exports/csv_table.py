"""The report as CSV: the columns of `rows()` with plain numbers, then what else tells rows apart."""

import csv
import io

from opprof.analysis.table.view import View
from opprof.model.op import Op
from opprof.model.units import plain
from opprof.render.text.details import shape_phrases
from opprof.render.text.escaping import for_spreadsheet
from opprof.render.text.heading import selection_text
from opprof.render.text.marks import MEANINGS, mark

_MORE_FIGURES = {
    "SelfTime": "self_ns",
    "ProgramTime": "program_ns",
    "FirstTime": "first_ns",
    "HostTime": "host_ns",
    "CompileTime": "compile_ns",
    "BytesIn": "bytes_in",
    "BytesOut": "bytes_out",
    "Flops": "flops",
}
_MORE_TEXTS = ("Dtypes", "Layout", "Device", "Category", "Shapes", "Marks", "Library", "LibraryLine")


def to_csv(view: View) -> str:
    attributes = [*(column.attribute for column in view.columns[2:]), *_MORE_FIGURES.values()]
    selection = [text] if (text := selection_text(view.contents)) else []
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(
        [
            *(column.title for column in view.columns),
            *_MORE_FIGURES,
            *_MORE_TEXTS,
            *["Selection"] * len(selection),
        ]
    )
    for op in view.sorted_ops:
        shapes = "; ".join(shape_phrases(op))
        texts = (" ".join(op.dtypes or ()), op.layout, op.device, op.category, shapes, _marks(view, op))
        writer.writerow(
            [
                for_spreadsheet(op.name),
                for_spreadsheet(op.source or ""),
                *(plain(getattr(op, attribute)) for attribute in attributes),
                *(
                    for_spreadsheet(text or "")
                    for text in (*texts, op.library, op.library_source, *selection)
                ),
            ]
        )
    return output.getvalue()


def _marks(view: View, op: Op) -> str:
    row = mark(view, op)
    words = [
        f"once:{'/'.join(row.op.once)}" if letter == "o" else MEANINGS[letter].word for letter in row.marks
    ]
    words += [
        f"{MEANINGS[sign].word}:{column.title}" for column in view.columns for sign in column.signs_of(op)
    ]
    return " ".join(words)
