"""Passes over the records of an engine that runs graphs of nodes, such as ggml."""

from collections import Counter
from dataclasses import dataclass, replace

from opprof.analysis.table.grouping import thread_names
from opprof.analysis.table.ops import ops_of
from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.op import Op
from opprof.model.record import Record

GRAPH = "ggml_graph"
# What tells one row of the per-node table from another, beside the op and the device.
NODE_LABELS = ("index", "node", "inputs", "dims", "types", "backend")

# Grouping by either gives the table of nodes; by the second, in the graph's order.
NODE_KEYS = ("node", "index")
GRAPH_KEYS = ("node", "index", "layer", "block", "phase", "backend")

_PHASES = ("prompt", "generation")


def label(record: Record, name: str) -> str:
    value = record.labels.get(name)
    return "" if value is None else str(value)


def has_graphs(contents: Contents) -> bool:
    """Whether there are graphs, nodes or threads that share an op, which the plain report would not show."""
    return any(
        record.name == GRAPH or "node" in record.labels or "work_ns" in record.counters
        for record in contents.records
    )


def phases_of(contents: Contents) -> list[tuple[str, Contents]]:
    """Each phase's records apart. Those of none come last, under the empty name."""
    records: dict[str, list[Record]] = {}
    for record in contents.records:
        records.setdefault(label(record, "phase"), []).append(record)
    order = sorted(records, key=lambda name: (not name, (*_PHASES, name).index(name)))
    return [(name, replace(contents, records=tuple(records[name]))) for name in order]


def node_ops(contents: Contents) -> tuple[Op, ...]:
    """One for each node, as names alone repeat within a graph; costliest first."""

    def keyed(record: Record) -> Record:
        key = repr((record.name, record.device, *(label(record, name) for name in NODE_LABELS)))
        return record._replace(labels=FrozenDict({**record.labels, "row": key}))

    nodes = tuple(keyed(record) for record in contents.records if "node" in record.labels)
    ops = ops_of(replace(contents, records=nodes, group_by="row"))
    return tuple(op._replace(name=label(op.records[0], "node")) for op in ops)


def index_of(op: Op) -> tuple[int, str]:
    """Sorts nodes into the graph's order."""
    index = label(op.records[0], "index")
    return len(index), index


@dataclass(frozen=True)
class ThreadTimes:
    name: str
    work_ns: float
    wait_ns: float


def thread_times(contents: Contents) -> list[ThreadTimes]:
    """Each thread's work and waiting: ggml's threads by their number, and an engine's by their name."""
    names = thread_names(contents.threads)
    sums: dict[str, Counter[str]] = {}
    for record in contents.records:
        # A node's counters are sums over threads.
        if "work_ns" not in record.counters or "backend" in record.labels:
            continue
        number = label(record, "graph_thread") or label(record, "worker")
        if name := number or (record.thread is not None and names.get(record.thread)):
            sums.setdefault(name, Counter()).update(record.counters)
    order = sorted(sums, key=lambda name: (len(name), name))
    return [ThreadTimes(name, sums[name]["work_ns"], sums[name]["wait_ns"]) for name in order]


@dataclass(frozen=True)
class GraphTotals:
    graphs: float
    wall_ns: float | None
    tokens: float | None
    nodes: float | None
    views: float | None
    node_ns: float


def graph_totals(contents: Contents) -> GraphTotals | None:
    graphs = [record for record in contents.records if record.name == GRAPH and record.calls]
    if not graphs:
        return None
    sums: Counter[str] = Counter()
    for record in graphs:
        sums.update(record.counters)
    return GraphTotals(
        graphs=sum(record.calls for record in graphs),
        wall_ns=sums.get("wall_ns"),
        tokens=sums.get("tokens"),
        nodes=sums.get("nodes"),
        views=sums.get("views"),
        node_ns=sum(record.share_ns for record in contents.records if "backend" in record.labels),
    )
