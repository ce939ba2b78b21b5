"""Distances between all pairs of points, worked out through an array of every coordinate's difference."""

import ast
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import Call, as_call, is_same, number_of
from opprof.analysis.findings.code.flow import source_of
from opprof.analysis.findings.einsums import Contraction
from opprof.analysis.findings.inner_loops import reduced_axes
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import costliest_first
from opprof.analysis.findings.statements import Activity, Statement
from opprof.analysis.traits import NUMPY, TORCH
from opprof.model import units
from opprof.model.finding import Finding

_CDIST = {
    (NUMPY, "sum"): "scipy.spatial.distance.cdist({}, {}, 'sqeuclidean')",
    (NUMPY, "norm"): "scipy.spatial.distance.cdist({}, {})",
    (TORCH, "sum"): "torch.cdist({}, {}) ** 2",
    (TORCH, "norm"): "torch.cdist({}, {})",
}
_ADVICE = {
    NUMPY: "Use scipy.spatial.distance.cdist, which needs no such array. The last bits may differ.",
    TORCH: "Use torch.cdist, which goes through a matrix product, and is less precise for close points.",
}


def find(search: Search) -> Iterator[Finding]:
    for statement in search.costly_statements:
        for total in statement.calls("sum", "norm"):
            if (steps := _steps(statement, total)) and (finding := _finding(search, statement, total, steps)):
                yield finding


def _steps(statement: Statement, total: Call) -> list[Call]:
    """The square, if any, and the subtraction that lead to it."""
    module = statement.module
    if not total.takes(1 if total.name == "norm" else 2, "axis", "dim"):
        return []
    steps, operand = [], total.arguments[0]
    if total.name == "sum":
        square = as_call(module, source_of(module, operand), "square", "power", "multiply")
        if square is None or not square.takes(2):
            return []
        operand, last = square.arguments[0], square.arguments[-1]
        if not (number_of(last) == 2 if square.name == "power" else is_same(operand, last)):
            return []
        steps.append(square)
    difference = as_call(module, source_of(module, operand), "subtract")
    return [*steps, difference] if difference and difference.is_binary else []


def _finding(search: Search, statement: Statement, total: Call, steps: list[Call]) -> Finding | None:
    holders = {it.node: it for it in (search.statements.holding(s.node, statement) for s in (total, *steps))}
    ran = Activity.joined(holder.ran for holder in holders.values())
    subtract, reduce = (next(iter(ran.sites_of(op)), None) for op in ("subtract", total.name))
    if not subtract or not reduce or (subtract.library, total.name) not in _CDIST:
        return None
    left, right, cube = subtract.operands.array(0), subtract.operands.array(1), reduce.operands.array(0)
    if (
        not left
        or not right
        or not cube
        or cube.rank != 3
        or max(left.rank, right.rank) > 3
        or cube.kind != "f"
    ):
        return None
    pairs = Contraction.of(left, right, cube.shape, (2,))
    if {pairs.left.axes, pairs.right.axes} != {(0, 2), (1, 2)} or reduced_axes(reduce, reduce.operands) != (
        2,
    ):
        return None
    sites = [
        s
        for s in ran.sites_of(total.name, "subtract", "square", "power", "multiply")
        if s.call_bytes >= cube.size_bytes
    ]
    claim = search.claim(costliest_first(sites), 0.8 * sum(site.typical_ns for site in sites))
    if claim is None:
        return None
    (a, x), (b, y) = (
        pairs.left.bare(steps[-1].arguments[0], "X"),
        pairs.right.bare(steps[-1].arguments[1], "Y"),
    )
    template = _CDIST[subtract.library, total.name].format(*((a, b) if pairs.left.axes[0] == 0 else (b, a)))
    if subtract.library == NUMPY and cube.dtype != "f8":
        template += f".astype(np.{cube.dtype_name})"
    draft = statement.draft(reduce).replace(total.node, template, X=x, Y=y)
    earlier = [step.node for step in steps if isinstance(statement.module.parent(step.node), ast.Assign)]
    is_whole = all(draft.inline(node, total.node) for node in earlier)
    is_whole &= search.statements.holding(steps[-1].node, statement).is_uniform(subtract)
    # `torch.cdist` neither promotes dtypes nor takes half precision.
    is_whole &= subtract.library == NUMPY or (left.dtype == right.dtype and left.item_bytes > 2)
    return claim.finding(
        "pairwise",
        f"The distances take {units.duration(claim.time_ns)} "
        f"in {units.counted(reduce.record.calls, 'call')}, "
        f"going through an array of {cube} differences ({units.size(cube.size_bytes)}).",
        _ADVICE[subtract.library],
        rewrites=draft.done(changes="precision" if subtract.library == TORCH else "rounding")
        if is_whole
        else (),
    )
