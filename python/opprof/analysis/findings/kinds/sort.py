"""A full sort of which only one end, or one element, is used."""

import ast
import re
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import Call
from opprof.analysis.findings.code.ends import End, ends_used
from opprof.analysis.findings.code.flow import constant_of, defaults_of, value_of
from opprof.analysis.findings.code.module import Function, Module
from opprof.analysis.findings.operands import axes_of
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.findings.statements import Statement
from opprof.analysis.traits import NUMPY, TORCH
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

LEAST_LENGTH = 200
MOST_SHARE_KEPT = 0.1

# A count that the source does not fix is taken for a small one if it is named like one.
_SMALL_COUNT = re.compile(r"\bk\b|top|best|neighb", re.IGNORECASE)
_SHARE_OF_LENGTH = re.compile(r"^(?!min\().*(\blen\(|\.size\b|\.shape\b)")
_ADVICE = {
    NUMPY: "Use np.partition or np.argpartition, and sort only what is kept.",
    TORCH: "Use torch.topk.",
}


def find(search: Search) -> Iterator[Finding]:
    for statement in search.costly_statements:
        call, sites = statement.only_call("sort", "argsort"), statement.ran.sites_of("sort", "argsort")
        if (
            call is None
            or not sites
            or sites[0].library not in _ADVICE
            or not isinstance(call.node, ast.expr)
        ):
            continue
        site, module = sites[0], statement.module
        array, given = site.operands.array(0), call.argument(1, "axis", "dim")
        axis = -1 if given is None else constant_of(module, given)
        if array is None or axis is None or not (axes := axes_of(float(axis), array.rank)):
            continue
        length, is_pair = array.shape[axes[0]], site.library == TORCH and call.name == "sort"
        ends = ends_used(module, call.node, axes[0], array.rank, is_pair)
        if not ends or length < LEAST_LENGTH or len({end.key for end in ends}) > 1:
            continue
        end = ends[0]
        count = 1 if end.is_element else constant_of(module, end.count)
        if count is not None and not 0 < count <= MOST_SHARE_KEPT * length:
            continue
        if count is None and _defaults_to_none(module, end.count):
            continue
        # NumPy sorts values with vector instructions, so there is less to gain on them.
        share_left = 0.25 if site.name == "sort" else 0.15
        claim = search.claim(sites, (1 - share_left) * sum(site.typical_ns for site in sites))
        if claim is not None:
            used = "one is" if count == 1 else f"{count:,.0f} are" if count else "those at one end are"
            yield claim.finding(
                "sort",
                f"{claim.op_usage} to order {length:,} elements, of which only {used} used.",
                _ADVICE[site.library]
                + " Of equal values, others may be picked, or in another order." * (site.name != "sort"),
                rewrites=_rewrites(statement, call, end, axes[0], array.rank, site),
                needs_trial=count is None and not _looks_small(module, end.count),
            )


def _looks_small(module: Module, count: ast.expr) -> bool:
    is_share = _SHARE_OF_LENGTH.search(ast.unparse(value_of(module, count)))
    return bool(_SMALL_COUNT.search(ast.unparse(count))) and not is_share


def _defaults_to_none(module: Module, count: ast.expr) -> bool:
    """Then the slice may be all of it."""
    function = module.scope(count)
    default = defaults_of(function).get(ast.unparse(count)) if isinstance(function, Function) else None
    return any(isinstance(it, ast.Constant) and it.value is None for it in (default, value_of(module, count)))


def _rewrites(statement: Statement, call: Call, end: End, axis: int, rank: int, site: Site) -> list[Rewrite]:
    """The sort gives way to its used end, in order, so the subscripts after it still hold."""
    module = statement.module
    # Indices of equal values would lose the order that a stable sort was asked for.
    options = ("kind",) * (site.name == "sort") + ("descending",) * (site.library == TORCH)
    if not call.takes(2, "axis", "dim", *options) or not end.is_known_at(module, call.node):
        return []
    if not statement.is_uniform(site):
        return []
    option = "" if rank == 1 else f", {axis}"
    if site.library == TORCH:
        order = call.keywords.get("descending", ast.Constant(False))
        if not isinstance(order, ast.Constant) or end.is_element:
            return []
        # `[-0:]` is all of it.
        if end.is_last and constant_of(module, end.count) is None:
            return []
        template = f"X.topk(min(K, X.shape[{axis}]){option}, largest={bool(order.value) != end.is_last})"
        if call.name == "argsort":
            template += ".indices" + f".flip({axis})" * end.is_last
        elif end.is_last:
            return []
    elif end.is_element:
        template = f"np.{'arg' * (call.name == 'argsort')}partition(X, K{option})"
    else:
        kth = f"-min(K, X.shape[{axis}])" if end.is_last else f"min(K, X.shape[{axis}] - 1)"
        part = f"{kth}{option})[{':, ' * axis}{'-K:' if end.is_last else ':K'}]"
        template = f"np.sort(np.partition(X, {part}{option})"
        if call.name == "argsort":
            return _argsort_rewrites(
                statement, call, end, f"np.argpartition(X, {part}", axis if rank > 1 else None
            )
    node = end.whole(module, call.node)
    return statement.draft().replace(node, template, X=call.arguments[0], K=end.count).done()


def _argsort_rewrites(
    statement: Statement, call: Call, end: End, kept: str, axis: int | None
) -> list[Rewrite]:
    draft, node = statement.draft(), end.whole(statement.module, call.node)
    keys = draft.before(node, "keys", call.arguments[0])
    top = draft.expression(kept, X=keys, K=end.count)
    template = "TOP[np.argsort(X[TOP])]"
    if axis is not None:
        template = f"np.take_along_axis(TOP, np.argsort(np.take_along_axis(X, TOP, {axis}), {axis}), {axis})"
    return draft.replace(node, template, TOP=top, X=keys).done()
