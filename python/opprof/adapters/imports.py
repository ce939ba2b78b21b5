"""Notices imports while the profiler is on."""

import contextlib
import importlib._bootstrap
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

from opprof import _native

_FIND_SPEC = importlib._bootstrap._find_spec.__code__  # type: ignore[attr-defined]


class ImportWatcher:
    """A finder that lets the others find, and calls `on_import` once a watched module has run."""

    def __init__(
        self, is_watched: Callable[[str], bool], on_import: Callable[[str, ModuleType], None]
    ) -> None:
        self._is_watched = is_watched
        self._on_import = on_import
        self._finding: set[str] = set()
        # Not told by `sys.meta_path`: the program may put back a copy that still holds us.
        self.is_installed = False

    def install(self) -> None:
        self.is_installed = True
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def uninstall(self) -> None:
        self.is_installed = False
        original = sys.meta_path
        if self not in original:
            return
        # An import that is halfway through the list would skip a finder if the list shrank.
        sys.meta_path = [finder for finder in original if finder is not self]
        if not any(map(_is_finding, sys._current_frames().values())):
            # The program may hold the list itself.
            original[:] = sys.meta_path
            sys.meta_path = original

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Another watcher may ask all the finders again, and so us.
        if not self.is_installed or not self._is_watched(name) or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._finding.discard(name)
        if (
            spec is not None
            and hasattr(spec.loader, "exec_module")
            and not isinstance(spec.loader, _FinishedImport)
        ):
            spec.loader = _WatchingLoader(spec, self._imported)  # type: ignore[assignment]
        return spec

    def _imported(self, name: str, module: ModuleType) -> None:
        if self.is_installed:
            self._on_import(name, module)


def _is_finding(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_code is not _FIND_SPEC:
        frame = frame.f_back
    return frame is not None


class _FinishedImport:
    """Gives the next import a module that ran to its end before opprof's own work on it was interrupted.

    Python forgets a module whose import raised but keeps its submodules, and few packages can run twice.
    """

    def __init__(self, name: str, module: ModuleType, on_import: Callable[[str, ModuleType], None]) -> None:
        self._name = name
        self._module = module
        self._on_import = on_import

    def wait_for_next_import(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == self._name else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Python takes what it then finds in `sys.modules`."""
        sys.modules[self._name] = self._module
        with _native.ProfilerTime():
            self._on_import(self._name, self._module)
        sys.meta_path.remove(self)


class _WatchingLoader:
    def __init__(self, spec: ModuleSpec, on_import: Callable[[str, ModuleType], None]) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._on_import = on_import

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        # The module must never see that we were here.
        self._spec.loader = self._loader
        with contextlib.suppress(AttributeError):
            module.__loader__ = self._loader
        # What a library does to set itself up is not the program's work.
        with _native.LibraryImport():
            self._loader.exec_module(module)
        try:
            with _native.ProfilerTime():
                self._on_import(self._spec.name, module)
        except BaseException:
            # As after Ctrl-C while an adapter is compiled.
            _FinishedImport(self._spec.name, module, self._on_import).wait_for_next_import()
            raise

    # Python skips importlib's frames when it looks for the line that a module's warning is about.
    exec_module.__code__ = exec_module.__code__.replace(co_filename=_FIND_SPEC.co_filename)
