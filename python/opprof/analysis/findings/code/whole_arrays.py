"""Turns a small function of one element, row or group into an expression on all of them.

It knows arithmetic, branches that return, and the common functions and reductions.
For anything else it gives None.
"""

import ast
import functools
from collections.abc import Callable, Sequence

from opprof.analysis.findings.code.calls import Call, as_call, is_plain, number_of
from opprof.analysis.findings.code.draft import Draft
from opprof.analysis.findings.code.flow import value_of
from opprof.analysis.findings.code.module import Function, Module

_ELEMENTWISE = {
    **{name: name for name in "sqrt exp log log2 log10 log1p expm1 sin cos tan sinh cosh tanh hypot".split()},  # noqa: SIM905
    **{name: name for name in ("abs", "fabs", "square", "minimum", "maximum", "arctan2", "where", "clip")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2")},
}
_BUILTINS = {"abs": "abs", "max": "maximum", "min": "minimum"}
_OF_ROWS = "sum", "mean", "std", "var", "min", "max", "median", "ptp", "prod", "argmin", "argmax", "norm"
_OF_GROUPS = "sum", "mean", "std", "var", "min", "max", "median", "count"
_MOST_NODES = 200

# What a node becomes if it is the parameter's own business; None to go on inside it.
Leaf = Callable[[ast.expr, dict[str, ast.expr]], ast.expr | None]


class _Unknown(Exception):
    """The function does something that cannot be done to whole arrays."""


def on_elements(
    module: Module, draft: Draft, function: Function, arguments: Sequence[ast.expr]
) -> ast.expr | None:
    return _Translator(module, draft, lambda node, names: None).of(function, arguments)


def on_columns(
    module: Module, draft: Draft, function: Function, data: ast.expr, is_frame: bool
) -> ast.expr | None:
    """For `series.map(f)`, or `frame.apply(f, axis=1)`."""

    def column(node: ast.expr, names: dict[str, ast.expr]) -> ast.expr | None:
        if isinstance(node, ast.Attribute | ast.Subscript) and names.get(ast.unparse(node.value)) is data:
            key = ast.Constant(node.attr) if isinstance(node, ast.Attribute) else node.slice
            if (
                not is_frame
                or not isinstance(getattr(key, "value", None), str)
                or ast.unparse(key) == "'name'"
            ):
                raise _Unknown
            return ast.Subscript(data, key, ast.Load())
        if is_frame and names.get(ast.unparse(node)) is data:
            raise _Unknown
        return None

    translator = _Translator(module, draft, column)
    whole = translator.of(function, [data])
    if whole is None or not translator.has_branches:
        return whole
    return draft.expression("pd.Series(X, DATA.index)", X=whole, DATA=data)


def on_rows(
    module: Module, draft: Draft, function: Function, array: ast.expr, axis: ast.expr
) -> ast.expr | None:
    """For `np.apply_along_axis(f, axis, array)`."""
    keeps_rows = False

    def reduction(node: ast.expr, names: dict[str, ast.expr]) -> ast.expr | None:
        nonlocal keeps_rows
        keeps_rows |= names.get(ast.unparse(node)) is array
        call = as_call(module, node, *_OF_ROWS)
        if call is None or not call.takes(1) or call.library not in (None, "numpy"):
            return None
        outside, keeps_rows = keeps_rows, False
        inner = translator.visit(call.arguments[0], names)
        reads_row, keeps_rows = keeps_rows, outside
        if not reads_row:
            raise _Unknown
        path = "linalg.norm" if call.name == "norm" else call.name
        return draft.expression(f"np.{path}(X, axis=AXIS, keepdims=True)", X=inner, AXIS=axis)

    translator = _Translator(module, draft, reduction)
    whole = translator.of(function, [array])
    return whole if whole is None or keeps_rows else draft.expression("X.squeeze(AXIS)", X=whole, AXIS=axis)


def on_groups(module: Module, draft: Draft, function: Function, groups: ast.expr) -> ast.expr | None:
    """For `frame.groupby(key)[column].transform(f)`."""
    selected = value_of(module, groups)
    grouping = as_call(module, getattr(selected, "value", None), "groupby")
    if grouping is None or not isinstance(selected, ast.Subscript | ast.Attribute):
        return None
    key = selected.slice if isinstance(selected, ast.Subscript) else ast.Constant(selected.attr)
    values = ast.Subscript(grouping.arguments[0], key, ast.Load())

    def statistic(node: ast.expr, names: dict[str, ast.expr]) -> ast.expr | None:
        call = as_call(module, node, *_OF_GROUPS)
        if (
            call
            and call.takes(1)
            and call.path is None
            and names.get(ast.unparse(call.arguments[0])) is values
        ):
            return draft.expression(f"GROUPS.transform({call.name!r})", GROUPS=groups)
        return None

    return _Translator(module, draft, statistic).of(function, [values])


class _Translator:
    def __init__(self, module: Module, draft: Draft, leaf: Leaf) -> None:
        self._module, self._draft, self._leaf = module, draft, leaf
        self._locals: dict[str, ast.expr] = {}
        self._nodes_left = _MOST_NODES
        self.has_branches = False

    def of(self, function: Function, arguments: Sequence[ast.expr]) -> ast.expr | None:
        parameters = [parameter.arg for parameter in function.args.args]
        if len(parameters) != len(arguments) or not all(map(is_plain, arguments)):
            return None
        names = dict(zip(parameters, arguments, strict=True))
        try:
            body = function.body if isinstance(function.body, ast.expr) else self._returned(function.body)
            return self.visit(body, names)
        except _Unknown:
            return None

    def _returned(self, block: Sequence[ast.stmt]) -> ast.expr:
        """The block as one expression. Its variables must be assigned once, and are filled in where read."""
        first, *rest = block or [ast.Pass()]
        self._spend()
        if isinstance(first, ast.Return) and first.value:
            return first.value
        if isinstance(first, ast.If) and not any(isinstance(it, ast.Assign) for it in ast.walk(first)):
            return ast.IfExp(
                first.test, self._returned([*first.body, *rest]), self._returned([*first.orelse, *rest])
            )
        if (
            isinstance(first, ast.Assign)
            and len(first.targets) == 1
            and isinstance(first.targets[0], ast.Name)
        ):
            if self._locals.setdefault(first.targets[0].id, first.value) is not first.value:
                raise _Unknown
        elif not (isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant)):
            raise _Unknown
        return self._returned(rest)

    def visit(self, node: ast.expr, names: dict[str, ast.expr]) -> ast.expr:
        self._spend()
        if isinstance(node, ast.Name) and node.id in self._locals:
            return self.visit(self._locals[node.id], names)
        if (own := self._leaf(node, names)) is not None:
            return own
        if isinstance(node, ast.Name):
            return names.get(node.id, node)
        if number_of(node) is not None or self._module.path_of(node):
            return node
        if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.MatMult):
            return ast.BinOp(self.visit(node.left, names), node.op, self.visit(node.right, names))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return ast.UnaryOp(node.op, self.visit(node.operand, names))
        if isinstance(node, ast.Compare) and as_call(self._module, node):
            return ast.Compare(
                self.visit(node.left, names), node.ops, [self.visit(node.comparators[0], names)]
            )
        if isinstance(node, ast.BoolOp) and all(isinstance(value, ast.Compare) for value in node.values):
            operator = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
            return functools.reduce(
                lambda a, b: ast.BinOp(a, operator, b), (self.visit(it, names) for it in node.values)
            )
        if isinstance(node, ast.IfExp):
            self.has_branches = True
            return self._numpy("where", (node.test, node.body, node.orelse), names)
        if isinstance(node, ast.Call) and not node.keywords and (name := self._function(node)):
            return self._numpy(name, node.args, names)
        raise _Unknown

    def _function(self, node: ast.Call) -> str | None:
        call: Call | None = as_call(self._module, node)
        if call and call.library in ("math", "numpy"):
            return _ELEMENTWISE.get(call.name) if call.name != "log" or call.takes(1) else None
        name = _BUILTINS.get(ast.unparse(node.func))
        return name if len(node.args) == (1 if name == "abs" else 2) else None

    def _numpy(self, name: str, arguments: Sequence[ast.expr], names: dict[str, ast.expr]) -> ast.expr:
        return ast.Call(self._draft.expression(f"np.{name}"), [self.visit(it, names) for it in arguments], [])

    def _spend(self) -> None:
        self._nodes_left -= 1
        if self._nodes_left < 0:
            raise _Unknown
