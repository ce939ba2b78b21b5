"""Completes a live result's frames with the text of the user's lines, so that a saved profile shows them."""

import functools
import os
import time
import warnings
from collections.abc import Iterator, Sequence
from types import CodeType

from opprof.model.contents import Contents
from opprof.model.processes import with_meta
from opprof.model.record import Frame
from opprof.model.sources import source_lines
from opprof.process.identity import identity

MOST_FILES = 200
MOST_LINES = 10_000
MOST_CHARACTERS = 200

# cloudpickle's name for the file of a function that it sends to a worker.
_PICKLED_FILE = "<dynamic-code>"
# An engine's C or C++ file may have changed since it was compiled.
_PYTHON_EXTENSIONS = (".py", ".pyw")


class SourceText:
    """For one result. `own_packages` are those that the `own` flag names."""

    def __init__(self, own_packages: Sequence[str]) -> None:
        self._own_paths = tuple(name.replace(".", "/") + end for name in own_packages for end in ("/", ".py"))
        self._owns_all = "all" in own_packages
        self._files: dict[str, Sequence[str]] = {}
        self._lines_left = MOST_LINES
        here = {"host": os.uname().nodename, "pid": os.getpid(), "began_at_unix_ns": time.time_ns()}
        self._process = with_meta(Contents(()), here | {"process_started_at": identity.process_started_at})

    def completed(self, frame: Frame) -> Frame:
        if frame.file == _PICKLED_FILE:
            is_in_main = (frame.function, frame.line) in self._main_files_lines
            frame = frame._replace(file=(is_in_main and identity.program().file) or "<sent to a worker>")
        lines = self._lines_of(frame.file) if self._lines_left and self._is_users(frame) else ()
        if not frame.line or frame.line > len(lines):
            return frame
        self._lines_left -= 1
        text = lines[frame.line - 1].strip()
        return frame._replace(
            text=text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 1] + "…"
        )

    def _is_users(self, frame: Frame) -> bool:
        path = frame.package_path
        return (
            path is None or self._owns_all or path.startswith(self._own_paths) or frame.function == "forward"
        )

    def _lines_of(self, file: str) -> Sequence[str]:
        if file not in self._files and len(self._files) < MOST_FILES:
            # A relative name may mean another file by now, and any code may be called "<string>".
            is_file = os.path.isabs(file) and file.endswith(_PYTHON_EXTENSIONS)
            is_trusted = (is_file or file.startswith("<ipython-input-")) and identity.process_started_at
            self._files[file] = source_lines(self._process, file) if is_trusted else ()
        return self._files.get(file, ())

    @functools.cached_property
    def _main_files_lines(self) -> set[tuple[str | None, int | None]]:
        """The sampler cannot find the file of a pickled function that ran no op. Most are in this one."""
        source = "".join(self._lines_of(identity.program().file or ""))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return set(_lines_in(compile(source, "", "exec", dont_inherit=True)))
        except (SyntaxError, ValueError):
            return set()


def _lines_in(code: CodeType) -> Iterator[tuple[str, int | None]]:
    yield from ((code.co_name, line) for _, _, line in code.co_lines())
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _lines_in(constant)
