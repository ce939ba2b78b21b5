"""What is known about CuPy's functions and methods: NumPy's models, fitted to CuPy's own signatures."""

import functools
import re
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from opprof import _native
from opprof.adapters.numpy import catalog as numpy_ops
from opprof.adapters.op_kind import OpKind, native_op


class CupyKind(NamedTuple):
    cost: OpKind
    work: str = "always"  # csrc/adapters/cupy/op.h lists the kinds
    repeat: OpKind | None = None  # if an extra run must take more arguments to be written


@functools.cache
def cupy_op(name: str, kind: CupyKind) -> _native.CupyOp:
    cost = native_op("cupy", name, kind.cost)
    repeat = native_op("cupy", name, kind.repeat or kind.cost)
    return _native.cupy_op(cost, repeat, native_op("cupy", f"{name} (captured)", OPAQUE), kind.work)


OPAQUE = OpKind("other", "opaque", "", repeatable=False)

_CONVERSIONS = frozenset({"array", "asarray", "asanyarray", "ascontiguousarray", "astype"})

# Their work is that of the ops below them, which get the rows.
_NOT_HOOKED = frozenset(
    {"item", "tolist", "tobytes", "tofile", "view", "__copy__", "byteswap"}
    | {"frombuffer", "fromiter", "fromfile", "fromstring"}
)

_WRITES_ALL = OpKind("creation", "per_output", "", 0)


def _on_device(kinds: dict[str, OpKind]) -> dict[str, CupyKind]:
    found = {}
    for name, kind in kinds.items():
        if name in _NOT_HOOKED or kind.model in ("relay", "opaque", "unknown"):
            continue
        # A GPU reads every element, and the host cannot look for NaNs in its memory.
        model = "per_input" if kind.model == "early_exit" else kind.model
        cost = kind._replace(model=model, repeatable=kind.repeatable and not kind.needs_finite_input)
        is_idle = kind.category == "view" or kind.model == "allocate"
        found[name] = CupyKind(
            cost, "conversion" if name in _CONVERSIONS else "inner_ops" if is_idle else "always"
        )
    return found


def _transfer(model: str, parameters: str, work: str = "transfer") -> CupyKind:
    return CupyKind(OpKind("copy", model, parameters, 0, repeatable=False), work)


# By their names below `cupy.`.
FUNCTIONS = {
    **_on_device({**numpy_ops.FUNCTIONS, **numpy_ops.C_FUNCTIONS, **numpy_ops.PYTHON_FUNCTIONS}),
    # Unlike NumPy's, these write their zeros.
    **dict.fromkeys(("zeros", "eye", "identity"), CupyKind(_WRITES_ALL)),
    "asnumpy": _transfer("move", "a:in", "inner_ops"),
}

# By their names below `cupyx.scipy.`. They may overwrite their input.
SCIPY_FUNCTIONS = {name: kind for name, kind in FUNCTIONS.items() if name.startswith("fft.")}

METHODS = {
    **_on_device(numpy_ops.METHODS),
    "get": _transfer("move", "a:in"),
    "set": _transfer("per_output", "a:out arr:in"),
    "__matmul__": CupyKind(OpKind("gemm", "matmul", "x1:in x2:in")),
    "__getitem__": CupyKind(OpKind("index", "getitem", "a:source index:in"), "indexing"),
    "__setitem__": CupyKind(OpKind("index", "setitem", "a:scatter index:in value:in")),
    "_scatter_op": CupyKind(OpKind("index", "at", "a:scatter indices:in b:in", 1)),
}

METHOD_NAMES = {
    "__matmul__": "matmul",
    "__getitem__": "getitem",
    "__setitem__": "setitem",
    "_scatter_op": "ufunc.at",
}

WAIT = CupyKind(OpKind("barrier", "allocate", "", repeatable=False), "waiting")
COMPILATION = CupyKind(OPAQUE._replace(model="allocate"), "compilation")
GRAPH_LAUNCH = CupyKind(OPAQUE._replace(parameters="stream"))


def fitted(kind: CupyKind, function: Callable[..., Any]) -> CupyKind:
    """`kind` with the parameters that `function` really has: CuPy's `out` is not always where NumPy's is."""
    if kind.cost.parameters.startswith("*") or kind.cost.model in ("getitem", "setitem", "matmul"):
        return kind
    named = [word.partition(":") for word in kind.cost.parameters.split()]
    by_name = {name: role for name, _, role in named}
    words = []
    for position, name in enumerate(_parameter_names(function)):
        if name == "*":
            words.append(name)
            continue
        if name == "out":
            role = "out"
        elif name.startswith("overwrite_"):
            role = "veto"
        elif name in by_name:
            role = by_name[name]
        else:
            # The same operand under another name, as `self` is.
            other, _, role = named[position] if position < len(named) and "*" not in words else ("", "", "")
            role = "" if other in ("out", "where") or role == "veto" else role
        words.append(f"{name}:{role}")
    return kind._replace(cost=kind.cost._replace(parameters=" ".join(words)))


def _parameter_names(function: Callable[..., Any]) -> list[str]:
    """With "*" where the positional ones end."""
    if isinstance(function, FunctionType):
        code = function.__code__
        keywords = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        return [*code.co_varnames[: code.co_argcount], "*", *keywords]
    # Cython gives the signature only as the docstring's first line, as in `dot(self, ndarray b, out=None)`.
    found = re.match(r"[\w.]+\((.*)\)", function.__doc__ or "")
    if found is None:
        raise ValueError(f"the parameters of {function.__name__} are not known")
    words = (word.partition("=")[0].split()[-1] for word in found[1].split(", "))
    return ["*" if word.startswith("*") else word for word in words if not word.startswith("**")]
