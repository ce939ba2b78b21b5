"""Keeps the thread that samples the time outside ops in step with the session."""

import os

from opprof import _native

os.register_at_fork(
    before=_native.stop_sampler_before_fork,
    after_in_parent=_native.restart_sampler_in_parent,
    after_in_child=_native.make_sampler_follow_session,
)


def follow_session() -> None:
    """Call it after the session starts or stops, and after `sample_rate` changes."""
    _native.make_sampler_follow_session()


def why_not() -> str | None:
    """The cause, if this process cannot be sampled."""
    return _native.why_not_sampling()
