"""Gets the report out, whole and once, even if the process is told to terminate."""

import os
import signal
from collections.abc import Callable


class LastWords:
    """Calls `report` at `say` or at SIGTERM, whichever comes first. SIGTERM still ends the process."""

    def __init__(self, report: Callable[[], bool]) -> None:
        self._report = report
        self._has_begun = False
        self._is_terminated = False
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._on_sigterm)
            # A pool's worker must die at once, as it would have.
            os.register_at_fork(after_in_child=self._stop_listening)

    def say(self) -> bool:
        self._has_begun = True
        try:
            return self._report()
        finally:
            self._stop_listening()
            if self._is_terminated:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                os.kill(os.getpid(), signal.SIGTERM)

    def _on_sigterm(self, _number: int, _frame: object) -> None:
        self._is_terminated = True
        # A second one does not wait for the report.
        self._stop_listening()
        if not self._has_begun:
            self.say()

    def _stop_listening(self) -> None:
        if signal.getsignal(signal.SIGTERM) == self._on_sigterm:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
