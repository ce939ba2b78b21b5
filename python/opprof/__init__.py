"""An in-process op profiler for array code."""

from typing import TYPE_CHECKING, Any

from opprof import profiler
from opprof.errors import OpprofError, ProfileFileError, UsageError

if TYPE_CHECKING:
    from opprof.profile import Finding, Op, Profile, load

__version__ = "0.1.0"
__all__ = ["Finding", "Op", "OpprofError", "Profile", "ProfileFileError", "UsageError", "load", "profiler"]


def __getattr__(name: str) -> Any:
    # The views take longer to import than all the rest, and a program may never need them.
    if name in ("Finding", "Op", "Profile", "load"):
        from opprof import profile

        return getattr(profile, name)
    raise AttributeError(f"module 'opprof' has no attribute {name!r}")


def load_ipython_extension(shell: Any) -> None:
    """For `%load_ext opprof`."""
    from opprof.notebook import register

    register(shell)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
