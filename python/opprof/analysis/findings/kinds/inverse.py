"""An inverse that is only multiplied by, where solving takes a third of the work."""

import ast
import functools
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import Call, consumer_of, factors_of
from opprof.analysis.findings.code.flow import loop_of, uses_of
from opprof.analysis.findings.code.module import Module
from opprof.analysis.findings.operands import Array, is_scalar
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.statements import Statement
from opprof.analysis.traits import TORCH
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

_SOLVE = {
    "numpy": "np.linalg.solve({}, {})",
    "scipy": "scipy.linalg.solve({}, {}, check_finite=False)",
    "torch": "torch.linalg.solve({}, {})",
}
# At the cutoff of `pinv`, 1e-15, it would take the rounding noise of collinear columns for a singular value.
_LEAST_SQUARES = "np.linalg.lstsq({}, {}, rcond=None)[0]"


def find(search: Search) -> Iterator[Finding]:
    for statement in search.costly_statements:
        module, call = statement.module, statement.only_call("inv", "pinv")
        is_pseudo = call is not None and call.path == "numpy.linalg.pinv"
        sites = statement.ran.sites_of("svd" if is_pseudo else "inv")
        if not sites or call is None or not call.takes(1) or not isinstance(call.node, ast.expr):
            continue
        uses = uses_of(module, call.node)
        # An inverse that serves several products, or every turn of a loop, may well have paid for itself.
        if len(uses) != 1 or loop_of(module, uses[0]) is not loop_of(module, call.node):
            continue
        chain, matrix = _chain(module, uses[0]), sites[0].operands.array(0)
        if chain is None or matrix is None or sites[0].library not in _SOLVE:
            continue
        user = search.statements.holding(chain.node, statement)
        products = user.ran.sites_of("matmul")
        sides = [array for site in products for array in site.operands.arrays[:2]]
        if not sides or module.scope(uses[0]) is not module.scope(call.node):
            continue
        if any(is_scalar(factor) for site in products for factor in site.operands.inputs[:2]):
            continue
        # Inverting takes 2 n³ operations, and solving ⅔ n³ and what the product took.
        is_thin = 4 * min(array.size for array in sides) <= matrix.size
        if is_pseudo and not (is_thin and matrix.rank == 2):
            continue
        saving_ns = (0.7 if is_thin and not is_pseudo else 0.45) * sum(site.typical_ns for site in sites)
        if claim := search.claim(sites, saving_ns, is_direct=True):
            solve = _LEAST_SQUARES if is_pseudo else _SOLVE[claim.first.library]
            yield claim.finding(
                "inverse",
                f"{claim.op_usage} on {matrix} elements, and the inverse is only multiplied by.",
                f"Use {solve.partition('(')[0]}, which does less work and is more accurate. "
                f"The last bits may differ{', and more if the matrix is nearly singular' * is_pseudo}.",
                rewrites=_rewrites(user, call, uses[0], chain, solve, matrix.rank)
                if statement.is_uniform(sites[0]) and not _may_be_read_as_vectors(claim.first.library, matrix)
                else (),
            )


def _may_be_read_as_vectors(library: str, matrix: Array) -> bool:
    """PyTorch's `solve` takes one n × n right-hand side of n such matrices for a vector for each."""
    return library == TORCH and matrix.rank > 2 and matrix.shape[-3] == matrix.shape[-2]


def _chain(module: Module, use: ast.expr) -> Call | None:
    """The whole product that has `use` as a factor."""
    chain, node = None, use
    while (product := consumer_of(module, node)) and product.name == "matmul" and product.is_binary:
        if not isinstance(product.node, ast.expr):
            break
        chain, node = product, product.node
    return chain


def _rewrites(
    statement: Statement, call: Call, use: ast.expr, chain: Call, solve: str, rank: int
) -> list[Rewrite]:
    products = statement.ran.sites_of("matmul")
    ranks = {
        tuple(getattr(it.array(side), "rank", 0) for side in (0, 1))
        for s in products
        for it in s.all_operands
    }
    # `solve` reads a stack of matrices as `@` does only if both sides are such stacks.
    if any(max(pair) > 2 if rank == 2 else pair != (rank, rank) for pair in ranks):
        return []
    if rank > 2 and any(site.name == "dot" for site in products):
        return []
    # Products can be regrouped only if no vector stands on the left of one. A small call's are not known.
    if not all(site.always(lambda it: getattr(it.array(0), "rank", 0) > 1) for site in products):
        chain = consumer_of(statement.module, use) or chain
        factors = list(chain.arguments)
    else:
        assert isinstance(chain.node, ast.expr)
        factors = factors_of(statement.module, chain.node)
    names, at = [f"M{at}" for at in range(len(factors))], factors.index(use)
    before, after = " @ ".join(names[:at]), names[at + 1 :]
    parts = dict(zip(names, factors, strict=True)) | {"A": call.arguments[0]}
    if after:
        # The thin end of such a chain is nearly always the right one, as in `inv(x.T @ x) @ x.T @ y`.
        sides = dict.fromkeys(
            [functools.reduce(lambda right, name: f"{name} @ ({right})", after[::-1]), " @ ".join(after)]
        )
        templates = [(before and f"{before} @ ") + solve.format("A", side) for side in sides]
    elif ranks == {(1, 2)}:
        templates = [solve.format("A.T", before)]
    else:
        is_array = all(all(pair) for pair in ranks)
        # PyTorch folds a batch into one matrix before the product that is recorded.
        turn = ".mT" if products[0].library == TORCH else ".T"
        templates = [solve.format("A.T", f"({before}){turn}") + turn] if rank == 2 and is_array else []
    rewrites = []
    for template in templates:
        draft = statement.draft(*products).replace(chain.node, template, **parts)
        rewrites += draft.done() if use is call.node or draft.inline(call.node, chain.node) else []
    return rewrites
