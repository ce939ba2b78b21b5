"""From a rule's `Rewrite` to the code that a trial runs."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from opprof.analysis.fixes import syntax
from opprof.analysis.fixes.pasting import Paste, Placement, Unusable
from opprof.model.rewrite import Rewrite
from opprof.trials.job import RESULT, Candidate, Unit
from opprof.trials.keeping import Kept, Source
from opprof.trials.libraries import BUILTINS


@dataclass(frozen=True)
class Plan:
    candidate: Candidate
    paste: Paste
    advice: str
    first_line: int | None = None
    last_line: int | None = None


def plans_for(rewrite: Rewrite, source: Source, kept: Kept, calls: float) -> list[Plan]:
    """Raises `Unusable`."""
    try:
        ways = list(_ways(Placement(rewrite, *source), kept, calls))
    except SyntaxError:
        raise Unusable("the fix does not fit into these lines") from None
    return [Plan(*way, rewrite.advice, rewrite.first_line, rewrite.last_line) for way in ways]


def _ways(placement: Placement, kept: Kept, calls: float) -> Iterator[tuple[Candidate, Paste]]:
    """To leave a loop, what `once` reads must look constant in the source, and be seen to be so."""
    rewrite, once = placement.rewrite, placement.once
    inputs = _kept_paths(placement.inputs, kept)
    is_constant = kept.constant is not None and kept.constant.issuperset(inputs)
    written = syntax.arrays_written(placement.replaced)
    apart = Candidate(
        *(_units(placement, rewrite.code), rewrite.changes, placement.imports, once, rewrite.after),
        parts_read=tuple(_parts_read(placement)),
        written=tuple(
            it for it in kept.capture.spans_of if any(syntax.is_within(path, it) for path in written)
        ),
        only_overwrites=syntax.only_overwrites(placement.replaced),
    )
    # Copies that differ may have changed only between two runs of the loop. Copies that agree may all be
    # from one turn of an outer loop.
    likely = placement.loops_to_leave() if rewrite.after or is_constant else []
    loops = placement.loops_with_no_visible_change()
    loops = [loop for loop in loops if loop in likely or _cannot_change(inputs, loop, kept)]
    if loops:
        iterables = [ast.unparse(loop.iter) for loop in loops if isinstance(loop, ast.For)]
        # A module's outermost loop is entered once, however long it is.
        is_entered_once = placement.outer[0] is loops[-1]
        yield replace(apart, iterables=() if is_entered_once else tuple(iterables)), placement.paste(loops)
        return
    units = _units(placement, f"{once}\n{rewrite.code}") if once else apart.units
    yield replace(apart, units=units, once=""), placement.paste([])
    if once and not placement.loops and calls > 1 and is_constant:
        yield apart, placement.paste_apart()


def _parts_read(placement: Placement) -> Iterator[tuple[str, str]]:
    nodes = list(ast.walk(_scope_of(placement)))
    for name in syntax.names_assigned(placement.replaced):
        reads = [
            it for it in nodes if isinstance(it, ast.Name) and it.id == name and isinstance(it.ctx, ast.Load)
        ]
        parts = [it for it in nodes if isinstance(it, ast.Subscript) and it.value in reads]
        if reads and len(parts) == len(reads):
            yield name, f"[{', '.join(map(ast.unparse, parts))}]"


def _scope_of(placement: Placement) -> ast.AST:
    return next((it for it in reversed(placement.outer) if isinstance(it, syntax.SCOPES)), placement.tree)


def _kept_paths(paths: Iterable[str], kept: Kept) -> set[str]:
    """The kept or refused values that hold these paths."""
    known = (*kept.capture.values.pickles, *kept.capture.values.unkept)
    return {it for path in paths for it in known if syntax.overlap(it, path)}


def _cannot_change(inputs: set[str], loop: ast.stmt, kept: Kept) -> bool:
    """True if the loop uses only data and libraries, and writes only to memory that is known to be apart."""
    capture = kept.capture
    if any(isinstance(node, ast.While | ast.Yield | ast.YieldFrom | ast.Await) for node in ast.walk(loop)):
        return False
    written = syntax.paths_written(loop, only_in_place=True)
    harmless = syntax.names_assigned([loop]) | BUILTINS | {"print"}
    for path in {*syntax.paths_in([loop]), *written}:
        holders = _kept_paths([path], kept)
        is_unknown = not holders and (path in written or path.partition(".")[0] not in harmless)
        if is_unknown or not holders | inputs <= capture.spans_of.keys():
            return False
        if path in written and any(capture.share_memory(it, other) for it in holders for other in inputs):
            return False
    return True


def _units(placement: Placement, code: str) -> tuple[Unit, ...]:
    first, count, text = placement.replacement(code)
    tree = ast.parse("\n".join([*placement.lines[: first - 1], text, *placement.lines[first - 1 + count :]]))
    last = first + code.count("\n")
    old, new = placement.replaced, syntax.statements_within(tree, first, last)
    if old and old[0].lineno == first:
        _check_dropped_names(placement, new)
        units = [Unit(_runnable(old), _runnable(new))]
    else:
        # The lines are the header of an `if` or a loop.
        old, new, units = placement.outer[-1:], [*new, *syntax.statements_around(tree, last)[-1:]], []
    if len(old) == 1 and new:
        prefix = "".join(f"{ast.unparse(statement)}\n" for statement in new[:-1])
        for before, after in _differing_parts(old[0], new[-1]):
            units.append(Unit(_as_result(before), prefix + _as_result(after)))
    if not units:
        raise Unusable("the fix is not of whole statements or of one expression")
    return tuple(units)


def _check_dropped_names(placement: Placement, new: Sequence[ast.stmt]) -> None:
    """A fix may do without one of the lines' variables only if nothing else reads it."""
    rewrite = placement.rewrite
    kept = {
        path
        for it in (*new, ast.parse(rewrite.once), ast.parse(rewrite.after))
        for path in syntax.paths_written(it)
    }
    dropped = syntax.names_assigned(placement.replaced) - kept
    scope = _scope_of(placement)
    for node in ast.walk(scope):
        if isinstance(node, ast.Name) and node.id in dropped and isinstance(node.ctx, ast.Load):
            is_elsewhere = not rewrite.first_line <= node.lineno <= rewrite.last_line
            if is_elsewhere and not _is_rebound_around(scope, node):
                raise Unusable(f"the fix leaves out `{node.id}`, which line {node.lineno} reads")


def _is_rebound_around(scope: ast.AST, name: ast.Name) -> bool:
    """Whether it is another loop's variable there, or another function's."""
    for statement in syntax.statements_around(scope, name.lineno):
        if isinstance(statement, ast.For) and name.id in syntax.names_assigned([statement.target]):
            return True
        if isinstance(statement, ast.FunctionDef):
            parameters = {it.arg for it in ast.walk(statement.args) if isinstance(it, ast.arg)}
            if name.id in parameters | syntax.names_assigned(statement.body):
                return True
    return False


def _runnable(statements: Sequence[ast.stmt]) -> str:
    texts = [ast.unparse(_without_annotation(statement)) for statement in statements]
    # A notebook shows the value of a bare expression.
    if statements and isinstance(last := statements[-1], ast.Return | ast.Expr) and last.value is not None:
        texts[-1] = _as_result(last.value)
    return "\n".join(texts)


def _without_annotation(statement: ast.stmt) -> ast.stmt:
    """It names a type, which is no value to keep."""
    if isinstance(statement, ast.AnnAssign) and statement.value is not None:
        return ast.copy_location(ast.Assign([statement.target], statement.value), statement)
    return statement


def _as_result(expression: ast.expr) -> str:
    return f"{RESULT} = ({ast.unparse(expression)})"


def _differing_parts(old: ast.AST, new: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """The expressions that hold all of the difference, the outermost first."""
    if type(old) is not type(new) or _own_fields(old) != _own_fields(new):
        return
    pairs = zip(ast.iter_child_nodes(old), ast.iter_child_nodes(new), strict=True)
    differing = [pair for pair in pairs if ast.dump(pair[0]) != ast.dump(pair[1])]
    if len(differing) != 1:
        return
    ((before, after),) = differing
    is_called = isinstance(old, ast.Call) and before is old.func
    if is_called:
        # Only what a method is called on can be run by itself.
        yield from _differing_parts(before, after)
        return
    if (
        isinstance(before, ast.expr)
        and isinstance(after, ast.expr)
        and _is_value(before)
        and _is_value(after)
    ):
        yield before, after
    yield from _differing_parts(before, after)


def _own_fields(node: ast.AST) -> list[object]:
    return [
        len(value) if isinstance(value, list) else isinstance(value, ast.AST) or value
        for _, value in ast.iter_fields(node)
    ]


def _is_value(node: ast.expr) -> bool:
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    return is_read and not isinstance(node, ast.Starred | ast.Slice | ast.GeneratorExp | ast.Lambda)
