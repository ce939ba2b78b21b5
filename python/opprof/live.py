"""From what the core recorded to a `Profile` that knows its machine."""

from dataclasses import replace

from opprof import machine
from opprof.model.reader import read_contents
from opprof.profile import Profile


def live_profile(recorded_json: str | bytes) -> Profile:
    contents = read_contents(recorded_json, "the profile")
    if contents.records:
        contents = replace(contents, limits=machine.limits(record.device for record in contents.records))
    return Profile(contents)
