"""What an expression does besides giving a value: whether it has effects, and whose memory it shares."""

import ast
import re
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import Call, as_call
from opprof.analysis.findings.code.module import Module

LIBRARIES = "numpy", "scipy", "torch", "cupy", "pandas", "math"
READING_BUILTINS = frozenset({"len", "range", "float", "int", "print", "min", "max", "sum", "abs", "zip"})

# These may give their argument's own memory. All names are the common ones.
_VIEWS = frozenset(
    """asarray asanyarray ascontiguousarray asfortranarray as_tensor from_numpy numpy to_numpy
    reshape ravel view flatten transpose t permute swapaxes moveaxis squeeze unsqueeze expand_dims
    expand broadcast_to atleast_1d atleast_2d flip diagonal diag real imag split chunk unbind narrow
    detach contiguous to float double half long cpu""".split()  # noqa: SIM905
)
_READING_METHODS = _VIEWS | frozenset(
    """astype copy clone tocsc tocsr toarray todense groupby size sum mean min max prod std var norm
    any all trace abs sqrt exp log tanh square power negative add subtract multiply divide matmul
    outer inv sort argsort clip clamp searchsorted""".split()  # noqa: SIM905
)
_VARYING = re.compile(
    r"rand|dropout|gumbel|rrelu|load|read_|from(file|txt)|(normal|bernoulli|multinomial|poisson|rvs)$"
)
_DESCRIPTIONS = "shape", "size", "ndim", "dtype", "device"


def has_effects(module: Module, node: ast.AST) -> bool:
    """Whether it is a call that may change something, or give another value next time."""
    if not isinstance(node, ast.Call) or getattr(node.func, "id", None) in READING_BUILTINS:
        return False
    call = as_call(module, node)
    if call is None or call.is_in_place:
        return True
    if call.path is None:
        return call.name not in _READING_METHODS
    return call.library not in LIBRARIES or bool(_VARYING.search(call.path))


def is_for_effect(module: Module, call: Call) -> bool:
    """Whether it writes to an argument, or has its result dropped, as `a.sort()` does."""
    return call.is_in_place or isinstance(module.parent(call.node), ast.Expr)


def variables_of(module: Module, node: ast.AST) -> Iterator[ast.expr]:
    """`a` and `self.b`, for `a[0] + self.b.sum()`."""
    if isinstance(node, ast.Call):
        owner = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        for part in (*owner, *node.args, *node.keywords):
            yield from variables_of(module, part)
    elif _is_variable(node):
        assert isinstance(node, ast.expr)
        if (module.path_of(node) or "").partition(".")[0] not in LIBRARIES:
            yield node
    else:
        for child in ast.iter_child_nodes(node):
            yield from variables_of(module, child)


def viewed_by(module: Module, node: ast.AST) -> Iterator[ast.expr]:
    """The variables whose memory it may share: `a` for `a[1:].reshape(-1)`."""
    if isinstance(node, ast.Attribute) and node.attr in _DESCRIPTIONS:
        return
    if _is_variable(node):
        assert isinstance(node, ast.expr)
        yield node
        return
    parts: list[ast.expr] = []
    if isinstance(node, ast.Subscript | ast.Attribute | ast.Starred):
        parts = [node.value]
    elif isinstance(node, ast.Tuple | ast.List):
        parts = node.elts
    elif isinstance(node, ast.IfExp):
        parts = [node.body, node.orelse]
    elif isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("zip", "enumerate", "reversed"):
        parts = node.args
    elif call := as_call(module, node, *_VIEWS):
        parts = list(call.arguments[:1])
    for part in parts:
        yield from viewed_by(module, part)


def is_only_read(module: Module, use: ast.expr) -> bool:
    """Whether an op makes a new array of it. Nothing then writes to it, or keeps it."""
    parent = module.parent(use)
    if isinstance(parent, ast.Attribute) and parent.attr in _DESCRIPTIONS:
        return True
    if isinstance(parent, ast.Subscript) and use is parent.slice:
        return True
    is_method = isinstance(parent, ast.Attribute) and getattr(module.parent(parent), "func", None) is parent
    if isinstance(parent, ast.Subscript | ast.Attribute) and not is_method:
        return isinstance(parent.ctx, ast.Load) and is_only_read(module, parent)
    if isinstance(parent, ast.AugAssign):
        return use is parent.value
    user = module.parent(parent) if parent and is_method else parent
    if not isinstance(user, ast.Call):
        return isinstance(user, ast.BinOp | ast.UnaryOp | ast.Compare)
    if has_effects(module, user) or isinstance(module.parent(user), ast.Expr):
        return False
    return as_call(module, user, *_VIEWS) is None or is_only_read(module, user)


def _is_variable(node: ast.AST) -> bool:
    return _is_variable(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)
