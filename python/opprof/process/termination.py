"""Gets the profile out, whole and once, even if the process is told to terminate."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator

from opprof.process.identity import identity


class Termination:
    """SIGTERM still ends the process, but only after the last words."""

    def __init__(self) -> None:
        self._reset()
        # A forked child must die at once, as it would have, until it has last words of its own.
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        # Re-entrant, for a signal handler that reports.
        self._lock = threading.RLock()
        self._depth = 0
        self.is_terminated = False
        self._last_words: Callable[[], object] | None = None
        self._is_watched = False
        self._remove_handler()

    def listen(self, last_words: Callable[[], object], lifeline_fd: int = -1) -> None:
        """Does nothing if there are last words already. The program's own handler is left in place."""
        if self._last_words is not None or not _is_main_thread():
            return
        self._last_words = last_words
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

    def stop_listening(self, last_words: Callable[[], object]) -> None:
        if self._last_words == last_words:
            # Inside another such block, a save may yet follow, so the handler stays until its end.
            with self.deferred():
                self._last_words = None

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """A termination during this block takes effect at its end."""
        with self._lock:
            self._depth += 1
            try:
                yield
            finally:
                if self.is_terminated and self._depth == 1:
                    self._end()
                self._depth -= 1
                if self._depth == 0 and self._last_words is None:
                    self._remove_handler()

    def _on_sigterm(self, _number: int, _frame: object) -> None:
        # The program's own handler may call the one that it replaced, which without us would have been none.
        if signal.getsignal(signal.SIGTERM) != self._on_sigterm:
            return
        if not self._is_watched:
            # A second one does not wait for the report.
            self._remove_handler()
        self._terminate()

    def _terminate(self) -> None:
        self.is_terminated = True
        with self.deferred():
            pass

    def _end(self) -> None:
        from opprof import _native

        try:
            if self._last_words is not None:
                self._last_words()
        finally:
            if self._is_watched:
                _native.end_process()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            os.kill(os.getpid(), signal.SIGTERM)

    def _remove_handler(self) -> None:
        if signal.getsignal(signal.SIGTERM) == self._on_sigterm:
            # Only the main thread may. Elsewhere the handler stays, and has nothing to say.
            with contextlib.suppress(ValueError):
                signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


termination = Termination()
