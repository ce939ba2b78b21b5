"""A thread that calls a function every so often, for the flag `save_every`."""

import os
from _thread import LockType
from collections.abc import Callable
from functools import partial

from opprof.system.imports import leave_modules_alone
from opprof.system.threads import new_lock, start_thread


class Periodic:
    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function
        self._schedule = 0.0, 0  # the interval, and the process that has the thread
        self._goes_on = new_lock()  # held until the thread is to end

    def set_interval(self, interval_s: float) -> None:
        """0 ends the thread. It is not joined, as it may be waiting for a lock that the caller holds."""
        schedule = interval_s, os.getpid()
        if schedule == self._schedule:
            return
        if self._schedule[1] == os.getpid() and self._goes_on.locked():
            self._goes_on.release()
        self._goes_on = new_lock()
        if interval_s:
            self._goes_on.acquire()
            start_thread("opprof save_every", partial(self._run, interval_s, self._goes_on))
        self._schedule = schedule

    def _run(self, interval_s: float, goes_on: LockType) -> None:
        from opprof import _native

        leave_modules_alone()
        with _native.ProfilerTime():
            while not goes_on.acquire(timeout=interval_s):
                self._function()
