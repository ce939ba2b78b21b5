"""Hooks the few ops that are plain Python functions, such as `np.ones`.

CPython 3.11 calls such a function without looking at any C pointer, so the hook is its `__code__`.
"""

import inspect
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

# The target goes in as a constant, so that the function's globals stay as they are.
# The handler takes this frame out of the traceback, where the function would otherwise be twice.
_FORWARDING_SOURCE = """
def {name}({parameters}):
    _target = ...
    try:
        return _target({arguments})
    except BaseException as _error:
        _error.__traceback__ = _error.__traceback__.tb_next
        raise
"""


class CodeHook:
    """Sends the calls of `function` to `observe(copy)`, where the copy runs the original code."""

    def __init__(self, function: FunctionType, observe: Callable[[FunctionType], Any]) -> None:
        self._function = function
        self._original = code = function.__code__
        copy = FunctionType(code, function.__globals__, None, function.__defaults__)
        copy.__kwdefaults__ = function.__kwdefaults__
        self._forwarding = _forwarding_code(code, observe(copy))

    @staticmethod
    def can_hook(function: object) -> bool:
        if not isinstance(function, FunctionType):
            return False
        code = function.__code__
        is_variadic = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        return not (is_variadic or code.co_posonlyargcount or code.co_freevars)

    def install(self) -> None:
        if self._function.__code__ is self._original:
            self._function.__code__ = self._forwarding

    def uninstall(self) -> None:
        if self._function.__code__ is self._forwarding:
            self._function.__code__ = self._original


def _forwarding_code(code: CodeType, target: object) -> CodeType:
    """Code with the name, place and parameters of `code`, which passes its arguments to `target`."""
    positional = list(code.co_varnames[: code.co_argcount])
    keywords = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
    parameters = ", ".join([*positional, "*", *keywords] if keywords else positional)
    arguments = ", ".join([*positional, *(f"{name}={name}" for name in keywords)])
    source = _FORWARDING_SOURCE.format(name=code.co_name, parameters=parameters, arguments=arguments)
    module = compile(source, code.co_filename, "exec")
    made = next(constant for constant in module.co_consts if isinstance(constant, CodeType))
    constants = tuple(target if constant is ... else constant for constant in made.co_consts)
    return made.replace(co_consts=constants, co_firstlineno=code.co_firstlineno)
