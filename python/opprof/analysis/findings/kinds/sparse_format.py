"""A loop that uses a compressed sparse matrix across its grain, so that each step goes through all of it."""

import ast
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import indices_of, is_whole
from opprof.analysis.findings.code.changes import is_fixed_in_loop
from opprof.analysis.findings.search import Search, statement_finding
from opprof.analysis.findings.statements import Statement, paid_ns
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

LEAST_CALLS = 16
# A slice along the grain takes less, however large the matrix is.
LEAST_SLICE_NS = 100_000


def find(search: Search) -> Iterator[Finding]:
    for statement in search.costly_statements:
        ran = statement.ran
        slices = ran.only("get_csr_submatrix")
        calls = sum(record.calls for record in slices.records)
        read, kept = (
            sum(getattr(r, name) or 0 for r in slices.records) for name in ("bytes_in", "bytes_out")
        )
        if calls >= LEAST_CALLS and slices.time_ns >= LEAST_SLICE_NS * calls and read >= 10 * kept:
            saving_ns = sum(map(paid_ns, slices.records)) * (1 - 6 / calls)
            if search.claim_whole(slices, saving_ns):
                yield statement_finding(
                    *("sparse_format", slices, saving_ns),
                    f"Slicing takes {units.duration(slices.time_ns)} in {units.counted(calls, 'call')}, "
                    "because each goes through the whole sparse matrix.",
                    "Convert it once: with .tocsc() to take columns, or .tocsr() to take rows.",
                    _rewrites(statement),
                )
        # A new entry is first looked for, and then everything is moved to make room for it.
        inserts = sum(record.calls for record in ran.only("csr_sample_offsets").records)
        moves = sum(record.calls for record in ran.only("concatenate", "csr_plus_csr").records)
        if min(inserts, moves) >= LEAST_CALLS and search.claim_whole(ran, 0.95 * ran.time_ns):
            yield statement_finding(
                *("sparse_format", ran, 0.95 * ran.time_ns),
                f"Assignment takes {units.duration(ran.time_ns)}, because each new entry rebuilds "
                "the compressed sparse matrix.",
                "Gather the rows, columns and values, and make the matrix once with scipy.sparse.coo_array. "
                "Or fill a lil_array, and convert it afterwards.",
            )


def _rewrites(statement: Statement) -> list[Rewrite]:
    found = [
        (node.value, is_whole(indices_of(node)[0]))
        for node in statement.nodes
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load)
        if sum(map(is_whole, indices_of(node))) == 1 and len(indices_of(node)) == 2
    ]
    if len(found) != 1 or not is_fixed_in_loop(statement.module, found[0][0]):
        return []
    (matrix, is_column), draft = found[0], statement.draft()
    layout = "csc" if is_column else "csr"
    return draft.replace(matrix, "X", X=draft.once(layout, f"X.to{layout}()", X=matrix)).done()
