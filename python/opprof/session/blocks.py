"""`profiler.scope` and `profiler.op`, each a `with` block and a decorator."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

from opprof import _native
from opprof.errors import UsageError

Function = TypeVar("Function", bound=Callable[..., Any])

MOST_BYTES = 2**53


def decorated(function: Function, block: AbstractContextManager[Any]) -> Function:
    """`function` with its body inside `block`, even if the body runs later than the call."""
    if isinstance(function, staticmethod | classmethod):
        return cast(Function, type(function)(decorated(function.__func__, block)))
    _check_decoratable(function)
    if inspect.iscoroutinefunction(function):

        async def wrapper(*args: Any, **kwargs: Any) -> Any:
            with block:
                return await function(*args, **kwargs)

    elif isinstance(block, UserOp):
        # Only a call can be made again.
        def wrapper(*args: Any, **kwargs: Any) -> Any:  # type: ignore[misc]
            with block._block_for_call(function, args, kwargs):
                return function(*args, **kwargs)

    else:

        def wrapper(*args: Any, **kwargs: Any) -> Any:  # type: ignore[misc]
            with block:
                return function(*args, **kwargs)

    return cast(Function, functools.wraps(function)(wrapper))


def _check_decoratable(function: object) -> None:
    name = getattr(function, "__name__", None) or repr(function)
    if isinstance(function, type):
        raise UsageError(f"{name} is a class, and would become a function; decorate its methods.")
    if not callable(function):
        raise UsageError(f"{name} cannot be called; put the decorator directly above a `def`.")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise UsageError(
            f"{name} is a generator, whose body runs after the call has returned; "
            "put a `with` block inside it, or around the loop that reads it."
        )


def _checked_name(name: object, of: str) -> str:
    if not isinstance(name, str) or not name:
        raise UsageError(
            f'the name of {of} is {name!r}; give some text, as in profiler.{of.split()[1]}("step").'
        )
    return name


def _checked_amount(amount: object, keyword: str, most: float) -> int | None:
    if amount is None:
        return None
    number = math.nan
    if isinstance(amount, numbers.Real):
        # Comparing a NumPy scalar may be recorded as an op, and a huge int fits no float.
        number = amount if isinstance(amount, int) else float(amount)
    if not 0 <= number < math.inf:
        raise UsageError(f"{keyword} is {amount!r}; give a number from 0 up, or None if it is unknown.")
    if number > most:
        raise UsageError(f"{keyword} is {amount!r}; the most is {most:.3g}.")
    return round(number)


class Scope(_native.ScopeBlock):
    def __init__(self, name: str) -> None:
        super().__init__(_checked_name(name, "a scope"))

    def __call__(self, function: Function) -> Function:
        return decorated(function, self)


class UserOp(_native.UserOp):
    def __init__(
        self,
        name: str,
        bytes_in: float | None,
        bytes_out: float | None,
        flops: float | None,
        repeatable: bool,
    ) -> None:
        super().__init__(
            _checked_name(name, "an op"),
            _checked_amount(bytes_in, "bytes_in", MOST_BYTES),
            _checked_amount(bytes_out, "bytes_out", MOST_BYTES),
            _checked_amount(flops, "flops", 2**63),
            bool(repeatable),
        )

    def __call__(self, function: Function) -> Function:
        return decorated(function, self)
