"""From what the core recorded to a `Profile` that knows its process, its sources and its machine."""

import functools
import os
import sys
import threading
from dataclasses import replace

from opprof import _native, adapters, machine
from opprof.model.contents import Contents
from opprof.model.file.reader import read_contents
from opprof.model.processes import with_meta
from opprof.process.identity import identity
from opprof.process.termination import termination
from opprof.profile import Profile
from opprof.session.model_facts import with_model_facts
from opprof.session.source_text import SourceText
from opprof.system.threads import thread_names


def session_profile(own_packages: tuple[str, ...], may_measure: bool) -> Profile:
    if _native.is_stopped():
        return _final_profile(own_packages, may_measure, _native.epoch(), os.getpid())
    return _profile_so_far(own_packages, may_measure)


@functools.lru_cache(maxsize=1)
def _final_profile(own_packages: tuple[str, ...], may_measure: bool, _epoch: int, _pid: int) -> Profile:
    """The last two tell sessions apart, also those of a forked child or of an engine's C API."""
    return _profile_so_far(own_packages, may_measure)


def _profile_so_far(own_packages: tuple[str, ...], may_measure: bool) -> Profile:
    names = thread_names | {thread.native_id or 0: thread.name for thread in threading.enumerate()}
    contents = read_contents(_native.profile_json(names), "the profile", SourceText(own_packages).completed)
    contents = with_model_facts(contents)
    if tags := identity.tags():
        contents = with_meta(contents, {**tags, "hooks": adapters.hooks()})
    profile = with_limits(contents, may_measure)
    if (keeping := sys.modules.get("opprof.trials.keeping")) and keeping.keeper.is_watching:
        from opprof.trials.running import with_fixes_tried

        # Trials would disturb a program that is still being measured.
        may_try = _native.is_stopped() and may_measure and not termination.is_terminated
        return Profile(with_fixes_tried(profile.contents, may_try))
    return profile


def with_first_note(profile: Profile, note: str) -> Profile:
    return Profile(replace(profile.contents, notes=(note, *profile.notes)))


def with_limits(contents: Contents, may_measure: bool = True) -> Profile:
    if contents.records:
        # A parent waits for its children, and a launcher kills what it has terminated within seconds.
        may_measure &= not (identity.is_child() or termination.is_terminated)
        limits = machine.limits((record.device for record in contents.records), may_measure=may_measure)
        contents = replace(contents, limits=limits)
    return Profile(contents)
