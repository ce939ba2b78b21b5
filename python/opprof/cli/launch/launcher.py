"""Runs a program in this process as `python` would. No recorded stack reaches past this file."""

import builtins
import contextlib
import importlib.machinery
import importlib.util
import marshal
import os
import runpy
import sys
import zipimport
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from opprof.cli.launch.ending import Ending, ending_of
from opprof.errors import UsageError
from opprof.system.imports import set_own_modules_aside

# Otherwise the first entry of `sys.path` is the folder that opprof itself was started from.
_HAS_SAFE_PATH = bool(getattr(sys.flags, "safe_path", False) or sys.flags.isolated)

Program = Callable[[], None]


class NotRunnable(UsageError):
    pass


def program_of(words: list[str], option: str | None) -> Program:
    """What `python [option] words` runs, where the option is -m or -c."""
    if option == "-m":
        return partial(_run_module, words)
    if option == "-c":
        return partial(_run_command, words)
    if words[0] == "-":
        return partial(_run_standard_input, words)
    # As Python does, this keeps any `..` in the path.
    path = os.getcwd() if words[0] == "." else os.path.join(os.getcwd(), words[0])
    if os.path.isdir(path) or _is_zip(path):
        return partial(_run_folder, words, path)
    try:
        with open(path, "rb") as file:
            return partial(_run_file, words, path, file.read())
    except OSError as error:
        raise UsageError(f"cannot run {words[0]}: {error.strerror}.") from None


def run(program: Program) -> Ending:
    """Runs the program until its threads have ended too."""
    uncaught = None
    try:
        program()
    except NotRunnable:
        raise
    except BaseException as error:
        traceback = error.__traceback__
        while traceback is not None and traceback.tb_frame.f_code.co_filename == __file__:
            traceback = traceback.tb_next
        uncaught = error.with_traceback(traceback)
    return ending_of(uncaught)


def interpreter_command() -> list[str]:
    """The interpreter and its own options, as this process was started."""
    words = sys.orig_argv[: -len(sys.argv)]
    return words[:-1] if words[-1:] == ["-m"] else words


def _is_zip(path: str) -> bool:
    with contextlib.suppress(ImportError):
        return bool(zipimport.zipimporter(path))
    return False


def _become_main(words: list[str], argv: list[str], first_path: str, **attributes: Any) -> dict[str, Any]:
    sys.orig_argv = [*interpreter_command(), *words]
    sys.argv = argv
    if not _HAS_SAFE_PATH:
        sys.path[0] = first_path
    set_own_modules_aside()
    main = sys.modules["__main__"] = ModuleType("__main__")
    if sys.version_info < (3, 14):
        vars(main)["__annotations__"] = {}
    if "__file__" in attributes and sys.version_info < (3, 15):
        attributes["__cached__"] = None
    vars(main).update(__builtins__=builtins, __loader__=importlib.machinery.BuiltinImporter)
    vars(main).update(attributes)
    return vars(main)


def _run_file(words: list[str], path: str, content: bytes) -> None:
    magic = importlib.util.MAGIC_NUMBER
    is_compiled = path.endswith(".pyc") or content[:2] == magic[:2]
    loader = importlib.machinery.SourcelessFileLoader if is_compiled else importlib.machinery.SourceFileLoader
    folder = os.path.dirname(os.path.realpath(path))
    main = _become_main(words, words, folder, __file__=path, __loader__=loader("__main__", path))
    if is_compiled and content[:4] != magic:
        raise RuntimeError("Bad magic number in .pyc file")
    exec(
        marshal.loads(content[16:]) if is_compiled else compile(content, path, "exec", dont_inherit=True),
        main,
    )


def _run_command(words: list[str]) -> None:
    source = words[0] + "\n"
    if sys.version_info >= (3, 14):
        import textwrap

        source = textwrap.dedent(source)
    main = _become_main(["-c", *words], ["-c", *words[1:]], "")
    code = compile(source, "<string>", "exec", dont_inherit=True)
    if sys.version_info >= (3, 13):
        import linecache

        # Tracebacks then show the command's lines.
        linecache._register_code(code, source, "<string>")  # type: ignore[attr-defined]
    exec(code, main)


def _run_standard_input(words: list[str]) -> None:
    main = _become_main(words, words, "", __file__="<stdin>")
    exec(compile(sys.stdin.buffer.read(), "<stdin>", "exec", dont_inherit=True), main)


def _run_folder(words: list[str], path: str) -> None:
    if _HAS_SAFE_PATH:
        sys.path.insert(0, path)
    _become_main(words, words, path)
    _run_as_main("__main__", alter_argv=False)


def _run_module(words: list[str]) -> None:
    _become_main(["-m", *words], ["-m", *words[1:]], os.getcwd())
    _run_as_main(words[0], alter_argv=True)


def _run_as_main(name: str, alter_argv: bool) -> None:
    try:
        # What `python -m` calls. `run_module` would take `__main__` away while threads still need it.
        runpy._run_module_as_main(name, alter_argv)  # type: ignore[attr-defined]
    except SystemExit as leaving:
        if isinstance(leaving.__context__, runpy._Error):  # type: ignore[attr-defined]
            raise NotRunnable(f"cannot run it: {leaving.__context__}.") from None
        raise
