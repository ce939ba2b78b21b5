"""The report's columns, and sorting by them."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

from opprof.errors import UsageError
from opprof.model.op import Op

# Each column and the attribute of `Op` that it shows. The names and their order are Jittor's.
COLUMNS = {
    "Name": "name",
    "FileName": "source",
    "Count": "calls",
    "TotalTime": "total_ns",
    "AvgTime": "avg_ns",
    "MinTime": "min_ns",
    "MaxTime": "max_ns",
    "Input": "bytes_in_per_second",
    "Output": "bytes_out_per_second",
    "InOut": "bytes_per_second",
    "Compute": "flops_per_second",
    "Peek": "peek_bytes_per_second",
}


def column_named(sort_key: object) -> str:
    for column in COLUMNS:
        if isinstance(sort_key, str) and column.lower() == sort_key.lower():
            return column
    raise UsageError(f"cannot sort by {sort_key!r}; give one of {', '.join(COLUMNS)}.")


def sorted_ops(ops: Iterable[Op], column: str) -> list[Op]:
    """Largest first and unknown last. Ties keep their order."""
    value_of = attrgetter(COLUMNS[column])
    known: list[Op] = []
    unknown: list[Op] = []
    for op in ops:
        (unknown if value_of(op) is None else known).append(op)
    key: Callable[[Op], Any] = _file_and_line if column == "FileName" else value_of
    return sorted(known, key=key, reverse=True) + unknown


def _file_and_line(op: Op) -> tuple[str, int, str]:
    # Of two line numbers, the one with more digits is the larger.
    file, _, line = (op.source or "").rpartition(":")
    return file, len(line), line
