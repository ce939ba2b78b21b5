"""Runs a function when the process ends in order, also where Python skips `atexit`."""

import atexit
import os
import signal
import sys
from collections.abc import Callable


class ExitHook:
    """Calls `function` once in this process, and once in each that is forked from it."""

    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function
        self._ran_in: int | None = None
        atexit.register(self._run)
        os.register_at_fork(after_in_child=self._await_worker_start)
        # A fork server's worker imports the program before it starts.
        self._await_worker_start()
        process = sys.modules.get("multiprocessing.process")
        if process is not None and process.parent_process() is not None:
            self._register_in_worker()

    def _await_worker_start(self) -> None:
        # Not at once: a new worker first drops the finalizers that it has inherited.
        if util := sys.modules.get("multiprocessing.util"):
            util.register_after_fork(self, ExitHook._register_in_worker)

    def _register_in_worker(self) -> None:
        """A worker that `multiprocessing` has forked ends in `os._exit`."""
        from multiprocessing import util

        util.Finalize(None, self._run_in_worker, exitpriority=-sys.maxsize)

    def _run_in_worker(self) -> None:
        # A pool terminates even workers that are on their way out, which would leave half a file.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        try:
            self._run()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    def _run(self) -> None:
        if self._ran_in != os.getpid():
            self._ran_in = os.getpid()
            self._function()
