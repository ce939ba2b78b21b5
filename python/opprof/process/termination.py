"""Lets a process that gets SIGTERM save its profile, whole and once, before it dies."""

import _thread
import contextlib
import functools
import os
import signal
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from opprof.process.identity import identity
from opprof.system.imports import abandon_other_threads_imports, with_own_modules

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def uninterrupted(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Holds off other threads and SIGTERM during each call. One lock serves both, so they cannot deadlock."""

    call = with_own_modules(function)

    # No `with` here: Ctrl-C in a Python `__exit__`, or from 3.14 just after `__enter__`, would keep the lock.
    @functools.wraps(function)
    def wrapper(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        lock = termination.lock
        was_held = lock._is_owned()  # type: ignore[attr-defined]
        try:
            if not was_held:
                lock.acquire()
            termination.depth += 1
            try:
                return call(*args, **kwargs)
            finally:
                termination.depth -= 1
                if termination.depth == 0:
                    termination.catch_up()
        finally:
            if not was_held:
                try:  # noqa: SIM105
                    lock.release()
                except RuntimeError:
                    pass  # The wait for it was interrupted.

    return wrapper


class Termination:
    def __init__(self) -> None:
        self.depth = 0  # of `uninterrupted` calls
        self._reset()
        # A forked child must die at once, as it would have, until it has something of its own to save.
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        # Re-entrant, for a signal handler that reports. gevent replaces the one in `threading`.
        if self.depth == 0 or not self.lock._is_owned():  # type: ignore[attr-defined]
            if self.depth > 0:
                abandon_other_threads_imports()
            self.lock: _thread.RLock = _thread.RLock()
            self.depth = 0
        self.is_terminated = False
        self._save: Callable[[], object] | None = None
        self._is_watched = False
        self._remove_handler()

    def listen(self, save: Callable[[], object], lifeline_fd: int = -1) -> None:
        """Calls `save` at SIGTERM, unless another is listening. The program's own handler is left alone."""
        if self._save is not None or threading.current_thread() is not threading.main_thread():
            return
        self._save = save
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._on_sigterm)
        elif lifeline_fd < 0 and signal.getsignal(signal.SIGTERM) != self._on_sigterm:
            return
        # Python handles no signal while a rank waits in a collective for one that has died.
        if identity.is_one_of_many():
            from opprof import _native

            with contextlib.suppress(RuntimeError):
                _native.watch_for_termination(self._terminate, lifeline_fd)
                self._is_watched = True

    @uninterrupted
    def stop_listening(self, save: Callable[[], object]) -> None:
        """The handler stays until the outermost `uninterrupted` call ends, as that may yet save."""
        if self._save == save:
            self._save = None

    def catch_up(self) -> None:
        """Does what had to wait for the end of an `uninterrupted` call."""
        if self.is_terminated:
            self.depth += 1
            self._save_and_die()
        elif self._save is None:
            self._remove_handler()

    def _on_sigterm(self, _number: int, _frame: object) -> None:
        # The program's own handler may call the one that it replaced, which without us would have been none.
        if signal.getsignal(signal.SIGTERM) != self._on_sigterm:
            return
        if not self._is_watched:
            # A second SIGTERM does not wait for the report.
            self._remove_handler()
        self._terminate()

    def _terminate(self) -> None:
        self.is_terminated = True
        uninterrupted(lambda: None)()

    def _save_and_die(self) -> None:
        from opprof import _native

        try:
            if self._save is not None:
                self._save()
        finally:
            if self._is_watched:
                _native.end_process()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            os.kill(os.getpid(), signal.SIGTERM)

    def _remove_handler(self) -> None:
        if signal.getsignal(signal.SIGTERM) == self._on_sigterm:
            # Only the main thread may. Elsewhere the handler stays, with nothing to save.
            with contextlib.suppress(ValueError):
                signal.signal(signal.SIGTERM, signal.SIG_DFL)


termination = Termination()
