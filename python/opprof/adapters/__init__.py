"""Hooks the array libraries that the program has imported, and those that it imports later."""

import os
import sys
from types import ModuleType

from opprof import _native
from opprof.adapters.compiled.hooks import CompiledHooks
from opprof.adapters.cupy.hooks import CupyHooks
from opprof.adapters.ggml_hooks import GgmlHooks
from opprof.adapters.imports import ImportWatcher
from opprof.adapters.mpi import MpiHooks
from opprof.adapters.numpy.hooks import NumpyHooks
from opprof.adapters.other_profilers import OtherProfilers
from opprof.adapters.protocol import Adapter
from opprof.adapters.torch.hooks import TorchHooks
from opprof.system.messages import warn

_native.add_library_prefix(os.path.join(os.path.dirname(os.path.dirname(__file__)), ""))

# By the names that `meta.hooks` gives. They attach in this order, and may build on those before them.
_adapters: dict[str, Adapter] = {
    "numpy": NumpyHooks(),
    "cupy": CupyHooks(),
    "torch": TorchHooks(),
    "ggml": GgmlHooks(),
    "mpi4py": MpiHooks(),
    "compiled": CompiledHooks(),
}
_other_profilers = OtherProfilers()
_refused: set[str] = set()


def attach() -> list[str]:
    """Gives a note for each library that was refused. It may be called again while attached."""
    _refused.clear()
    _watcher.install()
    return _hook_imported(dict(sys.modules))


def detach() -> None:
    _watcher.uninstall()
    _unhook()


def hooks() -> list[str]:
    """What the latest session could see: each adapter that did not refuse its library, imported or not."""
    return [name for name in _adapters if name not in _refused]


def _unhook() -> None:
    for adapter in reversed(_adapters.values()):
        adapter.detach()
    _other_profilers.detach()
    _native.forget_call_sites()


def _hook_imported(modules: dict[str, ModuleType]) -> list[str]:
    _other_profilers.attach(modules)
    refusals = {name: refusal for name, adapter in _adapters.items() if (refusal := adapter.attach(modules))}
    _refused.update(refusals)
    for refusal in refusals.values():
        warn(refusal)
    return list(refusals.values())


def _on_import(name: str, module: ModuleType) -> None:
    for note in _hook_imported({name: module}):
        _native.add_note(note)
    # Another thread may have stopped the profiler meanwhile.
    if not _watcher.is_installed:
        _unhook()


def _is_watched(name: str) -> bool:
    return _other_profilers.cares_about(name) or any(each.cares_about(name) for each in _adapters.values())


_watcher = ImportWatcher(_is_watched, _on_import)
