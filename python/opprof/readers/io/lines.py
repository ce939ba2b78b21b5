"""A file's lines, numbered, and held a block at a time."""

import re

from opprof.readers.io.source import Source

MAX_LINE_CHARS = 1 << 20
_BLOCK_CHARS = 1 << 18
_COLOUR = re.compile("\x1b\\[[0-9;]{0,30}m")


class Lines:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.number = 0  # Of the line last taken.
        self.chars_read = 0
        # Whether the line last taken is the file's last, and has no line end.
        self.is_unfinished = False
        self._ahead: list[str] = []  # The next line is at the end.
        self._started = ""
        self._ends_open = False

    def take(self) -> str | None:
        if not self._ahead and not self._fill():
            return None
        self.number += 1
        line = self._ahead.pop()
        self.is_unfinished = self._ends_open and not self._ahead
        return line

    def peek(self) -> str:
        """The next line, or nothing at the end."""
        return self._ahead[-1] if self._ahead or self._fill() else ""

    def put_back(self, line: str) -> None:
        self._ahead.append(line)
        self.number -= 1

    def block(self) -> list[str]:
        """The next lines, without taking them. An unfinished line is left out."""
        if not self._ahead:
            self._fill()
        return self._ahead[: 0 if self._ends_open else None : -1]

    def skip(self, count: int) -> None:
        """Takes lines that `block` gave."""
        del self._ahead[len(self._ahead) - count :]
        self.number += count

    def _fill(self) -> bool:
        while not self._ahead:
            text = self.source.text.read(_BLOCK_CHARS)
            self.chars_read += len(text)
            if not text:
                if self.source.ended_early:
                    self.source.warn_cut_off()
                elif self._started:
                    self._ahead, self._started, self._ends_open = [self._started], "", True
                break
            text = self._started + text
            *self._ahead, self._started = (_COLOUR.sub("", text) if "\x1b" in text else text).split("\n")
            if len(self._ahead[0] if self._ahead else self._started) > MAX_LINE_CHARS:
                raise self.source.error(
                    f"the line is larger than {MAX_LINE_CHARS >> 20} MiB, the limit.", self.number + 1
                )
            self._ahead.reverse()
        return bool(self._ahead)
