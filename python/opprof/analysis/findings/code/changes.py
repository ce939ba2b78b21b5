"""Whether a loop or a function changes a variable, or another name for it, as far as the file shows."""

import ast
import itertools
from collections.abc import Iterator, Sequence

from opprof.analysis.findings.code.calls import as_call
from opprof.analysis.findings.code.effects import (
    LIBRARIES,
    READING_BUILTINS,
    has_effects,
    is_for_effect,
    variables_of,
    viewed_by,
)
from opprof.analysis.findings.code.flow import arguments_by_name, calls_of, loop_of, parameters_of, value_of
from opprof.analysis.findings.code.module import Function, Module
from opprof.analysis.fixes.syntax import overlap

# How many calls deep the user's own functions are followed.
_MOST_CALLS = 2
# These change their object even where their result is used.
_CHANGING_METHODS = "pop", "popleft", "setdefault"
# These only read their arguments, though they may answer differently each time.
_QUERIES = "choice", "permutation", "get", "index", "take", "predict", "transform", "score"
# These are called for their effect, and yet only read their arguments.
_REPORTS = "append", "extend", "write", "info", "debug", "warning", "log", "plot", "imshow", "save", "savez"


def is_constant_in(module: Module, region: ast.AST, node: ast.AST) -> bool:
    """Whether `node` has the same value all through a loop or a function."""
    return _is_pure(module, node) and has_same_inputs_in(module, region, node)


def _is_pure(module: Module, node: ast.AST) -> bool:
    """A property may work its value out from anything."""
    return not any(
        has_effects(module, part) or (isinstance(part, ast.Attribute) and module.has_property(part.attr))
        for part in ast.walk(node)
    )


def has_same_inputs_in(module: Module, region: ast.AST, node: ast.AST) -> bool:
    """Whether nothing in the region assigns, or may write to, a variable that `node` reads."""
    changed = {*map(ast.unparse, _written(module, region)), *_written_into(module, region)}
    return not any(overlap(ast.unparse(read), it) for read in variables_of(module, node) for it in changed)


def can_precede_loop(module: Module, loop: ast.AST, node: ast.AST) -> bool:
    """False if a `try` or a flag guards it, as in `if bias is not None`. Without that it might raise."""
    around = list(itertools.takewhile(lambda outer: outer is not loop, module.ancestors(node)))
    jumps = (it for it in ast.walk(loop) if isinstance(it, ast.Continue | ast.Break | ast.Return))
    guards = [*around, *map(module.parent, jumps)]
    tests = [it.test for it in guards if isinstance(it, ast.If | ast.IfExp)]
    tests += [value for it in guards if isinstance(it, ast.BoolOp) for value in it.values[:-1]]
    return not any(isinstance(it, ast.Try) for it in around) and not any(
        is_constant_in(module, loop, clause) for test in tests for clause in _clauses(test)
    )


def _clauses(test: ast.expr) -> list[ast.expr]:
    """The parts that `and`, `or` and `not` join."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _clauses(test.operand)
    return [it for value in test.values for it in _clauses(value)] if isinstance(test, ast.BoolOp) else [test]


def is_fixed_in_loop(module: Module, node: ast.AST) -> bool:
    loop = loop_of(module, node)
    return loop is not None and is_constant_in(module, loop, node)


def is_repeated(module: Module, node: ast.AST, depth: int = 0) -> bool:
    """Whether its own loop, or one around its callers, works it out from the same data on each turn."""
    function = module.scope(node)
    if loop_of(module, node) or not isinstance(function, ast.FunctionDef) or depth > _MOST_CALLS:
        return is_fixed_in_loop(module, node)
    if isinstance(module.parent(function), ast.ClassDef):
        return _is_repeated_by_method(module, function, node)
    calls = calls_of(module, function)
    if len(calls) != 1 or not is_constant_in(module, function, node):
        return False
    passed = arguments_by_name(function, calls[0])
    names = {parameter.arg for parameter in parameters_of(function)}
    for variable in variables_of(module, node):
        name = ast.unparse(variable).partition(".")[0]
        if name in names:
            is_same = name in passed and is_repeated(module, passed[name], depth + 1)
        else:
            loop = loop_of(module, calls[0])
            is_same = loop is not None and is_constant_in(module, loop, variable)
        if not is_same:
            return False
    return True


def _is_repeated_by_method(module: Module, method: ast.FunctionDef, node: ast.AST) -> bool:
    """Whether a loop calls it on one object, and `node` reads only attributes that `__init__` alone sets."""
    uses = [it for it in ast.walk(module.tree) if isinstance(it, ast.Attribute) and it.attr == method.name]
    loop = loop_of(module, uses[0]) if len(uses) == 1 and module.function_named(method.name) else None
    if loop is None or not isinstance(owner := uses[0].value, ast.Name) or not _is_pure(module, node):
        return False
    # The object may hold the very arrays that it was made from.
    made = value_of(module, owner)
    given = [*made.args, *made.keywords] if isinstance(made, ast.Call) else []
    if not _is_only_used_by_attribute(module, loop, owner.id) or not all(
        has_same_inputs_in(module, loop, argument) for argument in given
    ):
        return False
    changed = _attributes_changed(module)
    read = (ast.unparse(variable).split(".") for variable in variables_of(module, node))
    return all(name == "self" and rest and changed.isdisjoint(rest) for name, *rest in read)


def _is_only_used_by_attribute(module: Module, loop: ast.AST, name: str) -> bool:
    """So it is not rebound, made again, or handed to a function such as `setattr`."""
    users = (module.parent(it) for it in ast.walk(loop) if isinstance(it, ast.Name) and it.id == name)
    return all(isinstance(user, ast.Attribute) and not user.attr.startswith("__") for user in users)


def _attributes_changed(module: Module) -> set[str]:
    """Of any object, after its `__init__`."""
    written: dict[ast.AST, set[str]] = {}
    for part in _written(module, module.tree):
        written.setdefault(module.scope(part), set()).add(ast.unparse(part))
    constructors = [scope for scope in written if getattr(scope, "name", "") == "__init__"]
    paths = {
        path
        for scope in written.keys() - constructors
        for path in _with_aliases(module, scope, written[scope])
    }
    for constructor in constructors:
        paths |= _with_aliases(module, constructor, {path for path in paths if "." in path})
    return {attribute for path in paths for attribute in path.split(".")[1:]}


def is_written_in(module: Module, region: ast.AST, node: ast.expr) -> bool:
    """Whether the region may write into the array itself. Giving its name to another does not count."""
    written = _written_into(module, region)
    return any(overlap(ast.unparse(variable), it) for variable in viewed_by(module, node) for it in written)


def may_share_memory(module: Module, node: ast.expr, other: ast.expr) -> bool:
    paths = _with_aliases(module, module.scope(node), set(map(ast.unparse, viewed_by(module, node))))
    return any(overlap(ast.unparse(variable), it) for variable in viewed_by(module, other) for it in paths)


def _written_into(module: Module, region: ast.AST) -> set[str]:
    written = {ast.unparse(part) for part in _written(module, region) if not _is_rebound(module, part)}
    return _with_aliases(module, region if isinstance(region, Function) else module.scope(region), written)


def _with_aliases(module: Module, scope: ast.AST, written: set[str]) -> set[str]:
    """With the other names that a function has for the same memory."""
    groups = list(_aliases(module, scope))
    while more := [it for it in groups if any(overlap(name, other) for name in it for other in written)]:
        written = written.union(*more)
        groups = [it for it in groups if it not in more]
    return written


def _aliases(module: Module, scope: ast.AST) -> Iterator[set[str]]:
    for node in ast.walk(scope):
        if isinstance(node, ast.Assign):
            targets, value = [it for it in node.targets if not isinstance(it, ast.Subscript)], node.value
        elif isinstance(node, ast.For | ast.comprehension):
            targets, value = [node.target], node.iter
        else:
            continue
        # `a, b = f()` gives two arrays, and `a = b = f()` one.
        is_shared = len(targets) > 1 or any(viewed_by(module, value))
        if is_shared and module.scope(node) is scope:
            yield {ast.unparse(it) for part in (*targets, value) for it in viewed_by(module, part)}


def _is_rebound(module: Module, node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store) and not isinstance(
        module.parent(node), ast.AugAssign
    )


def _written(module: Module, region: ast.AST, depth: int = 0) -> Iterator[ast.expr]:
    for node in ast.walk(region):
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            yield from viewed_by(module, node)
        elif isinstance(node, ast.Call):
            for argument in _changed_by(module, node, depth):
                yield from viewed_by(module, argument)


def _changed_by(module: Module, node: ast.Call, depth: int) -> Sequence[ast.expr]:
    call = as_call(module, node)
    if call is None or call.library not in (None, *LIBRARIES):
        return _arguments_written(module, node, depth)
    if "out" in call.keywords:
        return [call.keywords["out"]]
    is_own_method = call.path is None and module.function_named(getattr(node.func, "attr", ""))
    if not is_own_method and (call.is_in_place or call.name in (*_CHANGING_METHODS, *_REPORTS)):
        is_changed = call.name not in _REPORTS or (call.path is None and is_for_effect(module, call))
        return call.arguments[:is_changed]
    arguments = [*call.arguments, *call.keywords.values()]
    if is_own_method or is_for_effect(module, call):
        return arguments
    # An unknown method may fill what it is given, as `readinto` does.
    is_unknown = call.path is None and call.name not in _QUERIES and has_effects(module, node)
    return arguments[1:] if is_unknown else ()


def _arguments_written(module: Module, call: ast.Call, depth: int) -> list[ast.expr]:
    """A function that is not in this file may write to all that it is given."""
    name = getattr(call.func, "id", None)
    function = module.function_named(name) if name and depth < _MOST_CALLS else None
    if function is None:
        is_reader = name in (*READING_BUILTINS, "enumerate")
        return [] if is_reader else [*call.args, *(it.value for it in call.keywords)]
    parts = {part: ast.unparse(part).partition(".")[0] for part in _written(module, function, depth + 1)}
    written = {
        name for part, name in parts.items() if not (isinstance(part, ast.Name) and _is_rebound(module, part))
    }
    written |= {path.partition(".")[0] for path in _with_aliases(module, function, written)}
    passed = arguments_by_name(function, call)
    # What it writes to may also be a global, or a variable of the function around it.
    own = {it.id for it in ast.walk(function) if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)}
    own |= {parameter.arg for parameter in parameters_of(function)}
    own -= {n for it in ast.walk(function) if isinstance(it, ast.Global | ast.Nonlocal) for n in it.names}
    outer = [part for part, name in parts.items() if name not in own]
    return [*(argument for name, argument in passed.items() if name in written), *outer]
