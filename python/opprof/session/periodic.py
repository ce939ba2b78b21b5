"""A thread that calls a function every so often, for the flag `save_every`."""

import os
import threading
from collections.abc import Callable

from opprof.system.imports import leave_modules_alone


class Periodic:
    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function
        self._schedule = 0.0, 0  # the interval, and the process that has the thread
        self._cancelled = threading.Event()

    def set_interval(self, interval_s: float) -> None:
        """0 ends the thread. It is not joined, as it may be waiting for a lock that the caller holds."""
        schedule = interval_s, os.getpid()
        if schedule == self._schedule:
            return
        # After a fork, the event's lock may be held by a thread that is not there.
        if self._schedule[1] == os.getpid():
            self._cancelled.set()
        self._cancelled = threading.Event()
        if interval_s:
            arguments = interval_s, self._cancelled
            threading.Thread(target=self._run, args=arguments, name="opprof save_every", daemon=True).start()
        self._schedule = schedule

    def _run(self, interval_s: float, cancelled: threading.Event) -> None:
        from opprof import _native

        leave_modules_alone()
        with _native.ProfilerTime():
            while not cancelled.wait(interval_s):
                self._function()
