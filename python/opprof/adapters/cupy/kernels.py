"""Describes CuPy's callable objects: ufuncs, users' kernels and fused functions."""

import re
import sys
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any

from opprof.adapters.cupy.catalog import METHODS, OPAQUE, CupyKind, cupy_op
from opprof.adapters.op_kind import OpKind
from opprof.errors import UsageError

# A program that keeps making kernels must not have them all kept alive.
MOST_KNOWN = 4096

# Their ufuncs are pure functions of their operands.
_TRUSTED_MODULES = ("cupy", "cupyx.scipy.special")

# The Op's address for each kernel that has been described. The native hooks read it.
known: dict[object, int] = {}

# Kernels cannot be weakly referenced, so a declared one lives for good. The value is a raw kernel's outputs.
_repeatable: dict[object, frozenset[int] | None] = {}


def declare_repeatable(kernel: object, outputs: Iterable[int] | None) -> None:
    cupy = sys.modules.get("cupy")
    if cupy is None or not isinstance(
        kernel, cupy.RawKernel | cupy.ElementwiseKernel | cupy.ReductionKernel | cupy._core.fusion.Fusion
    ):
        raise UsageError(
            f"{kernel!r} is no ElementwiseKernel, ReductionKernel, RawKernel or fused function of CuPy's; "
            "for other code, use profiler.op(..., repeatable=True)."
        )
    if outputs is not None and not isinstance(kernel, cupy.RawKernel):
        raise UsageError("outputs is only for a RawKernel; any other kernel says itself what it writes.")
    _repeatable[kernel] = None if outputs is None else _positions(outputs)
    known.pop(kernel, None)


def _positions(outputs: Iterable[int]) -> frozenset[int]:
    positions = list(outputs) if isinstance(outputs, Iterable) else []
    if not positions or not all(type(position) is int and 0 <= position < 1024 for position in positions):
        raise UsageError(
            f"outputs is {outputs!r}; give the positions of the arrays that it writes, as in [2]."
        )
    return frozenset(positions)


def describe(kernel: Any, *arguments: object) -> int | None:
    """The address of the kernel's Op, or None if its calls are not ops."""
    cupy = sys.modules["cupy"]
    is_final = True
    if isinstance(kernel, cupy.ufunc):
        name, kind = _own_name(kernel.name), _ufunc_kind(kernel)
    elif isinstance(kernel, cupy._core._reduction._SimpleReductionKernel):
        name = _own_name(kernel.name)
        kind = CupyKind(OpKind("reduction", "per_input", "a:in axis dtype out:out", repeatable=False))
    elif isinstance(kernel, cupy.ElementwiseKernel | cupy.ReductionKernel):
        name, kind = _own_name(kernel.name), _declared_kernel_kind(kernel, cupy)
    elif isinstance(kernel, cupy.RawKernel):
        name, kind = kernel.name, _raw_kernel_kind(kernel)
    elif isinstance(kernel, cupy._core.fusion.Fusion):
        cost = _fused_cost(kernel, arguments)
        is_final = cost is not None
        repeat = OpKind("other", "opaque", "*arguments:inout", repeatable=kernel in _repeatable)
        name, kind = kernel.name, CupyKind(cost or OPAQUE, "fusion", repeat)
    elif isinstance(kernel, cupy.cuda.Function):
        name, kind = "kernel", CupyKind(OPAQUE._replace(parameters="grid block args shared_mem stream"))
    elif kernel is cupy.matmul:
        name, kind = "matmul", METHODS["__matmul__"]
    else:
        return None
    address = cupy_op(str(name).encode(errors="backslashreplace").decode(), kind).address
    if len(known) >= MOST_KNOWN:
        known.clear()
    if is_final:
        known[kernel] = address
    return address


def _own_name(name: str) -> str:
    return re.sub("^cupy(x_scipy(_special)?)?_", "", name)


def _ufunc_kind(ufunc: Any) -> CupyKind:
    modules = (sys.modules[name] for name in _TRUSTED_MODULES if name in sys.modules)
    is_trusted = any(value is ufunc for module in modules for value in list(vars(module).values()))
    parameters = "x:in " * ufunc.nin + "out:out " * ufunc.nout + "* _where:mask"
    return CupyKind(OpKind("elementwise", "per_output", parameters, 1 if is_trusted else None, is_trusted))


def _declared_kernel_kind(kernel: Any, cupy: ModuleType) -> CupyKind:
    """For a kernel with a list of parameters."""
    category = "reduction" if isinstance(kernel, cupy.ReductionKernel) else "elementwise"
    # Of a raw array, a kernel may touch any part.
    model = "opaque" if any(parameter.raw for parameter in kernel.in_params + kernel.out_params) else "kernel"
    inputs = _input_roles(kernel.in_params)
    cost = OpKind(category, model, inputs + " out:out" * kernel.nout, repeatable=kernel in _repeatable)
    # It may read an output too, as `y += x` does.
    return CupyKind(cost, repeat=cost._replace(parameters=inputs + " out:inout" * kernel.nout))


def _input_roles(parameters: Iterable[Any]) -> str:
    return " ".join(
        "x:in" if parameter is None or parameter.is_const else "x:inout" for parameter in parameters
    )


def _raw_kernel_kind(kernel: object) -> CupyKind:
    outputs = _repeatable.get(kernel)
    if outputs is None:
        cost = OPAQUE._replace(parameters="*arguments:inout", repeatable=kernel in _repeatable)
        return CupyKind(cost, "raw_kernel")
    roles = " ".join("x:out" if position in outputs else "x:in" for position in range(max(outputs) + 1))
    cost = OpKind("other", "kernel", f"{roles} *arguments:in")
    return CupyKind(cost, "raw_kernel", cost._replace(parameters=cost.parameters.replace(":out", ":inout")))


def _fused_cost(fusion: Any, arguments: Sequence[object]) -> OpKind | None:
    """None until it has been traced."""
    if fusion.new_fusion is not None:
        kernels = [kernel for _, kernels in fusion.new_fusion._cache.values() for kernel in kernels]
        if not kernels:
            return None
        model = "opaque" if any(map(_writes_an_input, kernels)) else "kernel"
        return OpKind("other", model, "*arguments:in")
    if not fusion._memo:
        return None
    kernel, _ = list(fusion._memo.values())[-1]
    # The kernel is not given the arguments that are None.
    parameters = iter(kernel.in_params)
    roles = _input_roles(None if argument is None else next(parameters, None) for argument in arguments)
    category = "reduction" if isinstance(kernel, sys.modules["cupy"].ReductionKernel) else "elementwise"
    return OpKind(category, "kernel", f"{roles} *arguments:in")


def _writes_an_input(kernel: Any) -> bool:
    """It may write only a slice of one, so its traffic is then unknown."""
    names = (re.escape(variable.var_name) for variable in kernel._params if variable.memory.is_input)
    return any(re.search(rf"\b{name}\[[^\]]*\] = ", kernel._cuda_body) for name in names)
