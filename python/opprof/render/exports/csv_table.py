"""The report as CSV: the columns of `rows()` with plain numbers, then what else tells rows apart."""

import csv
import io

from opprof.analysis.table.columns import AT_MOST, PARTIAL
from opprof.analysis.table.view import View
from opprof.model.op import Op
from opprof.model.units import plain
from opprof.render.text.details import shape_phrases
from opprof.render.text.escaping import for_spreadsheet
from opprof.render.text.marks import WORDS, mark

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
_SIGN_WORDS = {PARTIAL: "partial", AT_MOST: "at-most"}
_MORE_TEXTS = ("Dtypes", "Layout", "Device", "Category", "Shapes", "Marks", "Library", "LibraryLine")


def to_csv(view: View) -> str:
    attributes = [*(column.attribute for column in view.columns[2:]), *_MORE_FIGURES.values()]
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow([*(column.title for column in view.columns), *_MORE_FIGURES, *_MORE_TEXTS])
    for op in view.ops:
        shapes = "; ".join(shape_phrases(op))
        texts = (" ".join(op.dtypes or ()), op.layout, op.device, op.category, shapes, _marks(view, op))
        writer.writerow(
            [
                for_spreadsheet(op.name),
                for_spreadsheet(op.source or ""),
                *(plain(getattr(op, attribute)) for attribute in attributes),
                *(for_spreadsheet(text or "") for text in (*texts, op.library, op.library_source)),
            ]
        )
    return output.getvalue()


def _marks(view: View, op: Op) -> str:
    row = mark(view, op)
    words = [f"once:{'/'.join(row.op.once)}" if letter == "o" else WORDS[letter] for letter in row.marks]
    words += [
        f"{_SIGN_WORDS[sign]}:{column.title}" for column in view.columns for sign in column.signs_of(op)
    ]
    return " ".join(words)
