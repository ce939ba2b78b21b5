"""Scopes as a tree, whose leaves are ops."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from opprof.model import units
from opprof.model.contents import Contents
from opprof.system.messages import printable

MOST_CHILDREN = 200
MOST_DEPTH = 64


@dataclass
class _Node:
    time_ns: float = 0
    children: dict[tuple[str, bool], "_Node"] = field(default_factory=dict)  # By name, and whether an op.


def scope_tree(contents: Contents, outside_ops_ns: Mapping[tuple[str, ...], float]) -> dict[str, Any] | None:
    """Each scope's time outside ops is a leaf beside its ops, so that a scope with no ops keeps its width."""
    leaves = [(record.scope, record.name, record.share_ns) for record in contents.records]
    leaves += [(path, "(outside ops)", time_ns) for path, time_ns in outside_ops_ns.items()]
    if not any(path for path, _, _ in leaves):
        return None
    root = _Node()
    for path, leaf, time_ns in leaves:
        node = root
        node.time_ns += time_ns
        for step in (*((name, False) for name in path[:MOST_DEPTH]), (leaf, True)):
            node = node.children.setdefault(step, _Node())
            node.time_ns += time_ns
    return _plain("everything", False, root, root.time_ns) if root.time_ns else None


def _plain(name: str, is_op: bool, node: _Node, total_ns: float) -> dict[str, Any]:
    """Scopes keep the order in which they first ran, and the ops follow, largest first."""
    children = [(step, child) for step, child in node.children.items() if child.time_ns]
    if len(children) > MOST_CHILDREN:
        children.sort(key=lambda item: -item[1].time_ns)
        rest = children[MOST_CHILDREN:]
        others = _Node(sum(child.time_ns for _, child in rest))
        children[MOST_CHILDREN:] = [((f"{len(rest):,} others", True), others)]
    children.sort(key=lambda item: (item[0][1], -item[1].time_ns if item[0][1] else 0))
    return {
        "name": printable(name),
        "isOp": is_op,
        "ns": node.time_ns,
        "time": f"{units.duration(node.time_ns)}, {units.percent(node.time_ns / total_ns)}%",
        "children": [_plain(*step, child, total_ns) for step, child in children],
    }
