"""Carries the profiler into the workers that `multiprocessing` starts, by any start method."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from opprof import _native
from opprof.adapters.imports import ImportWatcher
from opprof.adapters.python_functions import AttributeHook
from opprof.errors import OpprofError
from opprof.model.processes import WORKERS_NOTE
from opprof.process.identity import Birth, identity
from opprof.process.output import Output
from opprof.session.flags import Value
from opprof.system.messages import warn

# Not imported here: that would bind `__mp_main__` to opprof's own main module.
_MODULE = "multiprocessing.process"

Bequest = tuple[dict[str, Value], Output | None]


class WorkerHooks:
    """`bequest` gives the flags in force, and the output that workers save to."""

    def __init__(self, bequest: Callable[[], Bequest]) -> None:
        self._settings_for_worker = bequest
        self._hooks: list[AttributeHook] = []
        self._watcher = ImportWatcher(_MODULE.__eq__, lambda _, module: self._hook(module))

    def attach(self) -> None:
        if _MODULE in sys.modules:
            self._hook(sys.modules[_MODULE])
        else:
            self._watcher.install()

    def detach(self) -> None:
        self._watcher.uninstall()
        while self._hooks:
            self._hooks.pop().uninstall()

    def _hook(self, module: ModuleType) -> None:
        if not self._hooks:
            self._hooks = [
                AttributeHook(module.BaseProcess, "start", self._starting),
                AttributeHook(module.BaseProcess, "terminate", _terminating),
            ]
            for hook in self._hooks:
                hook.install()

    def _starting(self, original: Callable[[Any], None]) -> Callable[[Any], None]:
        def start(process: Any) -> None:
            flags, output = self._settings_for_worker()
            birth, entry = identity.next_worker(process.name)
            # The worker gets the process object, forked or pickled, and calls this first.
            if output is not None:
                process._bootstrap = _Bootstrap(process, birth, flags, output)
            try:
                original(process)
            except BaseException as error:
                # The program's traceback is as it would have been.
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise
            finally:
                vars(process).pop("_bootstrap", None)
            entry["pid"] = process.pid
            _native.add_note(WORKERS_NOTE)

        return start


def _terminating(original: Callable[[Any], None]) -> Callable[[Any], None]:
    def terminate(process: Any) -> None:
        if getattr(process, "_popen", None) is not None and process.exitcode is None:
            identity.note_terminated(process.pid)
        original(process)

    return terminate


class _Bootstrap:
    """Stands in for a worker's `_bootstrap`, which catches and prints whatever the worker raises."""

    def __init__(self, process: Any, birth: Birth, flags: dict[str, Value], output: Output) -> None:
        self._process = process
        self._birth = birth
        self._flags = flags
        self._output = output

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        from opprof.session.control import control

        del self._process._bootstrap
        identity.become_worker(self._birth)
        try:
            control.work_for_parent(self._flags, self._output.for_worker())
        except OpprofError as error:
            warn(f"{error} {self._birth.name} saves no profile.")
        return self._process._bootstrap(*args, **kwargs)
