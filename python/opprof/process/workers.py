"""Carries the profiler into the workers that `multiprocessing` starts, by any start method."""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from opprof import _native
from opprof.adapters.imports import ImportWatcher
from opprof.adapters.python_functions import AttributeHook
from opprof.errors import OpprofError
from opprof.model.processes import WORKERS_NOTE
from opprof.process.identity import WorkerIdentity, identity
from opprof.system.messages import warn

# Not imported here: that would bind `__mp_main__` to opprof's own main module.
_MODULE = "multiprocessing.process"

# Starts the profiler in a new worker. It may get there by pickle.
WorkerSetup = Callable[[], None]


class WorkerHooks:
    """`setup_for_worker` gives None if workers are not to be profiled."""

    def __init__(self, setup_for_worker: Callable[[], WorkerSetup | None]) -> None:
        self._setup_for_worker = setup_for_worker
        self._hooks: list[AttributeHook] = []
        self._watcher = ImportWatcher(_MODULE.__eq__, lambda _, module: self._hook(module))

    def attach(self) -> None:
        if _MODULE in sys.modules:
            self._hook(sys.modules[_MODULE])
        else:
            self._watcher.install()

    def detach(self) -> None:
        self._watcher.uninstall()
        for hook in self._hooks:
            hook.uninstall()
        self._hooks = []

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
            worker, entry = identity.next_worker(process.name)
            # The worker gets the process object, forked or pickled, and calls this first.
            if setup := self._setup_for_worker():
                process._bootstrap = partial(_bootstrap, process, worker, setup)
            try:
                original(process)
            except BaseException as error:
                # Takes this frame out of the program's traceback.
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


def _bootstrap(process: Any, worker: WorkerIdentity, setup: WorkerSetup, *args: Any, **kwargs: Any) -> Any:
    """Runs before the worker's own `_bootstrap`, which catches and prints whatever the worker raises."""
    del process._bootstrap
    identity.become_worker(worker)
    try:
        setup()
    except OpprofError as error:
        warn(f"{error} {worker.name} saves no profile.")
    return process._bootstrap(*args, **kwargs)
