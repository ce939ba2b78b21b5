"""Hooks the array libraries that the program has imported, and those that it imports later."""

import os
import sys
from types import ModuleType

from opprof import _native
from opprof.adapters.imports import ImportWatcher
from opprof.adapters.numpy_hooks import NumpyHooks
from opprof.messages import warn

_native.add_library_prefix(os.path.join(os.path.dirname(os.path.dirname(__file__)), ""))

_numpy = NumpyHooks()


def attach() -> list[str]:
    """Gives a note for each library that was refused. It may be called again while attached."""
    _watcher.install()
    return _hook_imported(dict(sys.modules))


def detach() -> None:
    _watcher.uninstall()
    _numpy.detach()
    _native.forget_call_sites()


def _hook_imported(modules: dict[str, ModuleType]) -> list[str]:
    refusal = _numpy.attach(modules)
    if refusal is None:
        return []
    warn(refusal)
    return [refusal]


def _on_import(name: str, module: ModuleType) -> None:
    for note in _hook_imported({name: module}):
        _native.add_note(note)
    # Another thread may have stopped the profiler meanwhile.
    if not _watcher.is_installed:
        _numpy.detach()


_watcher = ImportWatcher(_numpy.cares_about, _on_import)
