"""Tells the user that trials are running. It is plain text, as the program may own the terminal."""

import contextlib
import os
import sys

from opprof.model import units
from opprof.system.messages import printable, warn

_CLEAR_LINE = "\r\x1b[K"


class Progress:
    """One line in a log. On a terminal, a line that changes and then goes."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._width = 0
        with contextlib.suppress(AttributeError, OSError, ValueError):
            if os.environ.get("TERM") != "dumb":
                self._width = os.get_terminal_size(sys.stderr.fileno()).columns
        if total and not self._width:
            warn(f"trying the fixes for {units.counted(total, 'finding')}")

    def show(self, done: int, source: str) -> None:
        text = f"opprof: trying fixes, {done + 1} of {self._total}: {printable(os.path.basename(source))}"
        self._write(text[: self._width - 1])

    def close(self) -> None:
        self._write("")

    def _write(self, text: str) -> None:
        if self._width and self._total:
            with contextlib.suppress(OSError, ValueError):
                print(_CLEAR_LINE + text, end="", file=sys.stderr, flush=True)
