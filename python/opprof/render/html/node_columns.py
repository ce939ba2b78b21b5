"""The columns of the table of a graph's nodes, as in text/node_table.py."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter

from opprof.analysis.configurations import label
from opprof.model import units
from opprof.render.html import formulas as f
from opprof.render.html.formulas import Column
from opprof.render.html.op_figures import CALLS
from opprof.render.text.node_table import few_operations, op_name_of


def _label(title: str, name: str) -> Column:
    return f.words(title, f.first(partial(label, name=name)))


_BYTES = f.over(f.plus(f.total(attrgetter("bytes_in")), f.total(attrgetter("bytes_out"))), CALLS)
_BEFORE = (_label("Node", "node"), _label("#", "index"), f.words("Op", f.first(op_name_of)))
_AFTER = (
    f.figure("Work", f.total(f.counter("work_ns")), units.duration),
    f.figure("Wait", f.total(f.counter("wait_ns")), units.duration),
    f.figure("Bytes", _BYTES, units.size),
    f.figure("Operations", f.over(f.total(attrgetter("flops")), CALLS), few_operations),
    *(_label(title, title.lower()) for title in ("Inputs", "Dims", "Types")),
)


def node_columns(figures: Sequence[Column]) -> list[Column]:
    return [*_BEFORE, *figures, *_AFTER]
