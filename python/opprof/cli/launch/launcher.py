"""Runs a program in this process as `python` would. No recorded stack reaches past this file."""

import builtins
import contextlib
import importlib.machinery
import os
import runpy
import sys
import threading
from collections.abc import Iterator
from types import ModuleType

from opprof.errors import UsageError

# Otherwise the first entry is the folder that opprof itself was started from.
_HAS_SAFE_PATH = bool(getattr(sys.flags, "safe_path", False) or sys.flags.isolated)
_OWN_PATH = sys.path[0 if _HAS_SAFE_PATH else 1 :]


class ProgramInterrupted(BaseException):
    """Ctrl-C ended the program, and its traceback has been printed."""


@contextlib.contextmanager
def own_imports_first() -> Iterator[None]:
    """The program's folder may have a `csv.py`, which is not the one that the report needs."""
    programs_path = sys.path
    sys.path = [*_OWN_PATH, *programs_path]
    try:
        yield
    finally:
        sys.path = programs_path


def _become_main(argv: list[str], first_path: str, even_if_safe_path: bool = False) -> ModuleType:
    sys.argv = argv
    if not _HAS_SAFE_PATH:
        sys.path[0] = first_path
    elif even_if_safe_path:
        sys.path.insert(0, first_path)
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    return main


class Script:
    """A source file, or a folder or zip file that has a `__main__.py`."""

    def __init__(self, argv: list[str]) -> None:
        import zipfile

        self._argv = argv
        self._path = os.path.abspath(argv[0])
        self._source: bytes | None = None
        if not os.path.isdir(self._path) and not (
            os.path.isfile(self._path) and zipfile.is_zipfile(self._path)
        ):
            try:
                with open(self._path, "rb") as file:
                    self._source = file.read()
            except OSError as error:
                raise UsageError(f"cannot run {argv[0]}: {error.strerror}.") from None

    def run(self) -> None:
        if self._source is None:
            _become_main(self._argv, self._path, even_if_safe_path=True)
            _run_module("__main__", alter_argv=False)
            return
        main = _become_main(self._argv, os.path.dirname(os.path.realpath(self._path)))
        loader = importlib.machinery.SourceFileLoader("__main__", self._path)
        vars(main).update(__file__=self._path, __cached__=None, __loader__=loader)
        exec(compile(self._source, self._path, "exec", dont_inherit=True), vars(main))


class Module:
    def __init__(self, argv: list[str]) -> None:
        self._name, *self._arguments = argv

    def run(self) -> None:
        _become_main(["-m", *self._arguments], os.getcwd())
        _run_module(self._name, alter_argv=True)


class _NotRunnable(UsageError):
    pass


def _run_module(name: str, alter_argv: bool) -> None:
    try:
        # What `python -m` calls. `run_module` would take `__main__` away while threads still need it.
        runpy._run_module_as_main(name, alter_argv)  # type: ignore[attr-defined]
    except SystemExit as leaving:
        if isinstance(leaving.__context__, runpy._Error):  # type: ignore[attr-defined]
            raise _NotRunnable(f"cannot run it: {leaving.__context__}.") from None
        raise


def run(program: Script | Module) -> int | None:
    """Runs the program until its threads have ended too. Gives its exit status, or None after Ctrl-C."""
    status: int | None = 0
    try:
        program.run()
    except _NotRunnable:
        raise
    except SystemExit as leaving:
        status = _status_of(leaving)
    except BaseException as error:
        _print_without_our_frames(error)
        status = None if isinstance(error, KeyboardInterrupt) else 1
    try:
        threading._shutdown()  # type: ignore[attr-defined]
    except KeyboardInterrupt:
        status = None
    return status


def finish(status: int | None) -> int:
    if status is None:
        raise ProgramInterrupted
    return status


def _status_of(leaving: SystemExit) -> int:
    if leaving.code is None or isinstance(leaving.code, int):
        return int(leaving.code or 0)
    print(leaving.code, file=sys.stderr)
    return 1


def _print_without_our_frames(error: BaseException) -> None:
    traceback = error.__traceback__
    while traceback is not None and traceback.tb_frame.f_code.co_filename == __file__:
        traceback = traceback.tb_next
    sys.excepthook(type(error), error.with_traceback(traceback), traceback)
