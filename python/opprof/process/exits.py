"""Runs functions before `os._exit`, which skips `atexit`. `multiprocessing` ends its forks that way."""

import os
import posix
from collections.abc import Callable
from typing import Any


class ImmediateExit:
    """Takes the place of `os._exit` for as long as it has functions to call."""

    __name__ = __qualname__ = "_exit"

    def __init__(self) -> None:
        self._functions: dict[Callable[[], object], None] = {}  # in the order of their coming

    def listen(self, function: Callable[[], object]) -> None:
        self._functions[function] = None
        # Someone else's replacement, such as a test's mock, may not end the process at all.
        if os._exit is posix._exit:
            os._exit = self  # type: ignore[assignment]

    def stop_listening(self, function: Callable[[], object]) -> None:
        self._functions.pop(function, None)
        if not self._functions and os._exit is self:
            os._exit = posix._exit

    def __call__(self, status: int) -> None:
        try:
            if isinstance(status, int):
                for function in list(self._functions):
                    function()
        finally:
            posix._exit(status)

    def __reduce__(self) -> tuple[Any, ...]:
        """For `Process(target=os._exit)`."""
        import pkgutil

        return pkgutil.resolve_name, ("os:_exit",)


immediate_exit = ImmediateExit()
