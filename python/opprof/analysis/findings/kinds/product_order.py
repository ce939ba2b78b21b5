"""A product in a costly order: a whole matrix is worked out, and then only a little of it is used."""

import ast
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from opprof.analysis.findings.code.calls import Call, as_call, factors_of
from opprof.analysis.findings.code.changes import is_written_in
from opprof.analysis.findings.code.draft import MODULE_OF
from opprof.analysis.findings.code.flow import source_of, value_of
from opprof.analysis.findings.code.module import Module
from opprof.analysis.findings.operands import Array, is_scalar
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.findings.statements import Statement
from opprof.analysis.traits import TORCH
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

# How much smaller the result must be than the matrix that is made for it.
LEAST_SHRINKING = 4


class _Change(NamedTuple):
    inner: Call
    sites: Sequence[Site]
    saving_ns: float
    waste: str
    advice: str
    template: str | None  # None if the operands do not show that it would be right.
    parts: dict[str, ast.expr]


def find(search: Search) -> Iterator[Finding]:
    for statement in search.costly_statements:
        for call in statement.calls("matmul", "trace", "diag", "diagonal"):
            change = (
                _reordered(search, statement, call)
                if call.name == "matmul"
                else _diagonal(search, statement, call)
            )
            if change is None or not (claim := search.claim(change.sites, change.saving_ns)):
                continue
            yield claim.finding(
                "product_order",
                f"{claim.op_usage}, {change.waste}.",
                f"{change.advice} The last bits may differ.",
                rewrites=_rewrites(search, statement, call, change),
            )
    for statement in search.costly_statements:
        yield from _scalings(search, statement)


def _rewrites(search: Search, statement: Statement, call: Call, change: _Change) -> list[Rewrite]:
    holder = search.statements.holding(change.inner.node, statement)
    steps = [
        (it, site) for it in (holder, statement) for site in it.ran.sites_of("matmul", change.inner.name)
    ]
    arrays = [array for _, site in steps for operands in site.all_operands for array in operands.arrays]
    # In another order, integers overflow and booleans saturate at other steps.
    if change.template is None or not all(array.kind in "fc" and array.rank <= 2 for array in arrays):
        return []
    if not all(it.is_uniform(site) for it, site in steps):
        return []
    draft = statement.draft().replace(call.node, change.template, **change.parts)
    return (
        draft.done()
        if change.inner.node in call.arguments or draft.inline(change.inner.node, call.node)
        else []
    )


def _reordered(search: Search, statement: Statement, product: Call) -> _Change | None:
    module = statement.module
    for side in (0, 1) if product.is_binary else ():
        names = "matmul", "outer", "multiply", "divide", "negative"
        inner = as_call(module, source_of(module, product.arguments[side]), *names)
        if inner is None or not inner.takes(2):
            continue
        holder = search.statements.holding(inner.node, statement)
        for last in statement.ran.sites_of("matmul"):
            matrix, result = last.operands.array(side), last.operands.result
            if not matrix or matrix.rank != 2 or matrix.size < LEAST_SHRINKING * getattr(result, "size", 1):
                continue
            ops = ("outer", "multiply") if inner.name == "outer" else (inner.name,)
            makers = [s for s in holder.ran.sites_of(*ops) if s is not last and _makes(s, matrix)]
            if inner.name == "matmul" and not _is_only_chain(statement, product, makers, last):
                continue
            if makers and (change := _change(product, side, inner, makers, last, matrix, holder)):
                return change
    return None


def _is_only_chain(statement: Statement, product: Call, makers: Sequence[Site], last: Site) -> bool:
    """Whether the records must be this chain's. With others on the line, the counts have to bear that out."""
    inside = set(ast.walk(product.node))
    outside = {product.node, *statement.module.ancestors(product.node)}
    calls = statement.calls("matmul")
    if all(call.node in inside or call.node in outside for call in calls):
        return True
    each = max(1, sum(call.node in inside for call in calls) - 1)
    turns = sum(site.record.calls for site in statement.ran.sites_of("matmul")) / len(calls)
    return sum(site.record.calls for site in makers) == each * turns and last.record.calls >= turns


def _makes(site: Site, matrix: Array) -> bool:
    return site.always(lambda operands: getattr(operands.result, "shape", None) == matrix.shape)


def _change(
    product: Call, side: int, inner: Call, makers: list[Site], last: Site, matrix: Array, holder: Statement
) -> _Change | None:
    other, maker = product.arguments[1 - side], makers[0]
    thin = last.operands.array(1 - side)
    time_ns = sum(site.typical_ns for site in makers)
    if thin is None or thin.rank > 2 or maker.library not in MODULE_OF:
        return None
    if inner.name == "matmul" and inner.is_binary:
        factors = [factor for it in inner.arguments for factor in factors_of(holder.module, it)]
        factors.insert(0 if side else len(factors), other)
        names = [f"M{at}" for at in range(len(factors))]
        template = (
            " @ ".join(names)
            if side
            else functools.reduce(lambda right, name: f"{name} @ ({right})", names[::-1])
        )
        # Each factor is then read once, at the rate at which the last product reads its matrix.
        read = sum(array.size * site.record.calls for site in makers for array in site.operands.arrays[:2])
        after_ns = last.typical_ns * (read / (matrix.size * last.record.calls) - 1)
        waste = f"making a {matrix} matrix only to multiply it by {thin} elements"
        advice = "Multiply from the thin end, so that no step makes a large matrix."
        parts = dict(zip(names, factors, strict=True))
        return _Change(inner, makers, time_ns - max(0, after_ns), waste, advice, template, parts)
    if inner.name == "outer" and inner.is_binary:
        outer = f"{MODULE_OF[maker.library]}.outer({{}}, {{}})" if thin.rank == 2 else "({}) * ({})"
        template = outer.format("U", "V @ X") if side == 0 else outer.format("X @ U", "V")
        waste = f"making a {matrix} outer product only to multiply it by {thin} elements"
        # NumPy's `outer` flattens its operands.
        has_vectors = maker.library == TORCH or [array.rank for array in maker.operands.arrays] == [1, 1]
        parts = {"U": inner.arguments[0], "V": inner.arguments[1], "X": other}
        saving_ns = time_ns + 0.9 * last.typical_ns
        return _Change(
            inner,
            [*makers, last],
            saving_ns,
            waste,
            "Take the inner product first.",
            template if has_vectors else None,
            parts,
        )
    places = {
        tuple(at for at in range(2) if operands.array(at)) for s in makers for operands in s.all_operands
    }
    if places not in ({(0,)}, {(1,)}) or (places == {(1,)} and inner.name != "multiply"):
        return None
    ((at,),) = places
    bare = "A @ X" if side == 0 else "X @ A"
    scaled = {"multiply": f"S * ({bare})", "divide": f"({bare}) / S", "negative": f"-({bare})"}.get(
        inner.name
    )
    if scaled is None or at >= len(inner.arguments):
        return None
    operands = holder.operands_of(inner, maker)
    scale, value = operands[at - 1] if operands else (other, None)
    # A list would scale each column by itself.
    is_known = bool(operands) and (inner.name == "negative" or is_scalar(value))
    parts = {"A": operands[at][0], "S": scale, "X": other} if is_known else {}
    share = min(1, last.record.calls / maker.record.calls)
    waste = f"scaling a {matrix} matrix before a product with a far smaller result"
    return _Change(
        inner,
        makers,
        0.9 * share * time_ns,
        waste,
        "Scale the result instead.",
        scaled if is_known else None,
        parts,
    )


def _diagonal(search: Search, statement: Statement, call: Call) -> _Change | None:
    module = statement.module
    inner = as_call(module, source_of(module, call.arguments[0]), "matmul") if call.takes(1) else None
    if inner is None or not inner.is_binary:
        return None
    holder = search.statements.holding(inner.node, statement)
    products = holder.ran.sites_of("matmul")
    squares = [
        s
        for s in products
        if s.always(
            lambda o: (
                len(o.arrays) == 2 and o.arrays[0].shape == o.arrays[1].shape[::-1] and o.arrays[0].rank == 2
            )
        )
    ]
    if not squares or (site := squares[0]).library not in MODULE_OF or site.operands.arrays[0].shape[0] < 32:
        return None
    # In a chain, the earlier products may share the record.
    share = 1 / len(holder.calls("matmul")) if len(products) == 1 else 1
    saving_ns = share * site.typical_ns * (1 - 16 / site.operands.arrays[0].shape[0])
    template = f"{MODULE_OF[site.library]}.einsum('ij,ji->{'' if call.name == 'trace' else 'i'}', A, B)"
    waste = f"working out a {site.operands.result} product of which only the diagonal is used"
    parts = {"A": inner.arguments[0], "B": inner.arguments[1]}
    return _Change(inner, [site], saving_ns, waste, "Work out just the diagonal.", template, parts)


def _may_be_filled_in(module: Module, factor: ast.expr, made: ast.AST) -> bool:
    """Whether the matrix may have been written to since it was made."""
    scope = module.scope(factor)
    return factor is not made and is_written_in(
        module, scope if scope is module.scope(made) else module.tree, factor
    )


def _scalings(search: Search, statement: Statement) -> Iterator[Finding]:
    """`np.diag(d) @ a`, which scales rows or columns."""
    module = statement.module
    products, sites = statement.calls("matmul"), statement.ran.sites_of("matmul")
    found = []
    for product in (product for product in products if product.is_binary):
        for side, factor in enumerate(product.arguments):
            diagonal = as_call(module, value_of(module, factor), "diag", "diagflat")
            is_diagonal = diagonal and diagonal.takes(1) and diagonal.library in MODULE_OF
            if diagonal and is_diagonal and not _may_be_filled_in(module, factor, diagonal.node):
                found.append((product, side, diagonal))
    # `np.diag` of a matrix is a vector, and so is no such factor.
    if not all(site.always(lambda it: [array.rank for array in it.arrays] == [2, 2]) for site in sites):
        return
    share = min(1, len({id(product) for product, _, _ in found}) / max(len(products), 1))
    if found and (claim := search.claim(sites, 0.9 * share * sum(site.typical_ns for site in sites))):
        product, side, diagonal = found[-1]
        # It may be a list.
        template = f"{MODULE_OF[str(diagonal.library)]}.reshape(D, (-1, 1)) * A" if side == 0 else "A * D"
        parts = {"D": diagonal.arguments[0], "A": product.arguments[1 - side]}
        used = [diagonal]
        if len(found) == 2 and found[0][0].arguments[0] is product.node and (side, found[0][1]) == (0, 1):
            product, template = found[0][0], f"{template} * E"
            parts["E"] = found[0][2].arguments[0]
            used.append(found[0][2])
        # One that is made on another line may be of values that have changed since.
        is_known = all(it.name == "diag" and it.node in statement.nodes for it in used)
        yield claim.finding(
            "product_order",
            f"{claim.op_usage}, multiplying by a diagonal matrix as if it were full.",
            "Scale the rows or the columns by broadcasting.",
            rewrites=statement.draft(*sites).replace(product.node, template, **parts).done()
            if is_known
            else (),
        )
