"""Scopes as a tree, whose leaves are ops."""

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


def scope_tree(contents: Contents) -> dict[str, Any] | None:
    if not any(record.scope for record in contents.records):
        return None
    root = _Node()
    for record in contents.records:
        node = root
        node.time_ns += record.share_ns
        for step in (*((name, False) for name in record.scope[:MOST_DEPTH]), (record.name, True)):
            node = node.children.setdefault(step, _Node())
            node.time_ns += record.share_ns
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
