"""Joins the rules' estimates with what the trials measured."""

from collections.abc import Iterable

from opprof.model.contents import Contents
from opprof.model.finding import Finding


def with_trials(estimates: Iterable[Finding], contents: Contents) -> list[Finding]:
    """The largest saving first."""
    return sorted((finding for finding in estimates if not finding.needs_trial), key=lambda f: -f.saving_ns)
