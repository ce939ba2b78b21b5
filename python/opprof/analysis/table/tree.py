"""Scopes or blocks as a tree, in which each row is the subtotal of all that lies inside it."""

from collections import defaultdict
from typing import NamedTuple

from opprof.analysis.table.blocks import Path, block_folder, with_outer
from opprof.analysis.table.ops import group_summer
from opprof.analysis.table.view import View
from opprof.model.op import Op
from opprof.model.record import Record


class Branch(NamedTuple):
    path: Path  # Empty for the ops outside every scope.
    op: Op
    own_records: tuple[Record, ...]  # Those in no inner scope.

    @property
    def depth(self) -> int:
        return max(0, len(self.path) - 1)


class Tree(NamedTuple):
    branches: list[Branch]  # Each before its inner ones, which are costliest first.
    left_out: int


def is_tree(view: View) -> bool:
    """Another order than by time makes sense only for a flat list."""
    if view.contents.group_by not in ("scope", "block") or view.sort_column != "TotalTime":
        return False
    if any(view.contents.group_by in record.labels for record in view.contents.records):
        return False
    return any(record.scope[1:] for record in view.contents.records)


def scope_tree(view: View, top: int | None = None) -> Tree:
    """The `top` largest subtotals. A scope's is at least that of any inside it, so no row lacks its outer."""
    contents = view.contents
    fold = block_folder(contents.records) if contents.group_by == "block" else tuple
    inside: dict[Path, list[Record]] = defaultdict(list)
    own: dict[Path, tuple[Record, ...]] = {}
    times_ns: dict[Path, float] = defaultdict(float)
    for op in view.ops:
        path = fold(op.records[0].scope)
        own[path] = op.records
        for outer in with_outer(path) or [()]:
            inside[outer] += op.records
            times_ns[outer] += op.share_ns
    kept = sorted(inside, key=lambda path: (-times_ns[path], len(path)))[:top]
    kept.sort(key=lambda path: [(-times_ns[outer], outer[-1:]) for outer in with_outer(path) or [()]])
    subtotal = group_summer(contents)
    branches = [
        Branch(path, subtotal("/".join(path) or f"(no {contents.group_by})", inside[path]), own.get(path, ()))
        for path in kept
    ]
    return Tree(branches, len(inside) - len(kept))
