"""The table of ops for a tree of scopes or blocks."""

from collections.abc import Sequence
from dataclasses import replace

from opprof.analysis.table.blocks import block_folder
from opprof.analysis.table.tree import Branch, Tree
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.model_run import MODULE
from opprof.render.text.grid import Table
from opprof.render.text.op_table import is_known

# Past this depth rows are no longer indented, so that a recursion leaves room for its figures.
_DEEPEST_INDENT = 12


def as_tree(view: View, table: Table, branches: Sequence[Branch]) -> Table:
    """`table` has a row for each branch. `Own` takes the place of the figures that mislead in a subtotal."""
    columns = {}
    for title, cells in table.columns.items():
        if title == "Name":
            columns[title] = list(map(_indented_name, branches))
            if is_known(classes := list(map(_layer_class, branches))):
                columns["Class"] = classes
        elif title not in ("Cum%", "SelfTime"):
            columns[title] = list(cells)
        if title == "%":
            own_ns = (sum(record.share_ns for record in branch.own_records) for branch in branches)
            columns["Own%"] = [units.percent(view.share(time_ns)) if time_ns else "" for time_ns in own_ns]
    # A line, a shape or a first call would be repeated under each scope around its own.
    is_leaf = [len(branch.own_records) == len(branch.op.records) for branch in branches]
    # The names need the room more than these do.
    late = [title for title in ("Class", "Headroom", "Count", "FileName", "Ops") if title in columns]
    return replace(
        table,
        columns=columns,
        texts=[title for title in columns if title == "Class" or title in table.texts],
        kept_first=[title for title in ("Own%", "Rate", *table.kept_first) if title in columns],
        optional=[
            kept
            for titles in (*([title] for title in late), *table.optional)
            if (kept := [title for title in titles if title in columns])
        ],
        details=[details if leaf else [] for details, leaf in zip(table.details, is_leaf, strict=True)],
        legend=["A row includes those indented under it; Own% is its own ops'.", *table.legend],
    )


def tree_omissions(view: View, tree: Tree) -> list[str]:
    if not tree.left_out:
        return []
    sentence = f"{units.counted(tree.left_out, 'smaller row')} left out."
    if view.contents.group_by == "scope":
        scopes = {record.scope for record in view.contents.records}
        if len(set(map(block_folder(view.contents.records), scopes))) < len(scopes):
            sentence += " Group by block to fold the numbered layers."
    return [sentence]


def _indented_name(branch: Branch) -> str:
    return "  " * min(branch.depth, _DEEPEST_INDENT) + (branch.path[-1] if branch.path else branch.op.name)


def _layer_class(branch: Branch) -> str:
    """Empty if the name says it already, as an outermost layer's does."""
    if branch.depth and not branch.own_records:
        # The class is a label of the ops that a layer runs itself.
        return units.UNKNOWN
    classes = {str(record.labels[MODULE]) for record in branch.own_records if MODULE in record.labels}
    return units.listed(sorted(classes.difference(branch.path[-1:])), 1)
