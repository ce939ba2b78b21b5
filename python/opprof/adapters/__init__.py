"""Hooks the array libraries that the program has imported, and those that it imports later."""

import os
import sys
from types import ModuleType

from opprof import _native
from opprof.adapters.cupy_hooks import CupyHooks
from opprof.adapters.ggml_hooks import GgmlHooks
from opprof.adapters.imports import ImportWatcher
from opprof.adapters.mpi_hooks import MpiHooks
from opprof.adapters.numpy_hooks import NumpyHooks
from opprof.adapters.torch_hooks import TorchHooks
from opprof.system.messages import warn

_native.add_library_prefix(os.path.join(os.path.dirname(os.path.dirname(__file__)), ""))

# CuPy's adapter builds on NumPy's.
_libraries = (NumpyHooks(), CupyHooks(), TorchHooks(), GgmlHooks(), MpiHooks())


def attach() -> list[str]:
    """Gives a note for each library that was refused. It may be called again while attached."""
    _watcher.install()
    return _hook_imported(dict(sys.modules))


def detach() -> None:
    _watcher.uninstall()
    _unhook()


def _unhook() -> None:
    for library in reversed(_libraries):
        library.detach()
    _native.forget_call_sites()


def _hook_imported(modules: dict[str, ModuleType]) -> list[str]:
    refusals = [refusal for library in _libraries if (refusal := library.attach(modules))]
    for refusal in refusals:
        warn(refusal)
    return refusals


def _on_import(name: str, module: ModuleType) -> None:
    for note in _hook_imported({name: module}):
        _native.add_note(note)
    # Another thread may have stopped the profiler meanwhile.
    if not _watcher.is_installed:
        _unhook()


_watcher = ImportWatcher(lambda name: any(library.cares_about(name) for library in _libraries), _on_import)
