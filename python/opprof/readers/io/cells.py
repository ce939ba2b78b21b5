"""Splits a line into cells: at a separator, at Markdown's bars, under a ruler of dashes, or at gaps."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

BAR = "|"
SPACES = " "
_SEPARATORS = (",", ";", "\t", BAR)
_PADDING = " \t\0\ufeff"
_RULER = re.compile(r"\s*-+(?: +-+)+\s*")
_GAP = re.compile("  +")
_NOT_IN_KEY = re.compile(r"[^a-z0-9%]+")


class Splitter(NamedTuple):
    separator: str
    # Bars on both sides of each row, perhaps behind a log's prefix.
    is_fenced: bool = False
    starts: tuple[int, ...] = ()

    @property
    def has_quotes(self) -> bool:
        return not self.is_fenced and self.separator != SPACES

    def split(self, line: str) -> list[str]:
        """The cells, padded as they stand. Raises `csv.Error` for one that is far too long."""
        if self.separator == SPACES and not self.starts:
            return _GAP.split(line.strip())
        if self.separator == SPACES:
            return [line[start:end] for start, end in pairwise((*self.starts, None))]
        if self.is_fenced:
            return line.split(BAR)[1:-1]
        if '"' not in line:
            return line.split(self.separator)
        return next(csv.reader([line.replace("\0", "")], delimiter=self.separator, skipinitialspace=True))


def splitters_for(line: str, line_below: str) -> Iterator[Splitter]:
    """The ways in which the line might be a header."""
    if _RULER.fullmatch(line_below):
        starts = [match.start() for match in re.finditer("-+", line_below)]
        yield Splitter(SPACES, starts=(0, *starts[1:]))
    if line.rstrip().endswith(BAR):
        yield Splitter(BAR, is_fenced=True)
    yield from (Splitter(separator) for separator in _SEPARATORS if separator in line)
    if "  " in line:
        yield Splitter(SPACES)


def trimmed(cell: str) -> str:
    """Also undoes what a web page or macOS does to text."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ")
    return cell.strip(_PADDING)


def key_of(column: str) -> str:
    """A column's name without letter case, spaces or punctuation: `Total Time (µs)` is `totaltimeus`."""
    return _NOT_IN_KEY.sub("", column.lower().replace("µ", "u").replace("μ", "u"))


def open_brackets(text: str) -> int:
    return sum(map(text.count, "(<")) - sum(map(text.count, ")>"))


def rejoined(cells: list[str], separator: str) -> list[str]:
    """Undoes the splits inside brackets, for a C++ name that was written without quotes."""
    groups: list[list[str]] = []
    depth = 0
    for cell in cells:
        if depth > 0:
            groups[-1].append(cell)
        else:
            groups.append([cell])
        depth = max(0, depth + open_brackets(cell))
    return [separator.join(group) for group in groups]
