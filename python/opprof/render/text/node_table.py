"""The table with one row for each node of a graph."""

from collections.abc import Sequence

from opprof.analysis.configurations import label
from opprof.analysis.graphs import NODE_KEYS
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.op import Op
from opprof.model.record import Record
from opprof.render.text.grid import Table
from opprof.render.text.layout import MARKS
from opprof.render.text.marks import MarkedOp
from opprof.render.text.op_table import figure_columns, is_known

_OPERANDS = ("Inputs", "Dims", "Types")
_KEPT_FIRST = ("#", "%", "Count", "Rate", "InOut", "Wait")
_OPTIONAL = (("AvgTime",), ("Bytes", "Operations"), ("Compute",), ("Dims", "Types"), ("Work",), ("Inputs",))

EXPLANATIONS = (
    "Dims have the fastest axis first, as in ggml.",
    "Work and Wait are summed over threads and calls.",
    "Bytes and Operations are modelled, for one call.",
)


def is_by_node(view: View) -> bool:
    return view.contents.group_by in NODE_KEYS and any("node" in op.records[0].labels for op in view.ops)


def node_table(view: View, rows: Sequence[MarkedOp]) -> Table:
    ops = [row.op for row in rows]
    columns = {
        "#": [label(op.records[0], "index") or units.UNKNOWN for op in ops],
        "Node": [op.name for op in ops],
        "Op": [op_name_of(op.records[0]) for op in ops],
        **figure_columns(view, rows),
        "Work": [units.duration(op.counters.get("work_ns")) for op in ops],
        "Wait": [units.duration(op.counters.get("wait_ns")) for op in ops],
        "Bytes": [units.size(_per_call(op, op.bytes_in, op.bytes_out)) for op in ops],
        "Operations": [few_operations(_per_call(op, op.flops)) for op in ops],
        **{title: [label(op.records[0], title.lower()) for op in ops] for title in _OPERANDS},
    }
    required = {"Node", "Op", "TotalTime", MARKS, "Peek", view.sort_column}
    placed = required.union(_KEPT_FIRST, *_OPTIONAL)
    # A listing of every node is complete at any width. A few costly ones need only their shapes.
    is_brief = view.is_brief and len(rows) < len(view.ops)
    never_lost = ("Dims", "Types") if is_brief else (*_OPERANDS, "Bytes", "Operations")
    return Table(
        columns={title: cells for title, cells in columns.items() if title == "Node" or is_known(cells)},
        texts=("Node", "Op", *_OPERANDS),
        required=required,
        optional=[*_OPTIONAL, [title for title in columns if title not in placed]],
        kept_first=_KEPT_FIRST,
        sort_column=view.sort_column,
        never_lost=dict.fromkeys(never_lost, ""),
        legend=EXPLANATIONS,
    )


def op_name_of(record: Record) -> str:
    backend = label(record, "backend")
    return record.name if backend in ("", "CPU") else f"{record.name} ({backend})"


def _per_call(op: Op, *amounts: float | None) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) / op.calls if op.calls and len(known) == len(amounts) and not op.partial else None


def few_operations(flops: float | None) -> str:
    return f"{flops:.0f} op" if flops is not None and flops < 999.5 else units.operations(flops)
