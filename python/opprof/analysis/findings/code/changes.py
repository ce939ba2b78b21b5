"""Whether a loop or a function changes a variable, as far as the file shows. Aliases are not followed."""

import ast
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import as_call
from opprof.analysis.findings.code.flow import arguments_by_name, calls_of, loop_of, parameters_of
from opprof.analysis.findings.code.module import Module

# How many calls deep the user's own functions are followed.
_MOST_CALLS = 2
_CHANGING_METHODS = frozenset(
    "append extend insert pop remove clear update sort fill put resize partition setdiag shuffle copyto "  # noqa: SIM905
    "fill_diagonal putmask place add.at".split()
)
_READING_BUILTINS = frozenset({"len", "range", "float", "int", "print", "min", "max", "sum", "abs", "zip"})


def is_constant_in(module: Module, region: ast.AST, node: ast.AST) -> bool:
    """Whether nothing in a loop or a function assigns, or may write to, a variable that `node` reads."""
    if any(isinstance(part, ast.Call) and not _is_pure(module, part) for part in ast.walk(node)):
        return False
    read = {ast.unparse(part) for part in _variables(module, node)}
    written = {ast.unparse(part) for part in _written(module, region)}
    return not any(f"{a}.".startswith(f"{b}.") or b.startswith(f"{a}.") for a in read for b in written)


def is_fixed_in_loop(module: Module, node: ast.AST) -> bool:
    loop = loop_of(module, node)
    return loop is not None and is_constant_in(module, loop, node)


def is_repeated(module: Module, node: ast.AST, depth: int = 0) -> bool:
    """Whether its own loop, or one around its callers, works it out from the same data on each turn."""
    function = module.scope(node)
    if loop_of(module, node) or not isinstance(function, ast.FunctionDef) or depth > _MOST_CALLS:
        return is_fixed_in_loop(module, node)
    calls = calls_of(module, function)
    if len(calls) != 1 or not is_constant_in(module, function, node):
        return False
    passed = arguments_by_name(function, calls[0])
    names = {parameter.arg for parameter in parameters_of(function)}
    for variable in _variables(module, node):
        name = ast.unparse(variable).partition(".")[0]
        if name in names:
            is_same = name in passed and is_repeated(module, passed[name], depth + 1)
        else:
            loop = loop_of(module, calls[0])
            is_same = loop is not None and is_constant_in(module, loop, variable)
        if not is_same:
            return False
    return True


def is_written_in(module: Module, region: ast.AST, node: ast.expr) -> bool:
    """Whether the region may write into the array itself. Giving its name to another does not count."""
    root = ast.unparse(_root(node))
    return any(
        ast.unparse(part) == root and not _is_rebound(module, part) for part in _written(module, region)
    )


def _is_rebound(module: Module, node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store) and not isinstance(
        module.parent(node), ast.AugAssign
    )


def _is_pure(module: Module, node: ast.Call) -> bool:
    if getattr(node.func, "id", None) in _READING_BUILTINS:
        return True
    call = as_call(module, node)
    conversions = "astype to float double half long contiguous reshape ravel flatten transpose t tocsc tocsr"
    if call is None or call.path is None:
        return call is not None and call.name in conversions.split()
    return call.library in ("numpy", "scipy", "torch") and "rand" not in call.path


def _variables(module: Module, node: ast.AST) -> Iterator[ast.expr]:
    """`a` and `self.b`, for `a[0] + self.b.sum()`."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        for part in (node.func.value, *node.args, *node.keywords):
            yield from _variables(module, part)
    elif isinstance(node, ast.Name | ast.Attribute) and _root(node) is node:
        if module.path_of(node) is None:
            yield node
    else:
        for child in ast.iter_child_nodes(node):
            yield from _variables(module, child)


def _root(node: ast.expr) -> ast.expr:
    """The variable that a subscript is a view of."""
    if isinstance(node, ast.Subscript):
        return _root(node.value)
    if isinstance(node, ast.Attribute):
        inner = _root(node.value)
        return node if inner is node.value and isinstance(inner, ast.Name | ast.Attribute) else inner
    return node


def _written(module: Module, region: ast.AST, depth: int = 0) -> Iterator[ast.expr]:
    for node in ast.walk(region):
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            yield _root(node)
        if not isinstance(node, ast.Call):
            continue
        call = as_call(module, node)
        yield from (_root(keyword.value) for keyword in node.keywords if keyword.arg == "out")
        if call is None or (call.path and call.library not in ("numpy", "scipy", "torch", "math")):
            yield from map(_root, _arguments_written(module, node, depth))
        elif call.path is None and module.function_named(getattr(node.func, "attr", "")):
            yield from map(_root, call.arguments)
        elif call.name in _CHANGING_METHODS or getattr(node.func, "attr", "").endswith("_"):
            makes_copy = call.path and call.name in ("append", "insert", "sort", "partition")
            yield from map(_root, () if makes_copy else call.arguments[:1])


def _arguments_written(module: Module, call: ast.Call, depth: int) -> list[ast.expr]:
    """A function that is not in this file may write to all that it is given."""
    name = getattr(call.func, "id", None)
    function = module.function_named(name) if name and depth < _MOST_CALLS else None
    if function is None:
        return [] if name in _READING_BUILTINS else call.args
    parts = {part: ast.unparse(part).partition(".")[0] for part in _written(module, function, depth + 1)}
    written = {
        name for part, name in parts.items() if not (isinstance(part, ast.Name) and _is_rebound(module, part))
    }
    passed = arguments_by_name(function, call)
    # What it writes to may also be a global, or a variable of the function around it.
    own = {it.id for it in ast.walk(function) if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)}
    own |= {parameter.arg for parameter in parameters_of(function)}
    own -= {n for it in ast.walk(function) if isinstance(it, ast.Global | ast.Nonlocal) for n in it.names}
    outer = [part for part, name in parts.items() if name not in own]
    return [*(argument for name, argument in passed.items() if name in written), *outer]
