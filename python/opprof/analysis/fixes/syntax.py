"""Questions about the user's source: where its statements are, and which variables they read and write."""

import ast
import inspect
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

LOOPS = (ast.For, ast.While)
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def last_line(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno


def blocks_of(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for name in ("body", "orelse", "finalbody"):
        if isinstance(block := getattr(node, name, None), list) and block:
            yield block
    for clause in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        yield clause.body


def is_compound(statement: ast.stmt) -> bool:
    return any(blocks_of(statement))


def header_of(statement: ast.stmt) -> list[ast.AST]:
    """The parts that are not statements of their own. For a simple statement, that is all."""
    return [child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr | ast.withitem)]


def statements_around(tree: ast.AST, line: int) -> list[ast.stmt]:
    """Those that hold the line, the outermost first."""
    for block in blocks_of(tree):
        for statement in block:
            if statement.lineno <= line <= last_line(statement):
                return [statement, *statements_around(statement, line)]
    return []


def block_holding(parent: ast.AST, statement: ast.stmt) -> list[ast.stmt]:
    return next(block for block in blocks_of(parent) if statement in block)


def statements_within(tree: ast.AST, first: int, last: int) -> list[ast.stmt]:
    """The outermost of those that lie wholly on these lines."""
    found = []
    for block in blocks_of(tree):
        for statement in block:
            if first <= statement.lineno and last_line(statement) <= last:
                found.append(statement)
            elif statement.lineno <= last and first <= last_line(statement):
                found += statements_within(statement, first, last)
    return found


def loops_around(outer: Sequence[ast.stmt], line: int) -> list[ast.For | ast.While]:
    """Those of `outer` that repeat the line, the innermost first. They end at its function."""
    loops = []
    for statement in reversed(outer):
        if isinstance(statement, SCOPES):
            break
        if isinstance(statement, LOOPS) and statement.body[0].lineno <= line <= last_line(statement.body[-1]):
            loops.append(statement)
    return loops


def path_of(node: ast.AST) -> str | None:
    """`a.b.c` for a variable and its attributes."""
    if isinstance(node, ast.Attribute):
        owner = path_of(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def paths_in(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Each at its full length, in the order of the source."""
    for node in nodes:
        if path := path_of(node):
            yield path
        else:
            yield from paths_in(ast.iter_child_nodes(node))


def paths_only_assigned(statement: ast.stmt) -> set[str]:
    if not isinstance(statement, ast.Assign):
        return set()
    return {path_of(target) or "" for target in statement.targets} - set(paths_in([statement.value]))


def is_within(path: str, owner: str) -> bool:
    """Whether it is `owner`, or an attribute of that."""
    return f"{path}.".startswith(f"{owner}.")


def overlap(path: str, other: str) -> bool:
    return is_within(path, other) or is_within(other, path)


def names_assigned(nodes: Iterable[ast.AST]) -> set[str]:
    """Without the variables of comprehensions."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif not isinstance(node, ast.comprehension):
            names |= names_assigned(ast.iter_child_nodes(node))
    return names


def paths_written(tree: ast.AST, only_in_place: bool = False) -> set[str]:
    """What the code can be seen to rebind or to change in place."""
    targets = list(_array_targets(tree))
    for node in ast.walk(tree):
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            targets += [] if only_in_place and isinstance(node, ast.Name) else [node]
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            targets += [node.value.func.value] if isinstance(node.value.func, ast.Attribute) else []
    return set(map(_holder_of, targets)) - {""}


def arrays_written(nodes: Iterable[ast.AST]) -> set[str]:
    """The paths whose elements the code may write."""
    return {_holder_of(target) for node in nodes for target in _array_targets(node)} - {""}


def only_overwrites(nodes: Sequence[ast.AST]) -> bool:
    """Whether it writes into arrays that it does not read, as `a[i] = b` and `out=a` do."""
    targets: list[ast.expr] = []
    for node in (node for root in nodes for node in ast.walk(root)):
        if isinstance(node, ast.Assign):
            targets += node.targets
        elif isinstance(node, ast.keyword) and node.arg == "out":
            targets.append(node.value)
    written, holders, mentions = arrays_written(nodes), list(map(_holder_of, targets)), list(paths_in(nodes))
    return bool(written) and all(
        holders.count(path) == sum(overlap(path, it) for it in mentions) for path in written
    )


def positional_output(function: str, arguments: Sequence[ast.expr]) -> ast.expr | None:
    """The argument that NumPy's function of that name takes for `out`, as `c` in `add(a, b, c)`."""
    at = _output_position(function) if len(arguments) > 1 else None
    return arguments[at] if at is not None and at < len(arguments) and _holder_of(arguments[at]) else None


@cache
def _output_position(name: str) -> int | None:
    import numpy as np

    function = vars(np).get(name)
    if isinstance(function, np.ufunc):
        return function.nin
    try:
        parameters = inspect.signature(function).parameters if callable(function) else {}
    except ValueError:  # Before NumPy 2.4, compiled functions have no signature.
        return {"dot": 2, "concatenate": 2}.get(name)
    is_positional = "out" in parameters and parameters["out"].kind != inspect.Parameter.KEYWORD_ONLY
    return list(parameters).index("out") if is_positional else None


def _array_targets(tree: ast.AST) -> Iterator[ast.AST]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
            yield node
        elif isinstance(node, ast.AugAssign):
            yield node.target
        elif isinstance(node, ast.keyword) and node.arg == "out":
            yield from node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            # PyTorch's `x.add_(y)`.
            yield from [node.func.value] if node.func.attr.endswith("_") else []
            yield from filter(None, [positional_output(node.func.attr, node.args)])
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            # A call whose result is dropped is made for its effect, as `a.sort()` and `np.copyto(a, b)` are.
            parts = [*call.args[:1], *([call.func.value] if isinstance(call.func, ast.Attribute) else [])]
            yield from [] if ast.unparse(call.func).rpartition(".")[2] in ("print", "append") else parts


def _holder_of(target: ast.AST) -> str:
    """`a.b` for `a.b[i].T`. It is empty if no variable holds the target."""
    while path_of(target) is None and isinstance(target, ast.Subscript | ast.Attribute):
        target = target.value
    return path_of(target) or ""
