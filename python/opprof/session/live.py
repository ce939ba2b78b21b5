"""From what the core recorded to a `Profile` that knows its machine."""

from dataclasses import replace

from opprof import machine
from opprof.model.file.reader import read_contents
from opprof.model.processes import with_meta
from opprof.process.identity import identity
from opprof.process.termination import termination
from opprof.profile import Profile


def live_profile(recorded_json: str | bytes) -> Profile:
    contents = with_meta(read_contents(recorded_json, "the profile"), identity.tags())
    if contents.records:
        # A pool waits for its workers, and a launcher kills what it has terminated within seconds.
        may_measure = not (identity.is_worker() or termination.is_terminated)
        limits = machine.limits((record.device for record in contents.records), may_measure=may_measure)
        contents = replace(contents, limits=limits)
    return Profile(contents)
