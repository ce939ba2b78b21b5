"""The tables of llama.cpp's graph-profiler branch: one for each run of a graph, with a row for each node."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.record import HOST_DEVICE, Record
from opprof.readers.gpu.durations import MAX_ROWS, Durations
from opprof.readers.io.source import Source
from opprof.readers.io.table import Table
from opprof.readers.request import CPU_OP, Request, imported_contents

_LAYER = re.compile(r"(?:-|_l|^blk\.)(\d{1,6})\b")
_NOTE = (
    "Times are summed over threads and include waiting at the barrier, so they exceed the wall time. "
    "The branch prints a tensor's fourth size in place of its third, so bytes and operations are unknown."
)


@dataclass
class _Node:
    row: int
    work_ns: int = 0
    wait_ns: int = 0


def is_header(keys: Sequence[str]) -> bool:
    return "opname" in keys and ("nodeidx" in keys or "procnsec" in keys)


def read_graph_profile(source: Source, tables: Iterable[Table], request: Request) -> Contents:
    nodes: dict[tuple[str, ...], _Node] = {}
    durations = Durations()
    for table in tables:
        op, index = table.require("op name"), table.require("node idx")
        work, wait, total = (table.require(f"{part} (nsec)") for part in ("proc", "sync", "total"))
        described = table.find("op dims"), table.find("op types"), table.find("tensor names", "tensor name")
        for row in table.rows():
            key = (row.text(op), str(row.whole(index)), *map(row.text, described))
            if key not in nodes and len(nodes) >= MAX_ROWS:
                raise source.error(f"it has more than {MAX_ROWS:,} different nodes, the limit.", row.line)
            node = nodes.get(key) or nodes.setdefault(key, _Node(len(nodes)))
            durations.add(node.row, row.whole(total))
            node.work_ns += row.whole(work)
            node.wait_ns += row.whole(wait)
    kinds = [CPU_OP] if nodes else []
    kind = request.choose(source, kinds)
    records = [_record(node, durations, *key) for key, node in nodes.items()]
    return imported_contents(source, "llama.cpp's graph profiler", kind, kinds, records, notes=[_NOTE])


def _record(
    node: _Node, durations: Durations, op: str, index: str, dims: str, types: str, names: str
) -> Record:
    inputs, name = _operands(names)
    input_types, output_type = _operands(types)
    layer = _LAYER.search(name)
    labels = {
        "node": name,
        "index": index,
        "inputs": ", ".join(inputs),
        "dims": _spelled(dims).replace(":", "x"),
        "types": _spelled(types),
        "layer": layer[1] if layer else "",
    }
    return Record(
        name=op,
        library="ggml",
        dtypes=tuple(dict.fromkeys(input_types or [output_type])) if types else None,
        device=HOST_DEVICE,
        labels=FrozenDict({label: value for label, value in labels.items() if value}),
        counters=FrozenDict(work_ns=node.work_ns, wait_ns=node.wait_ns),
        **durations.figures(node.row),
    )


def _operands(cell: str) -> tuple[list[str], str]:
    """The inputs and the output of `a x b -> c`."""
    inputs, _, output = cell.rpartition("->")
    return [operand.strip() for operand in inputs.split(" x ") if operand.strip()], output.strip()


def _spelled(cell: str) -> str:
    inputs, output = _operands(cell)
    return f"{', '.join(inputs)} -> {output}" if inputs else output
