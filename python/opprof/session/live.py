"""From what the core recorded to a `Profile` that knows its machine."""

import functools
import os
import threading
from dataclasses import replace

from opprof import _native, machine
from opprof.model.file.reader import read_contents
from opprof.model.processes import with_meta
from opprof.process.identity import identity
from opprof.process.termination import termination
from opprof.profile import Profile


def session_profile() -> Profile:
    return _final_profile(_native.epoch(), os.getpid()) if _native.is_stopped() else _profile_so_far()


@functools.lru_cache(maxsize=1)
def _final_profile(_epoch: int, _pid: int) -> Profile:
    """The arguments tell sessions apart, also those of a forked child or of an engine's C API."""
    return _profile_so_far()


def _profile_so_far() -> Profile:
    names = {thread.native_id or 0: thread.name for thread in threading.enumerate()}
    return live_profile(_native.profile_json(names))


def live_profile(recorded_json: str | bytes) -> Profile:
    contents = with_meta(read_contents(recorded_json, "the profile"), identity.tags())
    if contents.records:
        # A pool waits for its workers, and a launcher kills what it has terminated within seconds.
        may_measure = not (identity.is_worker() or termination.is_terminated)
        limits = machine.limits((record.device for record in contents.records), may_measure=may_measure)
        contents = replace(contents, limits=limits)
    return Profile(contents)
