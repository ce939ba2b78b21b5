"""One row of a table. A cell that cannot be read raises an error that names its line and column."""

import json
from decimal import Decimal
from typing import NamedTuple

from opprof.errors import ProfileFileError
from opprof.readers.io.header import Header
from opprof.readers.io.numbers import MAX_NUMBER, digits_lost, readings

# A spreadsheet shows six digits of a number that has twelve or more, and saves what it shows.
_DIGITS_LOST_BY_SPREADSHEET = 6


class Row(NamedTuple):
    header: Header
    cells: list[str]
    line: int
    # The file ends right after the last cell, with nothing to show that the cell is whole.
    ends_open: bool

    def text(self, column: int | None) -> str:
        if self.ends_open and column == len(self.cells) - 1:
            self.header.source.warn(f"Line {self.line} has no line end, so the file may be cut off there.")
        return "" if column is None or column >= len(self.cells) else self.cells[column]

    def name(self, *columns: int) -> str:
        """The first of these cells that is not empty."""
        for column in columns:
            if name := self.text(column):
                return name
        raise self.error(columns[0], "but each row needs a name.")

    def whole(self, column: int, *, exact: bool = False) -> int:
        value = self.number(column, is_whole=True, exact=exact)
        if value != int(value):
            raise self.error(column, "not a whole number.")
        return int(value)

    def number(self, column: int, *, is_whole: bool = False, exact: bool = False) -> int | Decimal:
        """With `is_whole`, 1,234 is 1234. `exact` refuses one that a spreadsheet has rounded."""
        cell = self.text(column)
        if len(cell) < 19 and cell.isdecimal():
            return int(cell)
        values = readings(cell)
        if not values or min(values.values()) >= MAX_NUMBER:
            raise self.error(column, f"not a number from 0 to {MAX_NUMBER:.0e}.")
        value = (
            values.popitem()[1]
            if len(set(values.values())) == 1
            else self._disambiguate(column, values, is_whole)
        )
        if value and digits_lost(value) >= _DIGITS_LOST_BY_SPREADSHEET:
            if exact:
                raise self.error(column, "which a spreadsheet has rounded. Give the file as it was written.")
            self.header.source.warn(
                f"A spreadsheet seems to have rounded some of {self.header.titles[column]}."
            )
        return value

    def error(self, column: int, problem: str) -> ProfileFileError:
        cell = self.cells[column]
        shown = json.dumps(cell if len(cell) <= 40 else cell[:37] + "...", ensure_ascii=False)
        return self.header.source.error(
            f"{self.header.titles[column]} is {shown if cell else 'empty'}, {problem}", self.line
        )

    def _disambiguate(self, column: int, values: dict[str, Decimal], is_whole: bool) -> Decimal:
        """Chooses between 1.234 and 1234."""
        small, large = sorted(values.values())
        if is_whole and small != int(small):
            return large
        if mark := self.header.decimal_marks.get(column):
            return values[mark]
        # Where the comma is the decimal mark, spreadsheets separate cells with one of these.
        if self.header.splitter.separator not in ";\t":
            return values["."]
        raise self.error(column, f"which may be {small} or {large}. Save it without thousands separators.")
