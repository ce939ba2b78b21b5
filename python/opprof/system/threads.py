"""opprof's own threads. They are the system's, even where gevent has patched `threading` and `_thread`."""

import _thread
from collections.abc import Callable
from importlib.machinery import BuiltinImporter, ModuleSpec
from typing import Any

# A second copy of the module, which no one has patched.
_unpatched: Any = BuiltinImporter.create_module(ModuleSpec("_thread", None))
BuiltinImporter.exec_module(_unpatched)

new_lock: Callable[[], _thread.LockType] = _unpatched.allocate_lock
# Of those that are running, by the system's id.
thread_names: dict[int, str] = {}


def start_thread(name: str, function: Callable[[], None]) -> None:
    """The program does not wait for it at exit, and `threading` does not list it."""

    def run() -> None:
        os_id = _unpatched.get_native_id()
        thread_names[os_id] = name
        try:
            function()
        finally:
            del thread_names[os_id]

    _unpatched.start_new_thread(run, ())
