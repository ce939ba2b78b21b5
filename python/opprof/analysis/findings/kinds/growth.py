"""An array that grows in a loop, and is copied whole each time."""

import ast
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import Call, is_same, number_of
from opprof.analysis.findings.code.changes import is_constant_in, is_written_in
from opprof.analysis.findings.code.flow import loop_of
from opprof.analysis.findings.code.module import Module
from opprof.analysis.findings.search import Search, statement_finding
from opprof.analysis.findings.sites import Site, by_line, costliest_first
from opprof.analysis.findings.statements import Statement
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.record import Record
from opprof.model.rewrite import Rewrite

LEAST_CALLS = 20
# Sizes must have doubled a few times, if the statement does not show that the result is fed back.
LEAST_SIZE_CLASSES = 4

_JOINS = "append", "concatenate", "vstack", "hstack", "dstack", "column_stack", "insert"
_OPTIONS = {"axis", "dim", "ignore_index", "sort", "format"}
_COPY = {"torch": "PIECE.clone()", **dict.fromkeys(("pandas", "scipy", "cupy"), "PIECE.copy()")}
_COLLECT = "Collect the pieces in a list, and join them once after the loop."
_RESERVE = "If the loop needs all of it on each turn, allocate the full size first and fill it by slices."


def find(search: Search) -> Iterator[Finding]:
    for statement in search.costly_statements:
        call = next((call for call in statement.calls(*_JOINS) if _feeds_itself(statement, call)), None)
        if call is None:
            continue
        # pandas and SciPy do their joining in many steps, which all go.
        is_one_op = call.library not in ("pandas", "scipy") and call.name != "insert"
        ran = statement.ran.only(*_JOINS) if is_one_op else statement.ran
        joins = [record for record in ran.records if not record.relay and record.bytes_out]
        calls = max(
            (sum(r.calls for r in joins if r.name == name) for name in {r.name for r in joins}), default=0
        )
        saving_ns = (0.95 if is_one_op else 0.8) * ran.time_ns * (1 - 2 / max(calls, 2))
        if calls >= LEAST_CALLS and _grows(joins, 2) and search.claim_whole(ran, saving_ns):
            rewrites = _rewrites(statement, call)
            advice = _COLLECT if rewrites else f"{_COLLECT} {_RESERVE}"
            evidence = _evidence(call.name, joins, ran.time_ns, calls if is_one_op else None)
            yield statement_finding("growth", ran, saving_ns, evidence, advice, rewrites)
    for line in by_line(site for site in search.sites if site.record.category == "concat"):
        records = [site.record for site in line]
        if not _grows(records, LEAST_SIZE_CLASSES) or not _adds_little(line):
            continue
        if claim := search.claim(costliest_first(line), 0.9 * sum(site.typical_ns for site in line)):
            evidence = _evidence(claim.first.name, records, claim.time_ns, claim.calls)
            yield claim.finding("growth", evidence, f"{_COLLECT} {_RESERVE}")


def _evidence(name: str, joins: list[Record], time_ns: float, calls: float | None) -> str:
    copied = units.size(sum(record.bytes_out or 0 for record in joins))
    count = f" in {units.counted(calls, 'call')}" if calls else ""
    return (
        f"{name} takes {units.duration(time_ns)}{count}. "
        f"Each call copies all that was gathered so far, which comes to {copied}."
    )


def _grows(records: list[Record], size_classes: int) -> bool:
    return len({record.size_class for record in records}) >= size_classes


def _adds_little(line: list[Site]) -> bool:
    site = max(line, key=lambda site: site.call_bytes)
    first = site.operands.input(0)
    sizes = [
        getattr(part, "size", 1) for part in (first if isinstance(first, tuple) else site.operands.inputs)
    ]
    return len(sizes) > 1 and max(sizes) >= 0.9 * sum(sizes) and site.record.calls >= LEAST_CALLS / 2


def _parts(call: Call) -> list[ast.expr]:
    if call.name in ("append", "insert"):
        return list(call.arguments[:2]) if call.path else []
    parts = call.argument(0)
    return parts.elts if isinstance(parts, ast.List | ast.Tuple) else []


def _feeds_itself(statement: Statement, call: Call) -> bool:
    node = statement.node
    return isinstance(node, ast.Assign) and any(is_same(node.targets[0], part) for part in _parts(call))


def _rewrites(statement: Statement, call: Call) -> list[Rewrite]:
    module, node = statement.module, statement.node
    loop, (whole, *pieces) = loop_of(module, node), _parts(call)
    if not isinstance(node, ast.Assign) or not isinstance(loop, ast.For | ast.While) or len(pieces) != 1:
        return []
    if node.value is not call.node or list(map(ast.unparse, node.targets)) != [ast.unparse(whole)]:
        return []
    assert isinstance(call.node, ast.Call)
    options = [*call.arguments[2 if call.name == "append" else 1 :], *call.keywords.values()]
    if call.name == "insert" or not call.keywords.keys() <= _OPTIONS or isinstance(pieces[0], ast.Starred):
        return []
    if not _can_wait(module, loop, whole) or not all(is_constant_in(module, loop, it) for it in options):
        return []
    draft, axis = statement.draft(), call.argument(2, "axis")
    parts = draft.once("parts", "[X]", X=whole)
    if call.name != "append":
        joined: ast.expr = ast.Call(call.node.func, [parts, *call.node.args[1:]], call.node.keywords)
    elif axis and ast.unparse(axis) != "None":
        joined = draft.expression("np.concatenate(PARTS, axis=AXIS)", PARTS=parts, AXIS=axis)
    else:
        # With `axis=None`, a Python number would take the dtype of the rest.
        joined = draft.expression("np.concatenate([np.ravel(part) for part in PARTS])", PARTS=parts)
    # The list holds the piece itself, and only a new one is sure not to be written to again.
    is_new = isinstance(pieces[0], ast.BinOp) or number_of(pieces[0]) is not None
    piece = "PIECE" if is_new else _COPY.get(str(call.library), "np.copy(PIECE)")
    draft.replace(node, f"PARTS.append({piece})", PARTS=parts, PIECE=pieces[0])
    return draft.after("X = JOINED", X=whole, JOINED=joined).done()


def _can_wait(module: Module, loop: ast.For | ast.While, whole: ast.expr) -> bool:
    """Whether nothing can look at the array, or change the one that it starts from, until the loop ends."""
    if not isinstance(whole, ast.Name | ast.Attribute) or is_written_in(module, loop, whole):
        return False
    is_caught = any(
        isinstance(it, ast.Try) and module.scope(it) is module.scope(loop) for it in module.ancestors(loop)
    )
    if is_caught or any(
        isinstance(it, ast.Return | ast.Yield | ast.YieldFrom | ast.Await) for it in ast.walk(loop)
    ):
        return False
    # The functions, methods and properties of this file that the loop names, and those that they name.
    roots: list[ast.AST] = [loop]
    for root in roots:
        named = (module.function_named(_last_name(it)) for it in ast.walk(root))
        roots += {function for function in named if function and function not in roots}
    is_local = isinstance(whole, ast.Name) and module.scope(loop) is not module.tree
    roots = [it for it in roots if not is_local or module.scope(loop) in module.ancestors(it)]
    nodes = {it for root in roots for it in ast.walk(root) if isinstance(it, type(whole))}
    return sum(_last_name(it) == _last_name(whole) for it in nodes) == 2


def _last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
