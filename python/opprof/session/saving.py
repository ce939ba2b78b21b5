"""Saves the session's profile to the files that the `output` flag and keyword name."""

import contextlib
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from opprof.errors import OpprofError
from opprof.process.exits import immediate_exit
from opprof.process.identity import identity
from opprof.process.output import Output, output_of
from opprof.process.termination import termination, uninterrupted
from opprof.session.periodic import Periodic
from opprof.session.settings import Settings
from opprof.system.imports import own_module
from opprof.system.messages import warn

if TYPE_CHECKING:
    from opprof.profile import Profile

_UNFINISHED = "This profile was saved while the program ran, by save_every. It lacks whatever came later."


class UseResult(Protocol):
    def __call__(self, use: Callable[["Profile"], object], may_measure: bool = True) -> object: ...


class Saving:
    def __init__(self, settings: Settings, stop: Callable[[], None], use_result: UseResult) -> None:
        self.output: Output | None = None  # saved at exit; a block saves its own at its end
        self.reports_at_exit = False
        self.is_forked = False
        self._settings = settings
        self._stop = stop
        self._use_result = use_result
        self._periodic = Periodic(self._save_so_far)
        self._last_failure = ""

    def follow_flag(self) -> None:
        pattern = self._settings.output_at_exit()
        if self.output is None or self.output.pattern != pattern:
            self.output = output_of(pattern)

    def unsaved(self) -> list[Output]:
        outputs = (self.output, *(block.output for block in reversed(self._settings.blocks)))
        return [output for output in outputs if output is not None]

    def guard(self) -> None:
        """Watches for a sudden end while there is something to lose. Launchers and pools send SIGTERM."""
        interval_s = self._settings.save_interval_s if self.unsaved() else 0
        if interval_s:
            # On the saving thread, this import could meet the program's own, or a fork.
            own_module("session.live")
            if not all(output.pattern.lower().endswith((".json", "/")) for output in self.unsaved()):
                import jinja2  # noqa: F401
                import rich.cells  # noqa: F401

                own_module("render.html.profile_page")
            own_module("render.exports.chrome_trace")
        self._periodic.set_interval(interval_s)
        if self.unsaved() or self.reports_at_exit:
            immediate_exit.listen(self.finish)
        else:
            immediate_exit.stop_listening(self.finish)
        if self.unsaved() and identity.is_one_of_many():
            termination.listen(self.stop_and_save)
        else:
            termination.stop_listening(self.stop_and_save)

    @uninterrupted
    def finish(self) -> None:
        """At the end of the process."""
        reports, self.reports_at_exit = self.reports_at_exit, False
        self.stop_and_save()
        if reports and sys.stderr is not None and not sys.stderr.closed:
            with contextlib.suppress(OSError):
                hide_relay = bool(self._settings.value("hide_relay"))
                self._use_result(lambda profile: profile.report(hide_relay=hide_relay, file=sys.stderr))
                sys.stderr.flush()

    def after_fork(self) -> None:
        self.is_forked = True
        self.reports_at_exit = False

    @uninterrupted
    def stop_and_save(self) -> None:
        outputs = self.unsaved()
        self.output = None
        self._stop()
        for output in outputs:
            try:
                self.save(output)
            except OpprofError as error:
                warn(str(error))

    def take_over(self) -> str | None:
        """Gives the file that would have been saved at exit. The caller saves it, and reports."""
        path = self._path(self.output)
        self.output, self.reports_at_exit = None, False
        self.guard()
        return path

    def save(self, output: Output | None) -> None:
        if path := self._path(output):
            self._use_result(lambda profile: profile.save(path))
        self.guard()

    @uninterrupted
    def _save_so_far(self) -> None:
        def save(profile: "Profile") -> None:
            unfinished = own_module("session.live").with_first_note(profile, _UNFINISHED)
            for path in filter(None, map(self._path, self.unsaved())):
                unfinished.save(path)

        try:
            # The session may have ended while this waited for the lock. A sweep would disturb the program.
            if self._settings.save_interval_s:
                self._use_result(save, may_measure=False)
        except Exception as error:  # The thread must outlive whatever goes wrong in one save.
            if str(error) != self._last_failure:
                warn(f"{error} It will be tried again.")
            self._last_failure = str(error)

    def _path(self, output: Output | None) -> str | None:
        # Most forks only go on to run another program.
        if output is None or (self.is_forked and not own_module("_native").has_records()):
            return None
        return output.path()
