"""An in-process op profiler for array code."""

import importlib
from typing import TYPE_CHECKING, Any

from opprof import profiler
from opprof.errors import OpprofError, ProfileFileError, UsageError
from opprof.system.imports import with_own_modules

if TYPE_CHECKING:
    from opprof.allocations import load_allocations
    from opprof.comparing import Diff, diff, merge, subtract
    from opprof.profile import Finding, Op, Profile, load
    from opprof.readers.gbench.sweep import load_sweep

__version__ = "0.1.0"
__all__ = [
    "Diff",
    "Finding",
    "Op",
    "OpprofError",
    "Profile",
    "ProfileFileError",
    "UsageError",
    "diff",
    "load",
    "load_allocations",
    "load_sweep",
    "merge",
    "profiler",
    "subtract",
]

# These take longer to import than all the rest, and a program may never need them.
_LATE_MODULES = {
    **dict.fromkeys(("Finding", "Op", "Profile", "load"), "opprof.profile"),
    **dict.fromkeys(("Diff", "diff", "merge", "subtract"), "opprof.comparing"),
    "load_allocations": "opprof.allocations",
    "load_sweep": "opprof.readers.gbench.sweep",
}


@with_own_modules
def __getattr__(name: str) -> Any:
    if name == "dask":
        return importlib.import_module("opprof.dask")
    if name in _LATE_MODULES:
        return getattr(importlib.import_module(_LATE_MODULES[name]), name)
    raise AttributeError(f"module 'opprof' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load_ipython_extension(shell: Any) -> None:
    """For `%load_ext opprof`."""
    from opprof.notebook import register

    register(shell)
