"""Gets the report of `opprof run` out, whole and once, however the process is told to end."""

from collections.abc import Callable

from opprof.cli.launch import supervisor
from opprof.process.termination import termination


class LastWords:
    """Calls `report` at `say` or at SIGTERM, whichever comes first. SIGTERM still ends the process."""

    def __init__(self, report: Callable[[], bool]) -> None:
        self._report = report
        self._has_begun = False
        termination.listen(
            self._say_if_unsaid, supervisor.fork_supervised() if supervisor.is_mpi_rank() else -1
        )

    def say(self) -> bool:
        with termination.deferred():
            self._has_begun = True
            try:
                return self._report()
            finally:
                termination.stop_listening(self._say_if_unsaid)

    def _say_if_unsaid(self) -> None:
        if not self._has_begun:
            self.say()
