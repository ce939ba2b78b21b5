"""Runs a program as a child that the user cannot tell from one that the shell started."""

import os
import resource
import signal
from collections.abc import Mapping, Sequence

from opprof.errors import UsageError

_PASSED_ON = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
# Python ignores these, and a child would inherit that.
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


def run_child(
    path: str, words: Sequence[str], variables: Mapping[str, str], streams: Mapping[int, int] = {}
) -> tuple[int, int]:
    """Gives its process id, and its exit status or minus the signal that killed it.

    `streams` maps a descriptor of the child's, such as 1, to the one of ours that it is to be.
    """
    actions = [(os.POSIX_SPAWN_DUP2, ours, its) for its, ours in streams.items()]
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        try:
            pid = os.posix_spawn(
                path,
                list(words),
                variables,
                file_actions=actions,
                setsigmask=mask,
                setsigdef=_IGNORED_BY_PYTHON,
            )
        except OSError as error:
            raise UsageError(f"cannot run {words[0]}: {error.strerror}.") from None
        while True:
            # With a limit, as another thread of ours could take SIGCHLD.
            arrived = signal.sigtimedwait(awaited, 0.5)
            # What the terminal sends has no sender, and reaches the child too.
            if arrived is not None and arrived.si_signo in _PASSED_ON and arrived.si_code <= 0:
                os.kill(pid, arrived.si_signo)
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                # The Ctrl-C that ended it must not end the report.
                while signal.sigtimedwait(awaited, 0) is not None:
                    pass
                return pid, os.waitstatus_to_exitcode(status)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def saving_quietly(folder: str) -> list[str]:
    """Options for a child's `opprof run`. `model/about.py` takes them out of the command that it shows."""
    return ["--quiet", f"--output={folder.replace('%', '%%')}/"]


def die_of(number: int) -> int:
    """So that whoever started us sees what the program died of."""
    # A core dump of ours would replace the program's.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
