"""One form for every spelling of an op: `a * b`, `np.multiply(a, b)`, `a.mul(b)` and `a *= b` are alike."""

import ast
from dataclasses import dataclass, field
from functools import lru_cache

from opprof.analysis.findings.code.module import Module
from opprof.analysis.fixes.syntax import positional_output

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.MatMult: "matmul",
    ast.USub: "negative",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_SYNONYMS = {
    **dict.fromkeys(("mm", "mv", "bmm", "dot"), "matmul"),
    **dict.fromkeys(("div", "true_divide"), "divide"),
    **dict.fromkeys(("pow", "float_power"), "power"),
    **dict.fromkeys(("cat", "concat"), "concatenate"),
    **dict.fromkeys(("inverse", "inv_ex"), "inv"),
    **dict.fromkeys(("amax", "maximum.reduce"), "max"),
    **dict.fromkeys(("amin", "minimum.reduce"), "min"),
    "add.reduce": "sum",
    "mul": "multiply",
    "sub": "subtract",
    "neg": "negative",
    "vector_norm": "norm",
    "solve_ex": "solve",
}
_UFUNC_METHODS = ("reduce", "accumulate", "at", "outer")
_METHODS_WITH_OUTPUT = ("clip", "dot", "take", "cumsum", "round")
_MODULES = ("numpy", "cupy", "torch", "linalg")


@lru_cache(maxsize=4096)
def common_name(name: str) -> str:
    """`multiply` for `aten::mul_`, and `inv` for `numpy.linalg.inv`."""
    *modules, name = name.removeprefix("aten::").split(".")
    name = name.strip("_").removeprefix("linalg_")
    if name in _UFUNC_METHODS and modules and modules[-1] not in _MODULES:
        name = f"{modules[-1]}.{name}"
    return _SYNONYMS.get(name, name)


@dataclass(frozen=True)
class Call:
    """A method's object is its first argument."""

    name: str
    node: ast.expr | ast.AugAssign
    arguments: tuple[ast.expr, ...]
    keywords: dict[str, ast.expr] = field(default_factory=dict)
    path: str | None = None  # That of an imported function, such as `scipy.linalg.inv`.

    @property
    def library(self) -> str | None:
        return self.path and self.path.partition(".")[0]

    def argument(self, position: int, *names: str) -> ast.expr | None:
        if position < len(self.arguments):
            return self.arguments[position]
        return next((self.keywords[name] for name in names if name in self.keywords), None)

    def takes(self, count: int, *names: str) -> bool:
        """Whether it has from one to `count` positional arguments, and no keywords but these."""
        return 0 < len(self.arguments) <= count and self.keywords.keys() <= set(names)

    @property
    def is_binary(self) -> bool:
        return len(self.arguments) == 2 and not self.keywords

    @property
    def is_in_place(self) -> bool:
        """Whether its spelling says that it writes to an argument."""
        method = getattr(getattr(self.node, "func", None), "attr", "")
        return (
            isinstance(self.node, ast.AugAssign)
            or (method.endswith("_") and not method.startswith("_"))
            or any(name in ("out", "inplace") or name.startswith("overwrite") for name in self.keywords)
        )


def as_call(module: Module, node: ast.AST | None, *names: str) -> Call | None:
    """None if it is no op, or has none of these names."""
    call = _as_call(module, node)
    return call if call and (not names or call.name in names) else None


def _as_call(module: Module, node: ast.AST | None) -> Call | None:
    if isinstance(node, ast.BinOp):
        return _operator(node, node.op, node.left, node.right)
    if isinstance(node, ast.AugAssign):
        return _operator(node, node.op, node.target, node.value)
    if isinstance(node, ast.UnaryOp):
        return _operator(node, node.op, node.operand)
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        return _operator(node, node.ops[0], node.left, node.comparators[0])
    if not isinstance(node, ast.Call) or any(isinstance(argument, ast.Starred) for argument in node.args):
        return None
    keywords = {keyword.arg or "**": keyword.value for keyword in node.keywords}
    path = module.path_of(node.func)
    if path is None and isinstance(node.func, ast.Name) and (whole := module.imports(node).get("*")):
        path = f"{whole}.{node.func.id}"
    if path is not None:
        name, arguments = path, tuple(node.args)
    elif isinstance(node.func, ast.Attribute):
        name, arguments = node.func.attr, (node.func.value, *node.args)
    else:
        return None
    is_numpys = path.rpartition(".")[0] in ("numpy", "cupy") if path else name in _METHODS_WITH_OUTPUT
    if is_numpys and (output := positional_output(name.rpartition(".")[2], arguments)):
        arguments, keywords["out"] = tuple(it for it in arguments if it is not output), output
    return Call(common_name(name), node, arguments, keywords, path)


def _operator(node: ast.expr | ast.AugAssign, operator: ast.AST, *operands: ast.expr) -> Call | None:
    name = _OPERATORS.get(type(operator))
    return None if name is None else Call(name, node, operands)


def factors_of(module: Module, node: ast.expr) -> list[ast.expr]:
    """The matrices of a chain of products, from left to right."""
    product = as_call(module, node, "matmul")
    if not product or not product.is_binary:
        return [node]
    return [factor for side in product.arguments for factor in factors_of(module, side)]


def consumer_of(module: Module, node: ast.AST) -> Call | None:
    """The op that has `node` among its positional arguments."""
    parent = module.parent(node)
    call = as_call(module, module.parent(parent) if isinstance(parent, ast.Attribute) else parent)
    return call if call and node in call.arguments else None


def number_of(node: ast.AST | None) -> float | None:
    """The value of a literal such as `3`, `-1.5` or `3 / 2`."""
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float) and abs(node.value) < 1e18:
        return node.value
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        value = number_of(node.operand)
        return None if value is None else -value
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        top, bottom = number_of(node.left), number_of(node.right)
        return top / bottom if top is not None and bottom else None
    return None


def indices_of(subscript: ast.Subscript) -> list[ast.expr]:
    return subscript.slice.elts if isinstance(subscript.slice, ast.Tuple) else [subscript.slice]


def is_whole(index: ast.expr) -> bool:
    """Whether it is `:` or `...`."""
    return ast.unparse(index) in (":", "...")


def is_plain(node: ast.AST) -> bool:
    """Whether reading it twice costs nothing more: a name, an attribute, a number, or a view of those."""
    if isinstance(node, ast.Subscript):
        parts = (ast.Name, ast.Constant, ast.Slice, ast.Tuple, ast.UnaryOp, ast.USub, ast.Load)
        return is_plain(node.value) and all(isinstance(part, parts) for part in ast.walk(node.slice))
    if isinstance(node, ast.Attribute):
        return is_plain(node.value)
    return isinstance(node, ast.Name) or number_of(node) is not None


def is_same(left: ast.AST, right: ast.AST) -> bool:
    return ast.unparse(left) == ast.unparse(right)
