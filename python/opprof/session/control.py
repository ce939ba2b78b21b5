"""Starts and stops the process's one session."""

import atexit
import contextlib
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from opprof.errors import OpprofError
from opprof.process.identity import identity
from opprof.process.output import Output
from opprof.process.termination import uninterrupted
from opprof.session.flags import Values
from opprof.session.interpreter import can_profile
from opprof.session.saving import Saving
from opprof.session.settings import Block, Settings
from opprof.system.imports import own_module
from opprof.system.messages import warn

if TYPE_CHECKING:
    from opprof.process.workers import WorkerHooks, WorkerSetup
    from opprof.profile import Profile

_Outcome = TypeVar("_Outcome")


class Control:
    def __init__(self) -> None:
        self.settings: Settings = Settings(self._flag_changed)
        self.saving = Saving(self.settings, self.stop, self.use_result)
        self.is_running = False
        self.is_worker = False  # Its parent started the session.
        self._has_hooks = False
        self._ends_with_its_blocks = False
        self._worker_hooks: WorkerHooks | None = None

    @uninterrupted
    def start(self, keywords: Values) -> None:
        if not can_profile():
            return
        from opprof import _native, adapters
        from opprof.session import sampling

        # A bad variable or output must be refused while the last records are still there.
        self.settings.check_variables(keywords)
        self.saving.follow_flag()
        self.settings.begin_session(keywords)
        self._worker_hooks = self._worker_hooks or self._prepare_process()
        self._ends_with_its_blocks &= self.is_running
        try:
            self.is_running = self._has_hooks = True
            notes = adapters.attach()
            self._worker_hooks.attach()
            self.saving.guard()
            identity.begin_session()
            self._prepare_trials(is_starting=True)
            _native.start()
            sampling.follow_session()
            for note in notes:
                _native.add_note(note)
        except BaseException:
            self.stop()
            raise

    @uninterrupted
    def stop(self) -> None:
        """Each step may be repeated, so that a second call completes one that was interrupted."""
        if not self._has_hooks or self._worker_hooks is None:
            return
        from opprof import _native, adapters
        from opprof.session import sampling

        self.is_running = False
        _native.stop()
        sampling.follow_session()
        self.settings.blocks.clear()
        self.settings.save_interval_s = 0
        adapters.detach()
        self._worker_hooks.detach()
        self.saving.guard()
        self._has_hooks = False

    @uninterrupted
    def enter(self, keywords: Values) -> Block:
        """A block inside a running session joins it: its keywords hold until it ends."""
        if not can_profile():
            return Block({})
        from opprof import _native

        with _native.ProfilerTime():
            block = Block(keywords)
        if self.saving.output is not None:
            self.saving.output.claim()
        if self.is_running:
            self.settings.check_variables(keywords)
        else:
            self.start(keywords)
            self._ends_with_its_blocks = True
        self.settings.blocks.append(block)
        self.settings.apply()
        self._prepare_trials()
        self.saving.guard()
        return block

    @uninterrupted
    def exit(self, block: Block) -> None:
        if block in self.settings.blocks:
            self.settings.blocks.remove(block)
            if self._ends_with_its_blocks and not self.settings.blocks:
                self.stop()
            else:
                self.settings.end_block(block)
        self.saving.save(block.output)

    def result(self, may_measure: bool = True) -> "Profile":
        return self.use_result(lambda profile: profile, may_measure)

    @uninterrupted
    def use_result(self, use: Callable[["Profile"], _Outcome], may_measure: bool = True) -> _Outcome:
        """The time that this takes is no part of the program's. It may measure the machine's limits."""
        from opprof import _native

        with _native.ProfilerTime():
            from opprof.session.live import session_profile

            return use(session_profile(tuple(self.settings.own_packages), may_measure))

    def enable_from_environment(self) -> None:
        """At import. A bad variable must not stop a program that only happens to import opprof."""
        try:
            if self.settings.flags.enable:
                self._flag_changed("enable")
        except OpprofError as error:
            warn(f"{error} The program runs without the profiler.")

    def undo_enable(self) -> None:
        """Undoes `enable_from_environment`, so that nothing is printed or saved at exit."""
        if self.saving.reports_at_exit:
            self.saving.reports_at_exit = False
            self.saving.output = None
            self.stop()

    @uninterrupted
    def _flag_changed(self, name: str) -> None:
        if name == "enable":
            if not self.settings.flags.enable:
                self.stop()
            elif not self.is_running:
                self.start({})
            self._ends_with_its_blocks = False
            self.saving.reports_at_exit = self.is_running
            self.saving.guard()
            return
        if name == "output":
            self.saving.follow_flag()
        if self.is_running:
            self.settings.apply()
            self._prepare_trials()
            self.saving.guard()

    def _prepare_trials(self, is_starting: bool = False) -> None:
        if is_starting and (keeping := sys.modules.get("opprof.trials.keeping")):
            keeping.keeper.forget()
        if self.settings.value("try_fixes") and not self.is_worker:
            from opprof import _native

            with _native.ProfilerTime() if not is_starting else contextlib.nullcontext():
                own_module("trials.keeping").keeper.watch()

    def _prepare_process(self) -> "WorkerHooks":
        from opprof.process.workers import WorkerHooks

        atexit.register(self.saving.finish)
        os.register_at_fork(after_in_child=self.saving.after_fork)
        return WorkerHooks(self._setup_for_worker)

    def _setup_for_worker(self) -> "WorkerSetup | None":
        outputs = self.saving.unsaved()
        return partial(_profile_worker, self.settings.recording_flags(), outputs[0]) if outputs else None


def _profile_worker(flags: Values, parents_output: Output) -> None:
    """Runs first in a new worker, which then saves its own profile however it ends."""
    control.is_worker = True
    control.saving.is_forked = control.saving.reports_at_exit = False
    control.saving.output = parents_output.for_worker()
    control.settings.options = {**control.settings.options, "output": parents_output.pattern}
    for block in control.settings.blocks:
        block.output = None
    if not control.is_running:
        control.start(flags)
    control.saving.guard()


control = Control()
