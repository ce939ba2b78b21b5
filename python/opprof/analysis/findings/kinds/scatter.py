"""`np.add.at` off its quick path, where `np.bincount` adds the same things up."""

import ast
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import number_of
from opprof.analysis.findings.operands import Array, Value, is_scalar
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.findings.statements import Statement
from opprof.analysis.traits import NUMPY
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

# For each value added, and each bin.
VALUE_NS, BIN_NS = 5, 2


def find(search: Search) -> Iterator[Finding]:
    sites = [
        site
        for site in search.sites
        if site.op == "add.at" and site.library == NUMPY and site.operands.array(0)
    ]
    for claim in search.claim_slow_lines(sites, _counted_ns, least_ratio=3):
        statement = search.statement_of(claim.first)
        yield claim.finding(
            "scatter",
            f"{claim.op_usage}. It is quick only for one axis, with values of the target's own dtype.",
            "Add the values up with np.bincount, on flat indices. It adds in float64. "
            "The last bits may differ.",
            rewrites=_rewrites(statement, claim.first) if statement else (),
        )


def _counted_ns(site: Site) -> float:
    return VALUE_NS * (site.record.flops or 0) + BIN_NS * site.operands.arrays[0].size * site.record.calls


def _suits_bincount(target: Array, indices: tuple[Value | None, ...], values: Value | None) -> bool:
    """It broadcasts nothing, adds in float64, and takes its indices as they are."""
    first = indices[0]
    if not isinstance(first, Array) or first.rank != 1:
        return False
    if not all(
        isinstance(it, Array) and it.shape == first.shape and it.dtype in ("i4", "i8") for it in indices
    ):
        return False
    if not is_scalar(values) and not (isinstance(values, Array) and values.shape[:1] == first.shape):
        return False
    is_whole = values == "int" or (isinstance(values, Array) and values.kind in "biu")
    if target.kind == "f":
        return target.item_bytes <= 8 and (is_whole or getattr(values, "dtype", "f8") in ("f2", "f4", "f8"))
    return target.dtype in ("i4", "i8") and is_whole


def _rewrites(statement: Statement, site: Site) -> list[Rewrite]:
    call, operands = statement.only_call("add.at"), site.operands
    target, index, values = operands.arrays[0], operands.input(1), operands.input(2)
    indices = index if isinstance(index, tuple) else (index,)
    if call is None or len(call.arguments) != 3 or statement.module.parent(call.node) is not statement.node:
        return []
    if not isinstance(statement.node, ast.Expr) or not _suits_bincount(target, indices, values):
        return []
    is_one_value = is_scalar(values)
    if len(indices) == target.rank and getattr(values, "rank", 0) <= 1:
        flat = (
            "np.ravel_multi_index(INDEX, X.shape, mode='wrap')"
            if isinstance(index, tuple)
            else "INDEX % len(X)"
        )
        sums = (
            f"(np.bincount({flat}, minlength=X.size){'' if number_of(call.arguments[2]) == 1 else ' * V'})"
            if is_one_value
            else f"np.bincount({flat}, V, X.size)"
        )
        sums += ".reshape(X.shape)" * (target.rank > 1)
    elif target.rank == 2 == getattr(values, "rank", 0) and isinstance(index, Array):
        sums = "np.stack([np.bincount(INDEX % len(X), column, len(X)) for column in V.T], 1)"
    else:
        return []
    parts = dict(zip(("X", "INDEX", "V"), call.arguments, strict=True))
    return statement.draft(site).replace(statement.node, f"X[...] += {sums}.astype(X.dtype)", **parts).done()
