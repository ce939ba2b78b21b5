"""A loop that solves with the same matrix on each turn, and so factorises it again each time."""

from collections.abc import Iterator

from opprof.analysis.findings.code.calls import Call, as_call
from opprof.analysis.findings.code.changes import is_repeated
from opprof.analysis.findings.search import Search, statement_finding
from opprof.analysis.findings.statements import Statement, paid_ns
from opprof.analysis.traits import CUPY
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

LEAST_CALLS = 4
LEAST_CALL_NS = 100_000

_KERNELS = "solve", "gssv", "dgesv", "sgesv", "inv"


def find(search: Search) -> Iterator[Finding]:
    for statement in search.costly_statements:
        call = next(filter(None, (_repeated(statement, call) for call in statement.calls())), None)
        ran = statement.ran.only(*_KERNELS) if call else None
        # An optimiser changes a matrix that the source shows no write to.
        if call is None or ran is None or not ran.records or statement.ran.has_backward:
            continue
        calls = sum(record.calls for record in ran.records if not record.relay)
        arrays = ran.sites[0].operands.arrays if ran.sites else []
        has_many_sides = len(arrays) > 1 and 4 * arrays[1].size > arrays[0].size
        if calls < LEAST_CALLS or ran.time_ns < LEAST_CALL_NS * calls or has_many_sides:
            continue
        saving_ns = sum(map(paid_ns, ran.records)) * (0.9 - 1 / calls)
        if search.claim_whole(ran, saving_ns):
            library = max(ran.records, key=paid_ns).library
            advice, rewrites = _change(statement, call, "sparse" if call.name == "spsolve" else library)
            yield statement_finding(
                *("factorization", ran, saving_ns),
                f"The loop takes {units.duration(ran.time_ns)} to factorise a matrix {calls:,.0f} times, "
                "and is not seen to change it.",
                f"Factorise it once, with {advice}. The last bits may differ.",
                rewrites,
            )


def _repeated(statement: Statement, call: Call) -> Call | None:
    """`solve(a, b)`, or `inv(a) @ b` in that form, if the loop changes only `b`."""
    module = statement.module
    if not call.is_binary:
        return None
    if call.name == "matmul" and (inverse := as_call(module, call.arguments[0], "inv")) and inverse.takes(1):
        call = Call("solve", call.node, (inverse.arguments[0], call.arguments[1]), path=inverse.path)
    if call.name not in ("solve", "spsolve") or call.path is None:
        return None
    matrix, side = call.arguments
    return call if is_repeated(module, matrix) and not is_repeated(module, side) else None


def _change(statement: Statement, call: Call, library: str | None) -> tuple[str, list[Rewrite]]:
    advice, factorise, solve = {
        # `spsolve` gives a vector for a single column.
        "sparse": (
            "scipy.sparse.linalg.splu",
            "scipy.sparse.linalg.splu(A.tocsc())",
            "LU.solve(B).squeeze()",
        ),
        "torch": (
            "torch.linalg.lu_factor and lu_solve",
            "torch.linalg.lu_factor(A)",
            "torch.linalg.lu_solve(*LU, B.reshape(len(B), -1)).reshape_as(B)",
        ),
    }.get(
        library or "",
        (
            "scipy.linalg.lu_factor and lu_solve",
            "scipy.linalg.lu_factor(A)",
            "scipy.linalg.lu_solve(LU, B, check_finite=False)",
        ),
    )
    sites = statement.ran.sites_of(*_KERNELS, "matmul")
    arrays = [array for site in sites for operands in site.all_operands for array in operands.arrays]
    # Alone, the matrix would be factorised in its own dtype.
    is_mixed = sum(dtype.startswith(("float", "complex")) for dtype in statement.ran.dtypes) > 1
    # `spsolve` makes a sparse right-hand side dense, and `splu` refuses one.
    has_sparse_side = any("todense" in record.name for record in statement.ran.records)
    if library == CUPY or is_mixed or has_sparse_side or any(array.rank > 2 for array in arrays):
        return advice, []
    if not statement.is_fixed(call.arguments[0]):
        return advice, []
    draft = statement.draft(*sites)
    factors = draft.once("lu", factorise, A=call.arguments[0])
    return advice, draft.replace(call.node, solve, LU=factors, B=call.arguments[1]).done()
