"""Gets the report of `opprof run` out, whole and once, however the process is told to end."""

import contextlib
import os
import sys
from collections.abc import Callable

from opprof.cli.launch import supervisor
from opprof.process.exits import immediate_exit
from opprof.process.termination import termination, uninterrupted


class FinalReport:
    """Calls `report` at `make`, SIGTERM or `os._exit`, whichever comes first."""

    def __init__(self, report: Callable[[], bool]) -> None:
        self._report = report
        termination.listen(self.make, supervisor.fork_supervised() if supervisor.is_mpi_rank() else -1)
        immediate_exit.listen(self._make_without_flushing)
        os.register_at_fork(after_in_child=self.cancel)

    def make(self) -> bool:
        # The program's output comes before the table. It may have closed or replaced its stream.
        with contextlib.suppress(AttributeError, OSError, RuntimeError, ValueError):
            sys.stdout.flush()
        return self._make_without_flushing()

    def cancel(self) -> None:
        termination.stop_listening(self.make)
        immediate_exit.stop_listening(self._make_without_flushing)

    @uninterrupted
    def _make_without_flushing(self) -> bool:
        self.cancel()
        return self._report()
