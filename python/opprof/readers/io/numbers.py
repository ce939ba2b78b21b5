"""Numbers as spreadsheets write them: with thousands separators, decimal commas and exponents."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import zip_longest

# Nanoseconds since 1970 fit, and so does the sum of two in 64 bits.
MAX_NUMBER = 4 * 10**18
_MAX_CHARS = 64


def _spelling(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    # Groups of two before the last are Indian lakhs and crores.
    grouped = (
        rf"[1-9]\d{{0,2}}(?P<group>[ '’{group_mark}])(?:(?:\d{{3}}(?P=group))*|(?:\d\d(?P=group))+)\d{{3}}"
    )
    return re.compile(
        rf"\+?(?P<whole>{grouped}|\d+)(?:[{decimal_mark}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d{{1,3}})?",
        re.ASCII,
    )


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def readings(cell: str) -> dict[str, Decimal]:
    """The cell's value under each decimal mark that makes it a number from 0 up."""
    if len(cell) > _MAX_CHARS:
        return {}
    # This turns no-break spaces and full-width digits into plain ones.
    cell = cell if cell.isascii() else unicodedata.normalize("NFKC", cell)
    values = {}
    for mark, spelling in _SPELLINGS.items():
        if (match := spelling.fullmatch(cell)) and not (match["group"] and match["exponent"]):
            whole = match["whole"].replace(match["group"] or " ", "")
            values[mark] = Decimal(f"{whole}.{match['fraction'] or ''}{match['exponent'] or ''}")
    return values


def decimal_marks_of(rows: Iterable[Sequence[str]]) -> dict[int, str]:
    """Each column's decimal mark, if its own cells show one and not the other, or else all cells do."""
    shown = [_marks_shown(column) for column in zip_longest(*rows, fillvalue="")]
    anywhere = {mark for marks in shown for mark in marks}
    shown = [marks or anywhere for marks in shown]
    return {column: min(marks) for column, marks in enumerate(shown) if len(marks) == 1}


def _marks_shown(cells: Sequence[str]) -> set[str]:
    marks: set[str] = set()
    has_bare_number = any(map(str.isdecimal, cells))
    for cell in cells:
        values = readings(cell)
        if len(values) == 1:
            marks.update(values)
        elif has_bare_number and cell.endswith("0") and len(set(values.values())) == 2:
            # A format that writes 900 without decimals does not write 7 as 7.000.
            marks.add(max(values, key=values.__getitem__))
    return marks


def digits_lost(value: Decimal) -> int:
    """How many digits a spelling such as 7.69537E+14 does not give."""
    return max(0, int(value.as_tuple().exponent))
