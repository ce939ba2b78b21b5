"""A loop that uses a compressed sparse matrix across its grain, so that each step goes through all of it."""

import ast
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import consumer_of, indices_of, is_whole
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
    module = statement.module
    reads = [it for it in statement.nodes if isinstance(it, ast.Subscript) and isinstance(it.ctx, ast.Load)]
    found = [it for it in reads if sum(map(is_whole, indices_of(it))) == 1 and len(indices_of(it)) == 2]
    if len(found) != 1 or not is_fixed_in_loop(module, matrix := found[0].value):
        return []
    user = consumer_of(module, found[0])
    # The sparse matrix may be the one that is sliced in another way.
    has_rivals = len(reads) > 1 or statement.calls("getcol", "getrow")
    if has_rivals and getattr(user, "name", None) not in ("toarray", "todense"):
        return []
    new, old = ("csc", "csr") if is_whole(indices_of(found[0])[0]) else ("csr", "csc")
    draft = statement.draft()
    sliced = ast.Subscript(draft.once(new, f"X.to{new}()", X=matrix), found[0].slice, ast.Load())
    # Code that keeps the slice may go on to read `indices`, whose meaning depends on the format.
    return draft.replace(found[0], "X" if user else f"X.asformat({old!r})", X=sliced).done()
