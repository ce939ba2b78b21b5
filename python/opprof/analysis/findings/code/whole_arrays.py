"""Turns a small function of one element, row or group into an expression on all of them.

It knows arithmetic, branches that return, and the common functions and reductions.
For anything else it gives None.
"""

import ast
import functools
from collections.abc import Callable, Sequence

from opprof.analysis.findings.code.calls import as_call, is_plain, number_of
from opprof.analysis.findings.code.draft import Draft
from opprof.analysis.findings.code.flow import constant_of, value_of
from opprof.analysis.findings.code.module import Function, Module

_ELEMENTWISE = {
    **{name: name for name in "sqrt exp log log2 log10 log1p expm1 sin cos tan sinh cosh tanh hypot".split()},  # noqa: SIM905
    **{name: name for name in ("abs", "fabs", "square", "minimum", "maximum", "arctan2", "where", "clip")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2")},
}
_ARGUMENTS = {"where": 3, "clip": 3, **dict.fromkeys(("hypot", "minimum", "maximum", "arctan2"), 2)}
# `row.size` is no column, even if the frame has one of that name.
_OF_SERIES = "name size index values shape ndim dtype empty T array hasnans str dt loc iloc at iat".split()  # noqa: SIM905
_OF_ROWS = "sum", "mean", "std", "var", "min", "max", "median", "ptp", "prod", "argmin", "argmax", "norm"
_OF_GROUPS = "sum", "mean", "std", "var", "min", "max", "median", "count"
_MOST_NODES = 200

# What a node becomes if it is the parameter's own business; None to go on inside it.
Leaf = Callable[[ast.expr, dict[str, ast.expr]], ast.expr | None]


class _Unknown(Exception):
    """The function does something that cannot be done to whole arrays."""


def on_elements(
    module: Module, draft: Draft, function: Function, place: ast.expr, arguments: Sequence[ast.expr]
) -> ast.expr | None:
    return _Translator(module, draft, place, lambda node, names: None).of(function, arguments)


def on_columns(
    module: Module, draft: Draft, function: Function, data: ast.expr, is_frame: bool
) -> ast.expr | None:
    """For `series.map(f)`, or `frame.apply(f, axis=1)`."""
    columns = set()

    def column(node: ast.expr, names: dict[str, ast.expr]) -> ast.expr | None:
        if isinstance(node, ast.Attribute | ast.Subscript) and names.get(ast.unparse(node.value)) is data:
            key = ast.Constant(node.attr) if isinstance(node, ast.Attribute) else node.slice
            if not is_frame or not isinstance(getattr(key, "value", None), str):
                raise _Unknown
            if isinstance(node, ast.Attribute) and node.attr in _OF_SERIES:
                raise _Unknown
            columns.add(ast.unparse(key))
            return ast.Subscript(data, key, ast.Load())
        if is_frame and names.get(ast.unparse(node)) is data:
            raise _Unknown
        return None

    translator = _Translator(module, draft, data, column)
    whole = translator.of(function, [data])
    if whole is None:
        return None
    if not translator.has_branches:
        # A result takes the name of its only column.
        return draft.expression("X.rename(None)", X=whole) if len(columns) == 1 else whole
    if is_frame:
        return draft.expression("pd.Series(X, DATA.index)", X=whole, DATA=data)
    # A frame has `map` too.
    given = value_of(module, data)
    is_series = isinstance(getattr(getattr(given, "slice", None), "value", None), str)
    is_series |= as_call(module, given, "Series") is not None or isinstance(given, ast.Attribute)
    return (
        draft.expression("pd.Series(X, DATA.index, name=DATA.name)", X=whole, DATA=data)
        if is_series
        else None
    )


def on_rows(
    module: Module, draft: Draft, function: Function, place: ast.expr, array: ast.expr, axis: ast.expr
) -> ast.expr | None:
    """For `np.apply_along_axis(f, axis, array)`."""
    keeps_rows = False

    def reduction(node: ast.expr, names: dict[str, ast.expr]) -> ast.expr | None:
        nonlocal keeps_rows
        keeps_rows |= names.get(ast.unparse(node)) is array
        # Another array lines up with a row only along the last axis.
        is_other = isinstance(node, ast.Name) and node.id not in names and not module.path_of(node)
        if is_other and constant_of(module, node) is None and number_of(axis) != -1:
            raise _Unknown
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

    translator = _Translator(module, draft, place, reduction)
    whole = translator.of(function, [array])
    return whole if whole is None or keeps_rows else draft.expression("X.squeeze(AXIS)", X=whole, AXIS=axis)


def on_groups(module: Module, draft: Draft, function: Function, groups: ast.expr) -> ast.expr | None:
    """For `frame.groupby(key)[column].transform(f)`."""
    grouping = as_call(module, getattr(groups, "value", None), "groupby")
    if grouping is None or not isinstance(groups, ast.Subscript | ast.Attribute):
        return None
    key = groups.slice if isinstance(groups, ast.Subscript) else ast.Constant(groups.attr)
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

    translator = _Translator(module, draft, groups, statistic)
    whole = translator.of(function, [values], must_read=False)
    # A statistic makes NaN of the rows that have no key, as `transform` does. `np.where` loses the index.
    return whole if whole and ".transform(" in ast.unparse(whole) and not translator.has_branches else None


class _Translator:
    """`place` is where the expression is to stand."""

    def __init__(self, module: Module, draft: Draft, place: ast.expr, leaf: Leaf) -> None:
        self._module, self._draft, self._place, self._leaf = module, draft, place, leaf
        self._locals: dict[str, ast.expr] = {}
        self._nodes_left = _MOST_NODES
        self.has_branches = False

    def of(
        self, function: Function, arguments: Sequence[ast.expr], *, must_read: bool = True
    ) -> ast.expr | None:
        parameters = [parameter.arg for parameter in function.args.args]
        if len(parameters) != len(arguments) or not all(map(is_plain, arguments)):
            return None
        names = dict(zip(parameters, arguments, strict=True))
        try:
            body = function.body if isinstance(function.body, ast.expr) else self._returned(function.body)
            whole = self.visit(body, names)
        except _Unknown:
            return None
        # Without an argument it would not have the result's shape, and with nothing else it would be no copy.
        read = {ast.unparse(it) for it in ast.walk(whole) if isinstance(it, ast.expr) and it is not whole}
        arrays = {ast.unparse(it) for it in arguments if number_of(it) is None}
        return whole if not must_read or (arrays <= read and not is_plain(whole)) else None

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
        if isinstance(node, ast.Name) and node.id in names:
            return names[node.id]
        if isinstance(node, ast.Name) or self._module.path_of(node):
            return self._free(node)
        if number_of(node) is not None:
            return node
        if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.MatMult):
            left, right = self.visit(node.left, names), self.visit(node.right, names)
            # Python adds truth values as numbers, and NumPy does not.
            if _is_truth(left) and _is_truth(right) and not isinstance(node.op, ast.BitAnd | ast.BitOr):
                raise _Unknown
            if isinstance(node.op, ast.Pow) and self._may_be_negative_integer_power(node):
                raise _Unknown
            return ast.BinOp(left, node.op, right)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            if _is_truth(operand := self.visit(node.operand, names)):
                raise _Unknown
            return ast.UnaryOp(node.op, operand)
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
        if isinstance(node, ast.Call) and not node.keywords:
            return self._call(node, names)
        raise _Unknown

    def _may_be_negative_integer_power(self, power: ast.BinOp) -> bool:
        """Python gives a float for one, and NumPy raises."""
        base, exponent = (constant_of(self._module, side) for side in (power.left, power.right))
        return float not in (type(base), type(exponent)) and (exponent is None or exponent < 0)

    def _free(self, node: ast.expr) -> ast.expr:
        """A name from outside the function must mean the same at the place."""
        module = self._module
        scopes = [it for it in module.ancestors(node) if isinstance(it, Function)][1:]
        is_at_hand = all(scope in module.ancestors(self._place) for scope in scopes)
        is_hidden = module.scope(self._place) not in (*scopes, module.tree) and any(
            getattr(it, "arg", None) == ast.unparse(node)
            or (
                getattr(it, "id", None) == ast.unparse(node)
                and isinstance(getattr(it, "ctx", None), ast.Store)
            )
            for it in ast.walk(module.scope(self._place))
        )
        if is_hidden or not is_at_hand:
            raise _Unknown
        return node

    def _call(self, node: ast.Call, names: dict[str, ast.expr]) -> ast.expr:
        call, builtin = as_call(self._module, node), ast.unparse(node.func)
        if call and call.library in ("math", "numpy"):
            name = _ELEMENTWISE.get(call.name)
        elif not self._module.is_builtin(builtin, self._place):
            raise _Unknown
        elif builtin in ("max", "min") and len(node.args) == 2:
            # Unlike `np.maximum`, Python's keeps the first if either is NaN.
            first, second = node.args
            test = ast.Compare(second, [ast.Gt() if builtin == "max" else ast.Lt()], [first])
            return self.visit(ast.IfExp(test, second, first), names)
        else:
            name = "abs" if builtin == "abs" else None
        if name is None or len(node.args) != _ARGUMENTS.get(name, 1):
            raise _Unknown
        self.has_branches |= name == "where"
        return self._numpy(name, node.args, names)

    def _numpy(self, name: str, arguments: Sequence[ast.expr], names: dict[str, ast.expr]) -> ast.expr:
        return ast.Call(self._draft.expression(f"np.{name}"), [self.visit(it, names) for it in arguments], [])

    def _spend(self) -> None:
        self._nodes_left -= 1
        if self._nodes_left < 0:
            raise _Unknown


def _is_truth(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.BitAnd | ast.BitOr) and _is_truth(node.left)
    return isinstance(node, ast.Compare)
