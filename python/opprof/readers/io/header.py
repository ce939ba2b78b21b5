"""A table's header: its columns, and how the cells below it are split and spell their numbers."""

import contextlib
import csv
from functools import cached_property

from opprof.readers.io.cells import Splitter, key_of, trimmed
from opprof.readers.io.lines import Lines
from opprof.readers.io.numbers import decimal_marks_of

_LINES_SAMPLED = 200


class Header:
    def __init__(self, lines: Lines, splitter: Splitter, text: str) -> None:
        self.source = lines.source
        self.splitter = splitter
        self.titles = [trimmed(cell) for cell in splitter.split(text)]
        self.keys = [key_of(title) for title in self.titles]
        self.line = lines.number
        self._sample = lines.block()[:_LINES_SAMPLED]

    def find(self, *names: str) -> int | None:
        """The index of the first of these columns that the table has."""
        return next((self.keys.index(key) for key in map(key_of, names) if key in self.keys), None)

    def require(self, *names: str) -> int:
        column = self.find(*names)
        if column is None:
            raise self.source.error(f"the table has no {names[0]} column. Export it again, whole.", self.line)
        return column

    @cached_property
    def decimal_marks(self) -> dict[int, str]:
        """By column, as the first rows show them."""
        with contextlib.suppress(csv.Error):
            return decimal_marks_of([list(map(trimmed, self.splitter.split(line))) for line in self._sample])
        return {}
