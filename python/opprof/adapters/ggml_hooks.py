"""Lets a ggml that Python loads later, as llama-cpp-python does, find the adapter's stand-ins first."""

import os
from types import ModuleType

from opprof.errors import OpprofError
from opprof.system.installed import GGML_PRELOAD, installed

_TOO_LATE = (
    "llama_cpp was imported before the profiler first started, so its graphs are not recorded. "
    "Use `opprof run`, or import it after the start."
)


class GgmlHooks:
    """The stand-ins cannot be unbound again. While the profiler is stopped, they only pass each call on."""

    def __init__(self) -> None:
        self._is_loaded = False
        self._refusal: str | None = None

    def cares_about(self, _name: str) -> bool:
        # The end of an import is too late: its libraries have been bound by then.
        return False

    def attach(self, modules: dict[str, ModuleType]) -> str | None:
        if not self._is_loaded:
            self._is_loaded = True
            self._refusal = _load("llama_cpp" in modules)
        return self._refusal if "llama_cpp" in modules else None

    def detach(self) -> None:
        pass


def _load(is_late: bool) -> str | None:
    try:
        # ctypes itself takes milliseconds to import.
        from _ctypes import dlopen

        if GGML_PRELOAD not in os.environ.get("LD_PRELOAD", ""):
            if is_late:
                return _TOO_LATE
            dlopen(installed(GGML_PRELOAD), os.RTLD_GLOBAL)
    except (ImportError, OSError, OpprofError) as error:
        return f"ggml is not profiled: {error}"
    return None
