"""A product written as a multiplication and a sum, which writes out every term before it adds them."""

import ast
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import Call, as_call, is_same, number_of
from opprof.analysis.findings.code.draft import MODULE_OF
from opprof.analysis.findings.code.flow import source_of
from opprof.analysis.findings.einsums import Contraction
from opprof.analysis.findings.estimates import CALL_NS
from opprof.analysis.findings.inner_loops import reduced_axes
from opprof.analysis.findings.operands import Array, Operands, axes_of
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.findings.statements import Statement
from opprof.analysis.traits import NUMPY
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

_MULTIPLIES = "multiply", "square", "power"


def find(search: Search) -> Iterator[Finding]:
    for statement in search.costly_statements:
        for total in statement.calls("sum", "mean"):
            if finding := _summed_product(search, statement, total):
                yield finding


def _terms_of(search: Search, statement: Statement, total: Call) -> tuple[Statement, Call] | None:
    """The multiplication or square that is summed and used for nothing else, here or on an earlier line."""
    module = statement.module
    if not total.takes(2, "axis", "dim", "keepdims", "keepdim"):
        return None
    terms = as_call(module, source_of(module, total.arguments[0]), *_MULTIPLIES)
    if terms is None or terms.keywords or (terms.name == "power" and number_of(terms.argument(1)) != 2):
        return None
    return search.statements.holding(terms.node, statement), terms


def _summed_product(search: Search, statement: Statement, total: Call) -> Finding | None:
    if not (found := _terms_of(search, statement, total)):
        return None
    earlier, terms = found
    sums = [site for site in statement.ran.sites_of(total.name) if search.is_free(site) and site.is_on_host]
    summed = sums[0].operands.array(0) if sums else None
    if summed is None or summed.kind != "f" or sums[0].library not in MODULE_OF or sums[0].package:
        return None
    ops = ("multiply",) if terms.name == "multiply" else ("square", "power")
    multiplies = [site for site in earlier.ran.sites_of(*ops) if _factors(site, summed)]
    pairs = {pair for site in multiplies[:1] for pair in _factors(site, summed)}
    axes = reduced_axes(sums[0], sums[0].operands)
    if not pairs or axes is None:
        return None
    contraction = Contraction.of(
        *max(pairs, key=lambda pair: pair[0].size + pair[1].size), summed.shape, axes
    )
    sums = [site for site in sums if site.record.size_class == sums[0].record.size_class]
    # Other multiplications on the line may share the record.
    multiply_ns = multiplies[0].typical_ns * min(
        1, sum(s.record.calls for s in sums) / multiplies[0].record.calls
    )
    time_ns = multiply_ns + sum(site.typical_ns for site in sums)
    call_ns = 6 * CALL_NS[sums[0].library] * sum(site.record.calls for site in sums)
    share_left = _share_left(contraction, sums[0].library)
    claim = search.claim([*sums, multiplies[0]], time_ns * (1 - (share_left or 0.7)) - call_ns)
    if claim is None:
        return None
    is_known = len(pairs) == 1 and _is_recorded(earlier, terms, multiplies[0]) and _sums(total, contraction)
    # NumPy's sum adds in pairs, and half precision in float32. Its products do neither.
    is_known &= summed.item_bytes > 2
    rounding = (
        "In float32 a long sum may lose digits." if summed.item_bytes == 4 else "The last bits may differ."
    )
    return claim.finding(
        "product",
        f"{multiplies[0].name} and {sums[0].name} take {units.duration(time_ns)} in "
        f"{units.counted(sum(site.record.calls for site in sums), 'call')} each, writing {summed} terms "
        f"({units.size(summed.size_bytes)}) only to add them up.",
        f"Write it as one product, with @, tensordot or einsum. {rounding}",
        rewrites=_rewrites(statement, total, terms, contraction, sums[0]) if is_known else (),
        needs_trial=share_left is None,
    )


def _is_recorded(statement: Statement, terms: Call, site: Site) -> bool:
    """Whether the two factors in the record are those of `terms`, and not of `a * b` in `a * b * 2`."""
    if terms.name != "multiply":
        return statement.is_uniform(site)
    of_arrays = [
        it for it in statement.calls("multiply") if all(number_of(side) is None for side in it.arguments)
    ]
    shape = getattr(site.operands.result, "shape", None)
    inputs = {
        tuple(getattr(it, "shape", None) for it in operands.inputs[:2])
        for other in statement.ran.sites_of("multiply")
        for operands in other.all_operands
        if getattr(operands.result, "shape", None) == shape
    }
    return statement.is_uniform(site) and terms in of_arrays and (len(of_arrays) == 1 or len(inputs) == 1)


def _sums(total: Call, contraction: Contraction) -> bool:
    """Whether the source names the axes in the record, which may be that of another sum on the line."""
    axis = total.argument(1, "axis", "dim")
    given = axis.elts if isinstance(axis, ast.Tuple | ast.List) else [axis]
    numbers = tuple(float(number) for number in map(number_of, given) if number is not None)
    return axes_of(numbers or None, len(contraction.shape)) == contraction.summed


def _factors(site: Site, product: Array) -> list[tuple[Array, Array]]:
    def pair(operands: Operands) -> tuple[Array, Array] | None:
        left = operands.array(0)
        right = operands.array(1) if site.op == "multiply" else left
        if not left or not right or getattr(operands.result, "shape", None) != product.shape:
            return None
        is_valid = left.dtype == right.dtype == product.dtype and max(left.rank, right.rank) <= product.rank
        return (left, right) if is_valid else None

    return list(filter(None, map(pair, site.all_operands)))


def _share_left(contraction: Contraction, library: str) -> float | None:
    """None where the library's einsum is as likely to lose."""
    if contraction.reuse >= 4:
        return 0.1 if contraction.is_matrix_product else 0.3
    if contraction.is_matrix_product:
        return 0.25 if len(contraction.summed) == 1 else 0.4
    return 0.4 if library == NUMPY else None


def _rewrites(
    statement: Statement, total: Call, terms: Call, contraction: Contraction, site: Site
) -> list[Rewrite]:
    module = MODULE_OF[site.library]
    left, x = contraction.left.bare(terms.arguments[0], "X")
    right, y = contraction.right.bare(terms.arguments[1], "Y") if terms.name == "multiply" else (left, x)
    if terms.name == "multiply" and is_same(x, y):
        right = right.replace("Y", "X")
    keep = total.keywords.get("keepdims") or total.keywords.get("keepdim")
    if keep is not None and not isinstance(keep, ast.Constant):
        return []
    rewrites = []
    for template in contraction.templates(module, left, right):
        if total.name == "mean":
            factor, name = (contraction.left, left)
            if not set(contraction.summed) <= set(factor.axes):
                return []
            lengths = [f"{name}.shape[{factor.axes.index(axis)}]" for axis in contraction.summed]
            template = f"({template}) / ({' * '.join(lengths)})"
        if keep is not None and keep.value:
            axes = range(len(contraction.shape))
            template = (
                f"({template})[{', '.join('None' if axis in contraction.summed else ':' for axis in axes)}]"
            )
        draft = statement.draft(site).replace(total.node, template, X=x, Y=y)
        if terms.node is not total.arguments[0] and not draft.inline(terms.node, total.node):
            return []
        rewrites += draft.done()
    return rewrites
