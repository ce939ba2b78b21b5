"""Notices imports while the profiler is on."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from opprof import _native


class ImportWatcher:
    """A finder that lets the others find, and calls `on_import` once a watched module has run."""

    def __init__(
        self, is_watched: Callable[[str], bool], on_import: Callable[[str, ModuleType], None]
    ) -> None:
        self._is_watched = is_watched
        self._on_import = on_import
        self._finding: set[str] = set()

    def install(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def uninstall(self) -> None:
        # In a new list: another thread may be halfway through the old one, and would skip a finder.
        if self in sys.meta_path:
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Another watcher may ask all the finders again, and so us.
        if not self._is_watched(name) or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._finding.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _WatchingLoader(spec, self._imported)  # type: ignore[assignment]
        return spec

    def _imported(self, name: str, module: ModuleType) -> None:
        if self in sys.meta_path:
            self._on_import(name, module)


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
        with _native.Aside():
            self._loader.exec_module(module)
            self._on_import(self._spec.name, module)
