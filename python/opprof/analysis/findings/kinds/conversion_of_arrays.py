"""`conversion`: PyTorch reads a list of NumPy arrays one number at a time."""

from collections.abc import Iterator

from opprof.analysis.findings.code.calls import common_name
from opprof.analysis.findings.search import Search, statement_finding
from opprof.analysis.findings.statements import Activity, Statement
from opprof.analysis.table.caveats import steady_ns
from opprof.analysis.traits import TORCH
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.record import Record
from opprof.model.rewrite import Rewrite

# A copy of whole arrays takes well under a tenth of this.
LEAST_NS_PER_BYTE = 4
LEAST_CALL_BYTES = 2048

_CONSTRUCTORS = "tensor", "as_tensor", "asarray"


def find(search: Search) -> Iterator[Finding]:
    lines: dict[str | None, list[Record]] = {}
    for record in filter(_reads_numbers_of_arrays, search.contents.records):
        lines.setdefault(record.source, []).append(record)
    for records in lines.values():
        ran = Activity(records)
        if not search.claim_whole(ran, saving_ns := 0.96 * ran.time_ns):
            continue
        statement = search.statements.at(records[0].stack[0])
        calls = units.counted(sum(record.calls for record in records), "call")
        yield statement_finding(
            *("conversion", ran, saving_ns),
            f"{records[0].name} takes {units.duration(ran.time_ns)} in {calls}, "
            "because it reads a list of arrays one number at a time.",
            "Stack the arrays with NumPy first, and wrap the result.",
            _rewrites(statement) if statement else (),
        )


def _reads_numbers_of_arrays(record: Record) -> bool:
    if record.library != TORCH or not record.name.startswith("torch.") or record.library_frame:
        return False
    size_bytes = record.bytes_out or 0
    return (
        common_name(record.name) in _CONSTRUCTORS
        and bool(record.bytes_in and record.stack)
        and size_bytes >= LEAST_CALL_BYTES * record.calls
        and (steady_ns(record) or 0) > LEAST_NS_PER_BYTE * size_bytes
    )


def _rewrites(statement: Statement) -> list[Rewrite]:
    calls = [call for call in statement.calls(*_CONSTRUCTORS) if call.library == TORCH and call.arguments]
    # NumPy would make float64 of a list of Python's numbers, where PyTorch makes float32.
    if len(calls) != 1 or not all(record.bytes_in for record in statement.ran.only(calls[0].name).records):
        return []
    (call,), draft = calls, statement.draft()
    if call.takes(1):
        return draft.replace(call.node, "torch.from_numpy(np.array(X))", X=call.arguments[0]).done()
    return draft.replace(call.arguments[0], "np.array(X)", X=call.arguments[0]).done()
