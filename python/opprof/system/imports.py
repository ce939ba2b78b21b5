"""Keeps opprof's imports apart from the program's, which may have its own `platform.py` or `json.py`."""

import _thread
import functools
import importlib._bootstrap
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_DEPENDENCIES = frozenset({"jinja2", "markupsafe", "msgspec", "rich"})

# The modules that opprof uses under names that the program has files for.
_set_aside: dict[str, ModuleType] = {}
_this_thread = _thread._local()


def with_own_modules(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """During each call, a name that the program shadows gives the real module. Most programs shadow none."""

    @functools.wraps(function)
    def wrapper(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        folders = {} if hasattr(_this_thread, "leaves_modules") else _shadowing_folders()
        if not folders:
            return function(*args, **kwargs)
        path, before = sys.path, _loaded_under(folders)
        programs = {name: module for name, module in before.items() if _comes_from(name, folders)}
        try:
            sys.path = sorted(path, key=folders.__contains__)
            for name in programs:
                del sys.modules[name]
            sys.modules.update({name: _set_aside[name] for name in _set_aside.keys() - sys.modules.keys()})
            return function(*args, **kwargs)
        finally:
            for name in _loaded_under(folders).keys() - (before.keys() - programs.keys()):
                _set_aside[name] = sys.modules.pop(name)
            sys.modules.update(programs)
            sys.path = path

    return wrapper


@functools.cache
@with_own_modules
def own_module(name: str) -> Any:
    """One of opprof's. Most are imported when first needed, to keep `import opprof` cheap."""
    return importlib.import_module(f"opprof.{name}")


def leave_modules_alone() -> None:
    """For a thread that runs beside the program, which would see a swap. Import what it needs beforehand."""
    _this_thread.leaves_modules = True


def set_own_modules_aside() -> None:
    """Before a program runs: lets it import its own files in place of modules that only opprof has loaded."""
    # A module is listed when its import ends, so those that Python starts with come first.
    names = list(sys.modules)
    started_with = names[: names.index("site")] if "site" in names else []
    for name, module in _loaded_under(_shadowing_folders()).items():
        if name not in started_with and getattr(module.__spec__, "has_location", False):
            _set_aside[name] = sys.modules.pop(name)


def abandon_other_threads_imports() -> None:
    """In a forked child, those imports never end, and importing the same modules would wait for ever."""
    locks = importlib._bootstrap._module_locks  # type: ignore[attr-defined]
    for name, reference in list(locks.items()):
        if getattr(reference(), "owner", None) not in (None, _thread.get_ident()):
            del locks[name]
            if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
                del sys.modules[name]


def _shadowing_folders() -> dict[str, frozenset[str]]:
    """The entries of `sys.path` that shadow a module that opprof may need, each with those names."""
    path = list(sys.path)
    entries = path[: path.index(_STANDARD_LIBRARY)] if _STANDARD_LIBRARY in path else []
    try:
        found = {entry: _names_in(os.path.abspath(entry)) for entry in entries if isinstance(entry, str)}
    except OSError:  # The current folder is gone.
        return {}
    return {entry: names for entry, names in found.items() if names}


@functools.lru_cache(maxsize=256)
def _names_in(folder: str) -> frozenset[str]:
    try:
        files = set(os.listdir(folder))
    except (OSError, ValueError):
        return frozenset()
    # A package with a dependency's name is taken to be that dependency.
    packages = (
        name for name in files & sys.stdlib_module_names if os.path.isfile(f"{folder}/{name}/__init__.py")
    )
    modules = {file[:-3] for file in files if file.endswith(".py")} & (
        sys.stdlib_module_names | _DEPENDENCIES
    )
    return frozenset({*modules, *packages})


def _loaded_under(folders: dict[str, frozenset[str]]) -> dict[str, ModuleType]:
    names = frozenset().union(*folders.values())
    return {name: module for name, module in sys.modules.copy().items() if name.partition(".")[0] in names}


def _comes_from(name: str, folders: dict[str, frozenset[str]]) -> bool:
    top = name.partition(".")[0]
    file = os.path.abspath(getattr(sys.modules.get(top), "__file__", None) or os.sep)
    return any(file.startswith(os.path.join(os.path.abspath(folder), top)) for folder in folders)
