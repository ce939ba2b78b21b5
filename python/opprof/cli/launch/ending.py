"""Does what `python` does between the end of a program and the end of the process."""

import contextlib
import sys
import threading
from types import TracebackType


class Ending(BaseException):
    """How a program ended. It is raised to leave the command, once the report is out."""

    def __init__(self, status: int, is_interrupted: bool = False) -> None:
        self.status = status
        self.is_interrupted = is_interrupted

    def leave(self) -> int:
        """Gives the exit status, or raises the KeyboardInterrupt that makes Python die of SIGINT."""
        if self.is_interrupted or (self.status and sys.flags.inspect):
            _silence_next_exception()
        if self.is_interrupted:
            raise KeyboardInterrupt from None
        return self.status


def ending_of(uncaught: BaseException | None) -> Ending:
    """Prints the exception that ended the program, if any, and waits for the program's threads."""
    ending = Ending(0) if uncaught is None else _handled(uncaught)
    try:
        # An interactive prompt comes before that wait.
        if not sys.flags.inspect:
            threading._shutdown()  # type: ignore[attr-defined]
    except KeyboardInterrupt:
        ending.is_interrupted = True
    return ending


def _handled(error: BaseException) -> Ending:
    if isinstance(error, SystemExit) and not sys.flags.inspect:
        return _exited(error)
    details = type(error), error, error.__traceback__
    sys.last_type, sys.last_value, sys.last_traceback = details
    if sys.version_info >= (3, 12):
        sys.last_exc = error
    ending = Ending(1, type(error) is KeyboardInterrupt)
    if not hasattr(sys, "excepthook"):
        _display("sys.excepthook is missing\n", error)
        return ending
    try:
        sys.excepthook(*details)
    except BaseException as failure:
        if isinstance(failure, SystemExit) and not sys.flags.inspect:
            return _exited(failure)
        own_frame: TracebackType | None = failure.__traceback__
        _display("Error in sys.excepthook:\n", failure.with_traceback(own_frame and own_frame.tb_next))
        _display("\nOriginal exception was:\n", error)
    return ending


def _exited(leaving: SystemExit) -> Ending:
    if leaving.code is None or isinstance(leaving.code, int):
        return Ending(int(leaving.code or 0))
    _write(leaving.code, end="\n")
    return Ending(1)


def _display(heading: str, error: BaseException) -> None:
    _write(heading)
    sys.__excepthook__(type(error), error, error.__traceback__)


def _write(message: object, end: str = "") -> None:
    with contextlib.suppress(Exception):
        print(message, end=end, file=getattr(sys, "stderr", None) or sys.__stderr__)


def _silence_next_exception() -> None:
    """The one that carries our exit status is not the program's, and `pdb.pm()` must not find it."""
    names = ("excepthook", "last_type", "last_value", "last_traceback", "last_exc")
    programs = {name: value for name, value in vars(sys).items() if name in names}
    sys.excepthook = lambda *_: vars(sys).update(programs)
