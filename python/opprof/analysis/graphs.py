"""Passes over the records of an engine that runs graphs of nodes, such as ggml."""

from collections import Counter
from dataclasses import dataclass, replace

from opprof.analysis.configurations import (
    CONFIGURATION_LABELS,
    MODEL,
    TEST,
    UNTIMED_PHASES,
    label,
    parts_of,
    settings_phrase,
    varying,
)
from opprof.analysis.table.grouping import thread_names
from opprof.analysis.table.ops import ops_of
from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.op import Op
from opprof.model.record import Record

GRAPH = "ggml_graph"
# The program's wait for graphs that it left running.
_WAIT = "ggml_wait"
# What tells one row of the per-node table from another, beside the op and the device.
NODE_LABELS = ("index", "node", "inputs", "dims", "types", "backend")

# Grouping by either gives the table of nodes; by the second, in the graph's order.
NODE_KEYS = ("node", "index")
GRAPH_KEYS = ("node", "index", "layer", "block", "phase", "backend", *CONFIGURATION_LABELS)


def has_graphs(contents: Contents) -> bool:
    """Whether there are graphs, nodes or threads that share an op, which the plain report would not show."""
    return any(
        record.name == GRAPH or "node" in record.labels or "work_ns" in record.counters
        for record in contents.records
    )


def phases_of(contents: Contents) -> list[tuple[str, Contents]]:
    """Each phase of each configuration apart, as "generation: tg16, 2 threads". Records of none come last."""
    parts = parts_of(contents)
    models = {part.settings[MODEL] for part in parts if MODEL in part.settings}
    names = {TEST, *varying(parts), *[MODEL] * (len(models) > 1)}
    titles = (": ".join(filter(None, (part.phase, settings_phrase(part.key(names)[1])))) for part in parts)
    return [(title, part.contents) for title, part in zip(titles, parts, strict=True)]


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
    bench_ns: float | None = None  # By llama-bench's clock, which also runs between the graphs.
    has_speed: bool = True

    @property
    def timed_ns(self) -> float | None:
        return self.wall_ns if self.bench_ns is None else self.bench_ns

    @property
    def tokens_per_second(self) -> float | None:
        """None for a mixture of phases or configurations, and where extra runs have added to the time."""
        return self.tokens / self.timed_ns * 1e9 if self.has_speed and self.tokens and self.timed_ns else None


def graph_totals(contents: Contents) -> GraphTotals | None:
    graphs = [record for record in contents.records if record.name == GRAPH and record.calls]
    if not graphs:
        return None
    sums: Counter[str] = Counter()
    for record in (*graphs, *(record for record in contents.records if record.name == _WAIT)):
        sums.update(record.counters)
    part, *others = parts_of(replace(contents, records=tuple(graphs)))
    has_extra_runs = any(record.warm_calls for record in contents.records if record.library == "ggml")
    return GraphTotals(
        graphs=sum(record.calls for record in graphs),
        wall_ns=sums.get("wall_ns"),
        tokens=sums.get("tokens"),
        nodes=sums.get("nodes"),
        views=sums.get("views"),
        node_ns=sum(record.share_ns for record in contents.records if "backend" in record.labels),
        bench_ns=sums.get("bench_ns") if all("bench_ns" in record.counters for record in graphs) else None,
        has_speed=not (others or has_extra_runs or part.phase in UNTIMED_PHASES),
    )
