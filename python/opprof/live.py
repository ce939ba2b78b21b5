"""From what the core recorded to a `Profile` that knows its machine."""

from dataclasses import replace

from opprof import machine
from opprof.identity import identity
from opprof.model.processes import with_meta
from opprof.model.reader import read_contents
from opprof.profile import Profile


def live_profile(recorded_json: str | bytes) -> Profile:
    contents = with_meta(read_contents(recorded_json, "the profile"), identity.tags())
    if contents.records:
        contents = replace(contents, limits=machine.limits(record.device for record in contents.records))
    return Profile(contents)
