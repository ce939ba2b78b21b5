"""Where a value comes from and goes to, as far as its file shows."""

import ast

from opprof.analysis.findings.code.calls import consumer_of, number_of
from opprof.analysis.findings.code.module import Comprehension, Function, Module

Loop = ast.For | ast.While | Comprehension


def loop_of(module: Module, node: ast.AST) -> Loop | None:
    """The innermost one of its function that runs `node` on each turn."""
    inner = [node]
    for outer in module.ancestors(node):
        if isinstance(outer, Function):
            return None
        if isinstance(outer, ast.For) and inner[-1] in outer.body:
            return outer
        if isinstance(outer, ast.While) and inner[-1] not in outer.orelse:
            return outer
        if isinstance(outer, Comprehension) and outer.generators[0].iter not in inner:
            return outer
        inner.append(outer)
    return None


def source_of(module: Module, node: ast.expr) -> ast.expr:
    """What a variable was given earlier in the block, if only one op reads it. Otherwise `node`."""
    statement = module.statement_of(node)
    block = [
        it for it in ast.iter_child_nodes(module.parent(statement) or statement) if isinstance(it, ast.stmt)
    ]
    if not isinstance(node, ast.Name) or statement not in block:
        return node
    for earlier in reversed(block[: block.index(statement)]):
        name = assigned_name(module, earlier.value) if isinstance(earlier, ast.Assign) else None
        if name and name.id == node.id and isinstance(earlier, ast.Assign):
            consumer = consumer_of(module, node)
            fellows = consumer.arguments if consumer else (node,)
            return earlier.value if all(read in fellows for read in reads_of(module, name)) else node
        if any(isinstance(it.ctx, ast.Store) for it in _named(earlier, node.id)):
            break
    return node


def uses_of(module: Module, node: ast.expr) -> list[ast.expr]:
    """The nodes that stand for its value: itself, or the later reads of the variable that it is given to."""
    name = assigned_name(module, node)
    return [node] if name is None else reads_of(module, name)


def assigned_name(module: Module, node: ast.expr) -> ast.Name | None:
    parent = module.parent(node)
    if isinstance(parent, ast.Assign) and len(parent.targets) == 1 and node is parent.value:
        return parent.targets[0] if isinstance(parent.targets[0], ast.Name) else None
    return None


def reads_of(module: Module, target: ast.Name) -> list[ast.expr]:
    """Those that may see this assignment. Only another in the same block ends its reach."""
    assignment, scope = module.statement_of(target), module.scope(target)
    declared = (it for it in ast.walk(scope) if isinstance(it, ast.Global | ast.Nonlocal))
    named = _named(module.tree if any(target.id in it.names for it in declared) else scope, target.id)
    others = [
        _end(other)
        for name in named
        if isinstance(name.ctx, ast.Store)
        and isinstance(other := module.parent(name), ast.Assign)
        and other is not assignment
        and module.parent(other) is module.parent(assignment)
    ]
    reads = [name for name in named if not isinstance(name.ctx, ast.Store) or _is_updated(module, name)]
    if later := [end for end in others if end > _end(assignment)]:
        return [read for read in reads if _end(assignment) < _end(read) <= min(later)]
    # What stands before it sees it only on a loop's next turn, or from another function.
    loops = {it for it in module.ancestors(assignment) if isinstance(it, Loop) and module.scope(it) is scope}
    return [
        read
        for read in reads
        if _end(read) > _end(assignment)
        or module.scope(read) is not scope
        or (not loops.isdisjoint(module.ancestors(read)) and not any(end < _end(read) for end in others))
    ]


def value_of(module: Module, node: ast.expr) -> ast.expr:
    """What a variable was given, if this function or the module assigns it just once. Otherwise `node`."""
    if not isinstance(node, ast.Name):
        return node
    for scope in dict.fromkeys((module.scope(node), module.tree)):
        stores = [
            name
            for name in _named(scope, node.id)
            if isinstance(name.ctx, ast.Store) and module.scope(name) is scope
        ]
        if len(stores) == 1 and (given := _given_to(module, stores[0])):
            return given
        if stores:
            return node
        if isinstance(scope, Function) and any(a.arg == node.id for a in parameters_of(scope)):
            return _passed_for(module, scope, node.id) or node
    return node


def constant_of(module: Module, node: ast.expr, depth: int = 0) -> float | None:
    """The number that it stands for, such as that of `k + 1` after `k = 10`."""
    if (number := number_of(node)) is not None or depth > 4:
        return number
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        left, right = (constant_of(module, side, depth + 1) for side in (node.left, node.right))
        sign = 1 if isinstance(node.op, ast.Add) else -1
        return None if left is None or right is None else left + sign * right
    value = value_of(module, node)
    return None if value is node else constant_of(module, value, depth + 1)


def _given_to(module: Module, store: ast.Name) -> ast.expr | None:
    parent, assignment = module.parent(store), module.statement_of(store)
    if not isinstance(assignment, ast.Assign):
        return None
    value = assignment.value
    if isinstance(parent, ast.Tuple) and isinstance(value, ast.Tuple) and len(parent.elts) == len(value.elts):
        return value.elts[parent.elts.index(store)]
    return value if parent is assignment else None


def _passed_for(module: Module, function: Function, name: str) -> ast.expr | None:
    """The argument or default that every call in this file gives to a parameter."""
    passed = [arguments_by_name(function, call).get(name) for call in calls_of(module, function)] or [None]
    passed = [value or defaults_of(function).get(name) for value in passed]
    return passed[0] if len({value and ast.unparse(value) for value in passed}) == 1 else None


def defaults_of(function: Function) -> dict[str, ast.expr | None]:
    positional = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
    defaults: dict[str, ast.expr | None] = dict(
        zip(positional[::-1], function.args.defaults[::-1], strict=False)
    )
    defaults |= zip((a.arg for a in function.args.kwonlyargs), function.args.kw_defaults, strict=True)
    return defaults


def calls_of(module: Module, function: Function) -> list[ast.Call]:
    """Those in this file that call it by its bare name."""
    name = getattr(function, "name", None)
    return [
        it for it in ast.walk(module.tree) if isinstance(it, ast.Call) and getattr(it.func, "id", "") == name
    ]


def arguments_by_name(function: Function, call: ast.Call) -> dict[str, ast.expr]:
    positional = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
    return dict(zip(positional, call.args, strict=False)) | {it.arg or "": it.value for it in call.keywords}


def _named(scope: ast.AST, name: str) -> list[ast.Name]:
    return [node for node in ast.walk(scope) if isinstance(node, ast.Name) and node.id == name]


def _is_updated(module: Module, name: ast.Name) -> bool:
    return isinstance(module.parent(name), ast.AugAssign)


def _end(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def parameters_of(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]
