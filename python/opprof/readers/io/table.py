"""Tables as people really save them, streamed."""

import contextlib
import csv
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from opprof.readers.io.cells import SPACES, Splitter, key_of, rejoined, splitters_for, trimmed
from opprof.readers.io.header import Header
from opprof.readers.io.lines import Lines
from opprof.readers.io.row import Row
from opprof.readers.io.source import Source

MAX_LINES_ABOVE = 200_000
MAX_CHARS_ABOVE = 32 << 20
_MAX_HEADER_CHARS = 1 << 16
_MAX_LINES_IN_ROW = 16
_NO_CONTENT = re.compile(r'[-\s|:+=,;"]*')
TOTALS = re.compile(r"(Grand [Tt]otal|GRAND TOTAL|Totals?|TOTALS?):?")

# Gets a line's cells through `key_of`, and says whether they are a header.
IsHeader = Callable[[Sequence[str]], bool]
# A fast path: it reads a whole block of lines and returns True, or leaves them to be read row by row.
BlockReader = Callable[[list[str]], bool]


class Table(Header):
    def __init__(self, lines: Lines, is_header: IsHeader, splitter: Splitter, text: str, title: str) -> None:
        super().__init__(lines, splitter, text)
        self.title = title  # The last lines above the header.
        self._lines = lines
        self._is_header = is_header
        self._least_cells = max(index for index, key in enumerate(self.keys) if key) + 1

    def rows(
        self, read_block: BlockReader | None = None, *, least_cells: int | None = None, least_filled: int = 2
    ) -> Iterator[Row]:
        """The rows down to the table's end, without empty ones, log lines and totals.

        A row has a cell for each column, or `least_cells`, and `least_filled` of them are not empty.
        """
        self._least_cells, self._least_filled = least_cells or self._least_cells, least_filled
        lines = self._lines
        offer_after = lines.number
        while True:
            if read_block is not None and lines.number >= offer_after and (block := lines.block()):
                offer_after = lines.number + len(block)
                if read_block(block):
                    lines.skip(len(block))
                    continue
            line = lines.take()
            if line is None:
                return
            if _NO_CONTENT.fullmatch(line):
                continue
            number = lines.number
            cells = self._cells(line)
            if not any(cell[:1].isdigit() for cell in cells) and _splitter_of(line, lines, self._is_header):
                lines.put_back(line)
                return
            if self._is_row(line, cells, number):
                yield Row(self, cells, number, lines.is_unfinished and not line.endswith(('"', "|")))
            elif self.splitter.separator == SPACES and not lines.is_unfinished:
                lines.put_back(line)
                return

    def _cells(self, line: str) -> list[str]:
        """No cells if the file ends inside quotes."""
        number = self._lines.number
        while self.splitter.has_quotes and line.count('"') % 2 and self._opens_quotes(line):
            more = self._lines.take()
            if more is None:
                self.source.warn_cut_off()
                return []
            if self._lines.number - number >= _MAX_LINES_IN_ROW:
                raise self.source.error("a quote is opened and not closed.", number)
            line += "\n" + more
        try:
            cells = self.splitter.split(line)
        except csv.Error as error:
            raise self.source.error(f"the row cannot be split into cells: {error}.", number) from None
        if len(cells) > len(self.keys):
            cells = rejoined(cells, self.splitter.separator)
        return [trimmed(cell) for cell in cells]

    def _opens_quotes(self, line: str) -> bool:
        before = line.rpartition('"')[0].rstrip(" ")
        return not before or before.endswith((self.splitter.separator, '"'))

    def _is_row(self, line: str, cells: list[str], number: int) -> bool:
        filled = [cell for cell in cells if cell]
        if filled and _NO_CONTENT.fullmatch(filled[0]) and _NO_CONTENT.fullmatch("".join(filled)):
            return False
        if filled and TOTALS.fullmatch(filled[0]):
            self.source.warn("A row of totals was left out.")
            return False
        if self.splitter.separator == SPACES:
            # Text that follows the table runs across its columns.
            is_aligned = all(line[start - 1 : start] in " " for start in self.splitter.starts[1:])
            if is_aligned and len(filled) > 1 and len(cells) == len(self.keys) and cells[-1]:
                return True
        elif (
            len(filled) >= self._least_filled
            and len(cells) >= self._least_cells
            and not any(cells[len(self.keys) :])
        ):
            return True
        if self._lines.is_unfinished and not line.startswith("```"):
            self.source.warn_cut_off()
        elif self.splitter.separator == SPACES:
            if sum(word[0].isdigit() for word in line.split()) > len(self.keys) / 2:
                raise self.source.error("the row is not in line with the header.", number)
        elif len(filled) > 1 and any(cell[0].isdigit() for cell in filled):
            problem = f"the row has {len(cells)} cells, but the header has {len(self.keys)}."
            raise self.source.error(problem, number)
        return False


def tables_in(source: Source, is_header: IsHeader) -> Iterator[Table]:
    """Each table whose header `is_header` accepts, in a file that may hold titles and logs as well."""
    lines = Lines(source)
    above: deque[str] = deque(maxlen=3)
    searched_from = (0, 0)
    while (line := lines.take()) is not None:
        if (
            lines.number - searched_from[0] > MAX_LINES_ABOVE
            or lines.chars_read - searched_from[1] > MAX_CHARS_ABOVE
        ):
            source.warn(f"The search for tables was given up at line {lines.number:,}.")
            return
        if _NO_CONTENT.fullmatch(line):
            continue
        if splitter := _splitter_of(line, lines, is_header):
            yield Table(lines, is_header, splitter, line, "\n".join(above))
            searched_from = lines.number, lines.chars_read
            above.clear()
        else:
            above.append(line)


def _splitter_of(line: str, lines: Lines, is_header: IsHeader) -> Splitter | None:
    """How to split the line so that it is a header, if there is a way."""
    if len(line) > _MAX_HEADER_CHARS or "\0" in line:
        return None
    for splitter in splitters_for(line, lines.peek()):
        with contextlib.suppress(csv.Error):
            if is_header([key_of(cell) for cell in splitter.split(line)]):
                return splitter
    return None
