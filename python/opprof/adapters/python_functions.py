"""Hooks the ops that are plain Python functions, such as `np.ones`, or methods of Python classes.

CPython 3.11 calls such a function without looking at any C pointer, so the hook is its `__code__`.
"""

import inspect
from collections.abc import Callable
from itertools import islice
from types import CodeType, FunctionType
from typing import Any

_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE

# The target goes in as a constant, so that the function's globals stay as they are.
# The handler takes this frame out of the traceback, where the function would otherwise be twice.
_FORWARDING_SOURCE = """
def forward({parameters}):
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
        self._observe = observe
        self._prepare()

    @staticmethod
    def can_hook(function: object, package: str) -> bool:
        """Whether it is the package's own function. A mock or a wrapper in its place has other globals."""
        if not isinstance(function, FunctionType) or function.__code__.co_freevars:
            return False
        return str(function.__globals__.get("__name__")).startswith(package)

    def install(self) -> None:
        if self._is_installed():
            return
        if self._function.__code__ is not self._original:
            self._prepare()
        self._function.__code__ = self._forwarding

    def uninstall(self) -> None:
        if self._is_installed():
            self._function.__code__ = self._original

    def _prepare(self) -> None:
        function = self._function
        self._original = code = function.__code__
        copy = FunctionType(code, function.__globals__, None, function.__defaults__)
        copy.__kwdefaults__ = function.__kwdefaults__
        self._target = self._observe(copy)
        self._forwarding = _forwarding_code(code, self._target)

    def _is_installed(self) -> bool:
        # Not by identity: a line profiler or a debugger puts its own copy of the code in place.
        return any(constant is self._target for constant in self._function.__code__.co_consts)


class AttributeHook:
    """Puts `wrap(method)` in the place of a method of `owner`, which may be an inherited one."""

    def __init__(self, owner: type, name: str, wrap: Callable[[Any], object]) -> None:
        self._owner = owner
        self._name = name
        self._original = vars(owner).get(name)
        self._hook = wrap(getattr(owner, name))

    @staticmethod
    def can_hook(owner: type) -> bool:
        return not owner.__flags__ & _IMMUTABLE_TYPE

    def is_current(self) -> bool:
        """False if someone else has replaced the method since."""
        return self._holds(self._original) or self._holds(self._hook)

    def install(self) -> None:
        if self._holds(self._original):
            setattr(self._owner, self._name, self._hook)

    def uninstall(self) -> None:
        if not self._holds(self._hook):
            return
        if self._original is None:
            delattr(self._owner, self._name)
        else:
            setattr(self._owner, self._name, self._original)

    def _holds(self, value: object) -> bool:
        return vars(self._owner).get(self._name) is value


def _forwarding_code(code: CodeType, target: object) -> CodeType:
    """Code with the name, place and parameters of `code`, which passes its arguments to `target`."""
    variables = iter(code.co_varnames)
    positional = list(islice(variables, code.co_argcount))
    keywords = list(islice(variables, code.co_kwonlyargcount))
    more = [f"*{next(variables)}"] if code.co_flags & inspect.CO_VARARGS else []
    more_keywords = [f"**{next(variables)}"] if code.co_flags & inspect.CO_VARKEYWORDS else []
    arguments = ", ".join([*positional, *more, *(f"{name}={name}" for name in keywords), *more_keywords])
    if code.co_posonlyargcount:
        positional.insert(code.co_posonlyargcount, "/")
    parameters = ", ".join([*positional, *(more or ["*"] * bool(keywords)), *keywords, *more_keywords])
    source = _FORWARDING_SOURCE.format(parameters=parameters, arguments=arguments)
    module = compile(source, code.co_filename, "exec")
    made = next(constant for constant in module.co_consts if isinstance(constant, CodeType))
    constants = tuple(target if constant is ... else constant for constant in made.co_consts)
    names = {name: getattr(code, name) for name in ("co_name", "co_qualname") if hasattr(code, name)}
    return made.replace(co_consts=constants, co_firstlineno=code.co_firstlineno, **names)
