"""Starts and stops the process's one session, and decides which flags are in force."""

import contextlib
import os
import sys
import threading
from collections import ChainMap
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from opprof.errors import OpprofError
from opprof.process.identity import identity
from opprof.process.output import Output
from opprof.session.flags import FLAGS, Flags, Value, implied_by_output
from opprof.system.messages import warn

if TYPE_CHECKING:
    from opprof.process.workers import WorkerHooks
    from opprof.profile import Profile

Settings = dict[str, Value]
Saver = Callable[["Profile", str], None]

_CORE_FLAGS = [name for name in FLAGS if name not in ("enable", "output")]


def _undisturbed() -> AbstractContextManager[None]:
    """Holds off other threads and a termination, with one lock for both so that they cannot deadlock."""
    from opprof.process.termination import termination

    return termination.deferred()


class Block:
    """One passage through a `profile` block."""

    def __init__(self, keywords: Settings) -> None:
        self.keywords = keywords
        pattern = keywords.get("output")
        self.output = Output(pattern) if isinstance(pattern, str) else None


class Control:
    def __init__(self) -> None:
        self.flags = Flags(self._flag_changed)
        self.options: Settings = {}  # from the command line
        self.reports_at_exit = False
        self.is_forked = False
        self._is_running = False
        self._ends_with_its_blocks = False
        self._keywords: Settings = {}  # of whatever started the session
        self._blocks: list[Block] = []
        self._wants_peek = False
        self._output: Output | None = None
        self._exit_hook: object = None
        self._worker_hooks: WorkerHooks | None = None
        self._final: Profile | None = None
        self._final_epoch = 0

    def value(self, name: str) -> Value:
        """The flag in force, or after a stop the one that was."""
        inner_first = [block.keywords for block in reversed(self._blocks)]
        given = ChainMap(*inner_first, self._keywords, self.options)
        value: Value = given[name] if name in given else getattr(self.flags, name)
        return value

    def start(self, keywords: Settings) -> None:
        with _undisturbed():
            ends_with_its_blocks = self._is_running and self._ends_with_its_blocks
            self._begin(keywords)
            self._ends_with_its_blocks = ends_with_its_blocks

    def stop(self) -> None:
        with _undisturbed():
            if not self._is_running:
                return
            from opprof import _native, adapters

            _native.stop()
            self._is_running = False
            self._blocks.clear()
            adapters.detach()
            if self._worker_hooks is not None:
                self._worker_hooks.detach()
            self._guard_outputs()

    def pause(self) -> None:
        if self._is_running:
            from opprof import _native

            _native.pause()

    def resume(self) -> None:
        if self._is_running:
            from opprof import _native

            _native.resume()

    def enter(self, keywords: Settings) -> Block:
        """A block inside a running session joins it: its keywords hold until it ends."""
        from opprof import _native

        with _undisturbed():
            with _native.ProfilerTime():
                block = Block(keywords)
            if self._output is not None:
                self._output.claim()
            if self._is_running:
                self._check_variables(keywords)
                self._blocks.append(block)
                self._configure()
            else:
                self._begin(keywords)
                self._ends_with_its_blocks = True
                self._blocks.append(block)
            self._guard_outputs()
        return block

    def exit(self, block: Block) -> None:
        with _undisturbed():
            if block in self._blocks:
                self._blocks.remove(block)
                if self._ends_with_its_blocks and not self._blocks:
                    self.stop()
                else:
                    # Blocks in several threads may end in any order, the one that began it all first.
                    if self._keywords is block.keywords:
                        self._keywords = {}
                    self._configure()
            if block.output is not None:
                self._save(block.output)
                self._guard_outputs()

    def result(self) -> "Profile":
        from opprof import _native

        with _undisturbed(), _native.ProfilerTime():
            from opprof.session.live import live_profile

            # An engine may have started a session of its own through the C API.
            if self._final is not None and self._final_epoch == _native.epoch():
                return self._final
            names = {thread.native_id or 0: thread.name for thread in threading.enumerate()}
            profile = live_profile(_native.profile_json(names))
            if _native.is_stopped():
                self._final, self._final_epoch = profile, _native.epoch()
            return profile

    def save_output(self, save: Saver | None = None) -> None:
        """Saves to the file that the `output` flag names, if any, and only once."""
        with _undisturbed():
            output, self._output = self._output, None
            if output is not None:
                self._save(output, save)
                self._guard_outputs()

    def work_for_parent(self, flags: Settings, output: Output) -> None:
        """In a new worker of `multiprocessing`: profiles it, and saves to `output` however it ends."""
        self.is_forked = self.reports_at_exit = False
        self.options = {**self.options, "output": output.pattern}
        self._output = output
        for block in self._blocks:
            block.output = None
        if not self._is_running:
            self.start(flags)
        self._guard_outputs()

    def _outputs(self) -> list[Output]:
        outputs = (self._output, *(block.output for block in reversed(self._blocks)))
        return [output for output in outputs if output is not None]

    def _settings_for_worker(self) -> tuple[Settings, Output | None]:
        return {name: self.value(name) for name in _CORE_FLAGS}, next(iter(self._outputs()), None)

    def _guard_outputs(self) -> None:
        """A launcher or a pool terminates a process through no fault of its own."""
        from opprof.process.termination import termination

        if self._outputs() and identity.is_one_of_many():
            termination.listen(self._save_outputs)
        else:
            termination.stop_listening(self._save_outputs)

    def _save_outputs(self) -> None:
        outputs = self._outputs()
        self.stop()
        for output in outputs:
            try:
                self._save(output)
            except OpprofError as error:
                warn(str(error))

    def forget_output(self) -> None:
        self._output = None

    def _save(self, output: Output, save: Saver | None = None) -> None:
        from opprof import _native

        with _native.ProfilerTime():
            profile = self.result()
            # Most forks only go on to run another program.
            if profile.records or not self.is_forked:
                (save or type(profile).save)(profile, output.path())

    def _check_variables(self, keywords: Settings) -> None:
        for name in FLAGS:
            if name not in ChainMap(keywords, self.options, *(block.keywords for block in self._blocks)):
                getattr(self.flags, name)

    def _begin(self, keywords: Settings) -> None:
        from opprof import _native, adapters
        from opprof.process.workers import WorkerHooks

        # A bad variable or output must be refused while the last records are still there.
        self._check_variables(keywords)
        self._pin_output()
        self._prepare_for_exit_and_fork()
        self._keywords = keywords
        # A start inside a block is the later word.
        for block in self._blocks:
            block.keywords = {name: value for name, value in block.keywords.items() if name not in keywords}
        self._wants_peek = False
        self._final = None
        self._configure()
        self._is_running = True
        try:
            notes = adapters.attach()
            self._worker_hooks = self._worker_hooks or WorkerHooks(self._settings_for_worker)
            self._worker_hooks.attach()
            self._guard_outputs()
            identity.begin_session()
            _native.start()
        except BaseException:
            self.stop()
            raise
        for note in notes:
            _native.add_note(note)

    def _configure(self) -> None:
        from opprof import _native

        values = {name: self.value(name) for name in _CORE_FLAGS}
        for output in (self.value("output"), self.options.get("output", self.flags.output)):
            values |= implied_by_output(output)
        if values["rerun"] == "auto":
            values["rerun"] = _native.AUTO_RERUN
        # The probe runs when the result is taken, which may be after the block that asked for it.
        self._wants_peek = self._wants_peek or bool(values["record_peek"])
        values["record_peek"] = self._wants_peek
        _native.set_cache_geometry(str(values.pop("cache_geometry") or ""))
        for name, value in values.items():
            _native.set_option(name, int(value or 0))

    def _pin_output(self) -> None:
        pattern = self.options.get("output", self.flags.output)
        if not isinstance(pattern, str):
            self._output = None
        elif self._output is None or self._output.pattern != pattern:
            self._output = Output(pattern)

    def _flag_changed(self, name: str) -> None:
        with _undisturbed():
            if name == "enable":
                self._follow_enable()
            elif name == "output":
                self._pin_output()
            if name != "enable" and self._is_running:
                self._configure()

    def _follow_enable(self) -> None:
        if not self.flags.enable:
            self.stop()
        elif not self._is_running:
            self.start({})
        self._ends_with_its_blocks = False
        self.reports_at_exit = bool(self.flags.enable)

    def enable_from_environment(self) -> None:
        """At import. A bad variable must not stop a program that only happens to import opprof."""
        try:
            if self.flags.enable:
                self._follow_enable()
        except OpprofError as error:
            warn(f"{error} The program runs without the profiler.")

    def stand_down(self) -> None:
        """Undoes `enable_from_environment`, so that nothing is printed or saved at exit."""
        if self.reports_at_exit:
            self.stop()
            self.reports_at_exit = False
            self.forget_output()

    def _prepare_for_exit_and_fork(self) -> None:
        if self._exit_hook is None:
            from opprof.process.exits import ExitHook

            self._exit_hook = ExitHook(self._at_exit)
            os.register_at_fork(after_in_child=self._after_fork)

    def _after_fork(self) -> None:
        self.is_forked = True
        self.reports_at_exit = False
        self._final = None

    def _at_exit(self) -> None:
        self.stop()
        try:
            self.save_output()
        except OpprofError as error:
            warn(str(error))
        if self.reports_at_exit and sys.stderr is not None and not sys.stderr.closed:
            with contextlib.suppress(OSError):
                self.result().report(hide_relay=bool(self.value("hide_relay")), file=sys.stderr)


control = Control()
