"""Whether this interpreter can be profiled."""

import _thread
import functools
import sys
from types import ModuleType
from typing import NoReturn

from opprof.errors import OpprofError
from opprof.system.messages import warn

_SUBINTERPRETER = "this is a subinterpreter, and only a process's main interpreter can be profiled."


@functools.cache
def can_profile() -> bool:
    """If not, it says why, once."""
    from opprof import _native

    if reason := _native.unsupported_interpreter():
        warn(f"{reason} The program runs without the profiler.")
    return not reason


def keep_extension_from_subinterpreter() -> None:
    """Loading it there would wait for the GIL for ever, and its hooks would reach every interpreter."""
    if not _is_main_interpreter():
        sys.modules["opprof._native"] = _Refusal("opprof._native")


class _Refusal(ModuleType):
    def unsupported_interpreter(self) -> str:
        return _SUBINTERPRETER

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else OpprofError(_SUBINTERPRETER)


def _is_main_interpreter() -> bool:
    if sys.version_info >= (3, 12):
        return bool(getattr(_thread, "_is_main_interpreter", lambda: True)())
    try:
        import _xxsubinterpreters as interpreters  # type: ignore[import-not-found]
    except ImportError:
        return True
    return bool(interpreters.get_current() == interpreters.get_main())
