"""A few columns from a block of CSV lines, many times faster than row by row, if nothing in it is unusual."""

import csv
import warnings
from collections.abc import Sequence

import numpy as np

from opprof.readers.gpu.durations import Int64s
from opprof.readers.io.cells import trimmed
from opprof.readers.io.table import TOTALS, Table


def clean_columns(
    table: Table, lines: list[str], text_columns: Sequence[int], whole_columns: Sequence[int]
) -> tuple[list[list[str]], list[Int64s]] | None:
    """None if the lines must be read one by one."""
    filled = list(filter(None, lines))
    if not filled:
        return None
    # The last column is taken only so that a short row fails.
    types = [*["O"] * len(text_columns), *["i8"] * len(whole_columns), "U1"]
    try:
        if not (_is_whole_row(table, filled[0]) and _is_whole_row(table, filled[-1])):
            return None
        with warnings.catch_warnings():
            # Older NumPy only warns when it reads 1.234 as 1.
            warnings.simplefilter("error")
            block = np.loadtxt(
                filled,
                np.dtype(",".join(types)),
                comments=None,
                delimiter=table.splitter.separator,
                quotechar='"',
                usecols=(*text_columns, *whole_columns, len(table.keys) - 1),
                ndmin=1,
            )
    except (ValueError, Warning, csv.Error):
        return None
    if len(block) != len(filled):
        return None
    fields = [block[f"f{index}"] for index in range(len(types) - 1)]
    return [field.tolist() for field in fields[: len(text_columns)]], fields[len(text_columns) :]


def _is_whole_row(table: Table, line: str) -> bool:
    cells = table.splitter.split(line)
    return (
        len(cells) == len(table.keys) and line.count('"') % 2 == 0 and not TOTALS.fullmatch(trimmed(cells[0]))
    )
