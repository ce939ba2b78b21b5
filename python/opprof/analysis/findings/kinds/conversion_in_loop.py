"""`conversion`, written out: a loop converts or copies the same data on each turn."""

import ast
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import Call
from opprof.analysis.findings.code.changes import is_repeated, is_written_in
from opprof.analysis.findings.code.effects import is_only_read
from opprof.analysis.findings.code.flow import assigned_name, loop_of, uses_of
from opprof.analysis.findings.search import Search, statement_finding
from opprof.analysis.findings.statements import Activity, Statement, paid_ns
from opprof.analysis.traits import TORCH
from opprof.model import units
from opprof.model.finding import Finding

LEAST_CALLS = 3

# What the user writes, and the ops that it is recorded as.
_RECORDED_AS = {
    **{name: (name,) for name in ("astype", "array", "asarray", "ascontiguousarray", "asfortranarray")},
    **{name: (name, "clone") for name in ("reshape", "ravel", "flatten", "contiguous")},
    **dict.fromkeys(("to", "float", "double", "half", "long"), ("to_copy",)),
    **{name: (name,) for name in ("tensor", "as_tensor")},
}


def find(search: Search) -> Iterator[Finding]:
    for statement in search.costly_statements:
        for name, ops in _RECORDED_AS.items():
            calls = statement.calls(name)
            if not calls or not all(_is_repeated(statement, call) for call in calls):
                continue
            ran = statement.ran.only(*ops)
            # An optimiser changes a tensor that the source shows no write to.
            if ran.has_gradients and statement.ran.has_backward:
                continue
            count = sum(record.calls for record in ran.records)
            is_copy = any(record.bytes_out for record in ran.records)
            saving_ns = sum(map(paid_ns, ran.records)) * (1 - len(calls) / max(count, 1))
            if is_copy and count >= LEAST_CALLS * len(calls) and search.claim_whole(ran, saving_ns):
                yield _finding(statement, calls, ran, saving_ns)


def _is_repeated(statement: Statement, call: Call) -> bool:
    module, node = statement.module, call.node
    if not isinstance(node, ast.expr) or not is_repeated(module, node):
        return False
    # A copy that the loop goes on to change is meant to be fresh.
    name = assigned_name(module, node)
    return name is None or not is_written_in(module, loop_of(module, node) or module.scope(node), name)


def _can_be_shared(statement: Statement, call: Call) -> bool:
    """Whether one copy can serve all the turns."""
    module, node = statement.module, call.node
    if not isinstance(node, ast.expr) or not loop_of(module, node) or "requires_grad" in call.keywords:
        return False
    return all(is_only_read(module, use) for use in uses_of(module, node))


def _finding(statement: Statement, calls: list[Call], ran: Activity, saving_ns: float) -> Finding:
    draft = statement.draft()
    for call in calls:
        assert isinstance(call.node, ast.expr)
        draft.replace(call.node, "X", X=draft.once("ready", "WHOLE", LIKE=call.arguments[0], WHOLE=call.node))
    count = sum(record.calls for record in ran.records)
    size = units.size(sum(record.bytes_out or 0 for record in ran.records) / count)
    noun = "tensor" if ran.records[0].library == TORCH else "array"
    return statement_finding(
        *("conversion", ran, saving_ns),
        f"{calls[0].name} takes {units.duration(ran.time_ns)} in {units.counted(count, 'call')}, "
        f"each making a {size} {noun} from data that the loop is not seen to change.",
        "Do it once, before the loop.",
        draft.done()
        if not ran.has_gradients and all(_can_be_shared(statement, call) for call in calls)
        else (),
    )
