"""Saves and prints what `opprof run` recorded, be it a script, a native program or several runs."""

import argparse
import contextlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TextIO

from opprof.cli.options import input_options, view_options
from opprof.errors import OpprofError
from opprof.system.messages import warn

if TYPE_CHECKING:
    from opprof.profile import Profile


class AfterRun:
    """A run cannot be had again, so an option that its profile refuses is left out, with a message."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._refusals: list[str] = []

    def report(self, profile: "Profile", path: str | None, file: TextIO | None) -> bool:
        """Saves and prints. False if the save failed or an option was left out."""
        is_saved = True
        try:
            if path is not None:
                self.save(profile, path)
        except OpprofError as error:
            warn(str(error))
            is_saved = False
        if file is not None and not file.closed:
            shown, sort_key = self.shaped(profile)
            top = view_options.top_rows(self._args.top)
            with contextlib.suppress(OSError):
                shown.report(
                    sort_key, top=top, hide_relay=self._args.hide_relay, details=self._args.details, file=file
                )
                file.flush()
        return is_saved and not self._refusals

    def save(self, profile: "Profile", path: str) -> None:
        if path.lower().endswith(".json"):
            self._categorised(profile).save(path)
        else:
            shown, sort_key = self.shaped(profile)
            shown.save(path, sort_key, hide_relay=self._args.hide_relay)

    def _categorised(self, profile: "Profile") -> "Profile":
        return self._tried("categories", profile.with_categories) or profile

    def shaped(self, profile: "Profile") -> tuple["Profile", str]:
        """The profile as the options would have it shown, and its sort key."""
        profile = self._categorised(profile)
        if not profile.records:
            return profile, view_options.DEFAULT_SORT
        kept = self._tried("phase", lambda phase: profile.where(phase=phase)) or profile
        kept = self._tried("where", partial(input_options.narrowed, kept)) or kept
        shown = self._tried("by", kept.group_by) or kept
        can_sort = self._tried("sort", lambda column: _if_sortable(shown, column))
        return shown, self._args.sort if can_sort else view_options.DEFAULT_SORT

    def _tried(self, option: str, apply: Callable[[Any], "Profile"]) -> "Profile | None":
        """None if the option was not given, or is refused."""
        value = getattr(self._args, option)
        try:
            return None if value is None else apply(value)
        except OpprofError as error:
            if option not in self._refusals:
                self._refusals.append(option)
                warn(f"{error} --{option} is left out.")
            return None


def _if_sortable(profile: "Profile", column: str) -> "Profile":
    if column != view_options.DEFAULT_SORT:
        profile.rows(column)
    return profile
