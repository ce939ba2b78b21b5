"""Keeps a rank alive long enough to save when `mpirun` kills it.

When one rank dies, MPICH sends the others SIGKILL at once, and Open MPI within a second. So the process
that the launcher knows only waits, and the program runs in its child, which notices the parent's death.
"""

import contextlib
import os
import signal
from typing import NoReturn

from opprof.cli.launch.child import die_of
from opprof.process.identity import launcher_rank

_MPI_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK")
_PASSED_ON = {
    *(signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT, signal.SIGALRM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGTSTP, signal.SIGCONT),
}


def is_mpi_rank() -> bool:
    return launcher_rank().has_peers and any(variable in os.environ for variable in _MPI_VARIABLES)


def fork_supervised() -> int:
    """Returns in the child only, with a descriptor whose other end closes when the parent dies."""
    lifeline_fd, held_fd = os.pipe()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
    child = os.fork()
    # The launcher kills the whole group. Both sides do this, so that neither has to wait for the other.
    with contextlib.suppress(OSError):
        os.setpgid(child, child)
    if child:
        for number in _PASSED_ON:
            signal.signal(number, lambda number, _: _pass_on(child, number))
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if child:
        _wait_and_exit(child)
    os.close(held_fd)
    return lifeline_fd


def _pass_on(child: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child, number)


def _wait_and_exit(child: int) -> NoReturn:
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status < 0:
        # What the program left running would have died with its group.
        _pass_on(child, signal.SIGKILL)
        die_of(-status)
    os._exit(status)
