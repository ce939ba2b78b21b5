"""The profiler's public face. docs/reference/api.md describes it."""

from _thread import get_ident
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TextIO, TypeVar, cast

from opprof.session.flags import Flags, checked
from opprof.session.interpreter import keep_extension_from_subinterpreter
from opprof.system.imports import own_module

if TYPE_CHECKING:
    from opprof.profile import Profile
    from opprof.session.blocks import Scope, UserOp
    from opprof.session.control import Control
    from opprof.session.settings import Block

__all__ = [
    "flags",
    "op",
    "pause",
    "profile",
    "repeatable",
    "report",
    "report_cache",
    "report_memory",
    "result",
    "resume",
    "scope",
    "start",
    "stop",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Kernel = TypeVar("_Kernel")


keep_extension_from_subinterpreter()
_control: "Control" = own_module("session.control").control
flags: Flags = _control.settings.flags


class ProfileBlock:
    """What `profile` returns: a `with` block and a decorator."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        self._keywords = checked(keywords)
        self._is_enabled = self._keywords.pop("enable", 1)
        # A decorated function may be running in several threads, and recursively.
        self._open: dict[int, list[Block]] = {}

    def __enter__(self) -> None:
        if self._is_enabled:
            block = _control.enter(self._keywords)
            self._open.setdefault(get_ident(), []).append(block)

    def __exit__(self, *exception: object) -> None:
        if not self._open:
            return
        # A generator may end its block on another thread.
        thread = get_ident() if get_ident() in self._open else next(iter(self._open))
        block = self._open[thread].pop()
        if not self._open[thread]:
            del self._open[thread]
        _control.exit(block)

    def __call__(self, function: _Function) -> _Function:
        return cast(_Function, own_module("session.blocks").decorated(function, self))


def profile(warmup: Any = None, rerun: Any = None, **other_flags: Any) -> ProfileBlock:
    """Profiles a block or a function. Any flag may be a keyword, and `None` takes the flag.

    Inside a running session the block joins it, and its keywords hold until it ends.
    """
    if callable(warmup) or isinstance(warmup, classmethod):
        # Used as `@profiler.profile`, with no parentheses.
        return ProfileBlock({"rerun": rerun, **other_flags})(warmup)  # type: ignore[no-any-return]
    return ProfileBlock({"warmup": warmup, "rerun": rerun, **other_flags})


def start(warmup: int | None = None, rerun: int | str | None = None) -> None:
    """Clears the records and starts profiling, also if it has started already. `None` takes the flag."""
    _control.start(checked({"warmup": warmup, "rerun": rerun}))


def stop() -> None:
    """Stops profiling and takes out every hook. The records stay. Does nothing if it is stopped."""
    _control.stop()


def pause() -> None:
    """Stops recording, in every thread, until `resume`. Paused time is no part of the wall time."""
    if _control.is_running:
        own_module("_native").pause()


def resume() -> None:
    """Goes on after `pause`."""
    if _control.is_running:
        own_module("_native").resume()


def result() -> "Profile":
    """What has been recorded since the last start. It may be taken while profiling."""
    return _control.result()


def report(
    sort_key: str = "TotalTime",
    *,
    by: str | None = None,
    top: int | None = 20,
    hide_relay: bool | None = None,
    details: bool = False,
    file: TextIO | None = None,
) -> list[list[str]]:
    """Prints the first `top` rows of the table, and returns them all, header first."""
    if hide_relay is None:
        hide_relay = bool(_control.settings.value("hide_relay"))
    return _control.use_result(
        lambda it: it.report(sort_key, by=by, top=top, hide_relay=hide_relay, details=details, file=file)
    )


def report_cache(
    sort_key: str = "CheckTimes", *, by: str | None = None, top: int | None = 20, file: TextIO | None = None
) -> list[list[str]]:
    """Prints the cache report, which needs `record_cache`, and returns all its rows, header first."""
    return _control.use_result(lambda it: it.report_cache(sort_key, by=by, top=top, file=file))


def report_memory(
    sort_key: str = "AtPeak", *, by: str | None = None, top: int | None = 20, file: TextIO | None = None
) -> list[list[str]]:
    """Prints the memory report, which needs `record_memory`, and returns all its rows, header first."""
    return _control.use_result(lambda it: it.report_memory(sort_key, by=by, top=top, file=file))


def scope(name: str) -> "Scope":
    """Names a region, as a `with` block or a decorator. Scopes nest, and `by="scope"` sums them."""
    return cast("Scope", own_module("session.blocks").Scope(name))


def op(
    name: str,
    bytes_in: float | None = None,
    bytes_out: float | None = None,
    flops: float | None = None,
    *,
    repeatable: bool = False,
) -> "UserOp":
    """Times code of your own as an op, as a `with` block or a decorator.

    With bytes or operations stated, the ops inside it are part of its time. With neither, it is a relay.
    A decorated function that is `repeatable` is warmed up and rerun, with the same arguments.
    """
    return cast("UserOp", own_module("session.blocks").UserOp(name, bytes_in, bytes_out, flops, repeatable))


def repeatable(kernel: _Kernel, *, outputs: Iterable[int] | None = None) -> _Kernel:
    """Declares that a CuPy kernel or fused function writes only to arrays that it is given, and returns it.

    It is then warmed up and rerun, on copies of those. For a `RawKernel`, `outputs` gives their positions
    among its arguments, which also tells its traffic; without it, every array is copied.
    """
    own_module("adapters.cupy.kernels").declare_repeatable(kernel, outputs)
    return kernel


_control.enable_from_environment()
