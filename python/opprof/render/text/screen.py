"""What a stream can show: how wide it is, which characters it takes, and whether it has colour."""

import contextlib
import io
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TextIO

from opprof.render.text.escaping import words_of, wrap
from opprof.system.messages import printable

DEFAULT_WIDTH = 80
MIN_WIDTH = 30

_STAND_INS = {"µ": "u", "…": "..", "─": "-", "←": "<-", "×": "x", "±": "+-"}


@dataclass(frozen=True)
class Screen:
    width: int
    encoding: str
    styled: bool

    def glyph(self, char: str) -> str:
        """One of the table's own characters, or its ASCII stand-in."""
        return char if char.encode(self.encoding, "ignore") else _STAND_INS[char]

    def text(self, text: str) -> str:
        """Any text, as it will be written. Widths are measured after this."""
        text = printable(text)
        if text.isascii():
            return text
        return (
            text.translate(self._missing_glyphs)
            .encode(self.encoding, "backslashreplace")
            .decode(self.encoding)
        )

    @cached_property
    def _missing_glyphs(self) -> dict[int, str]:
        return {ord(char): stand_in for char in _STAND_INS if (stand_in := self.glyph(char)) != char}

    def paint(self, text: str, style: str) -> str:
        if not (self.styled and style and text.strip()):
            return text
        from rich.style import Style

        return Style.parse(style).render(text)

    def paragraph(self, prefix: str, sentence: str, prefix_style: str = "") -> list[str]:
        return self.hanging(prefix, words_of(sentence), prefix_style)

    def dim(self, sentences: Iterable[str]) -> list[str]:
        return [self.paint(line, "dim") for sentence in sentences for line in self.paragraph("", sentence)]

    def hanging(self, prefix: str, pieces: Sequence[str], prefix_style: str = "") -> list[str]:
        """Wraps the pieces to the right of a prefix."""
        first, *rest = wrap(map(self.text, pieces), self.width - len(prefix))
        return [self.paint(prefix, prefix_style) + first, *(" " * len(prefix) + line for line in rest)]


def screen_of(stream: TextIO) -> Screen:
    is_terminal = hasattr(stream, "isatty") and stream.isatty()
    return Screen(
        width=max(MIN_WIDTH, _width(stream)),
        encoding=getattr(stream, "encoding", None) or "utf-8",
        styled=is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb",
    )


def _width(stream: TextIO) -> int:
    with contextlib.suppress(ValueError):
        if (width := int(os.environ.get("COLUMNS", ""))) > 0:
            return width
    # Behind `| less` or `| tee`, the standard error still knows the terminal.
    for candidate in (stream, sys.stderr) if stream is sys.__stdout__ else (stream,):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            if width := os.get_terminal_size(candidate.fileno()).columns:
                return width
    return DEFAULT_WIDTH


def stream_for(file: TextIO | None) -> TextIO:
    """Where a report goes. A program that was started without a standard output has None there."""
    stream = sys.stdout if file is None else file
    return io.StringIO() if stream is None else stream
