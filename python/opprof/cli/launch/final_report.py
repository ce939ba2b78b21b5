"""Gets the report of `opprof run` out, whole and once, however the process is told to end."""

from collections.abc import Callable

from opprof.cli.launch import supervisor
from opprof.process.termination import termination, uninterrupted


class FinalReport:
    """Calls `report` at `make` or at SIGTERM, whichever comes first. SIGTERM still ends the process."""

    def __init__(self, report: Callable[[], bool]) -> None:
        self._report = report
        termination.listen(self.make, supervisor.fork_supervised() if supervisor.is_mpi_rank() else -1)

    @uninterrupted
    def make(self) -> bool:
        termination.stop_listening(self.make)
        return self._report()
