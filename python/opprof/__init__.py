"""An in-process op profiler for array code."""

from typing import TYPE_CHECKING, Any

from opprof import profiler
from opprof.errors import OpprofError, ProfileFileError, UsageError

if TYPE_CHECKING:
    from opprof.comparing import Diff, diff, merge, subtract
    from opprof.profile import Finding, Op, Profile, load
    from opprof.readers.gbench import load_sweep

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
    "load_sweep",
    "merge",
    "profiler",
    "subtract",
]


def __getattr__(name: str) -> Any:
    # The views take longer to import than all the rest, and a program may never need them.
    if name in ("Finding", "Op", "Profile", "load"):
        from opprof import profile

        return getattr(profile, name)
    if name == "load_sweep":
        from opprof.readers.gbench import load_sweep

        return load_sweep
    if name in ("Diff", "diff", "merge", "subtract"):
        from opprof import comparing

        return getattr(comparing, name)
    if name == "dask":
        import importlib

        return importlib.import_module("opprof.dask")
    raise AttributeError(f"module 'opprof' has no attribute {name!r}")


def load_ipython_extension(shell: Any) -> None:
    """For `%load_ext opprof`."""
    from opprof.notebook import register

    register(shell)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
