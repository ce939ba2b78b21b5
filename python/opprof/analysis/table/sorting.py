"""The report's columns, and sorting by them."""

from collections.abc import Iterable
from operator import attrgetter, itemgetter
from typing import Any

from opprof.errors import UsageError
from opprof.model.op import Op

# Each column and the attribute of `Op` that it shows. Up to Peek, the names and order are Jittor's.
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
    "Headroom": "headroom_ns",
}


def column_named(sort_key: object) -> str:
    for column in COLUMNS:
        if isinstance(sort_key, str) and column.lower() == sort_key.lower():
            return column
    raise UsageError(f"cannot sort by {sort_key!r}; give one of {', '.join(COLUMNS)}.")


def sorted_ops(ops: Iterable[Op], column: str) -> list[Op]:
    """Largest first and unknown last. Ties keep their order."""
    value_of = attrgetter(COLUMNS[column])
    known: list[tuple[Any, Op]] = []
    unknown: list[Op] = []
    for op in ops:
        if (value := value_of(op)) is None:
            unknown.append(op)
        else:
            known.append((_file_and_line(op) if column == "FileName" else value, op))
    return [op for _, op in sorted(known, key=itemgetter(0), reverse=True)] + unknown


def _file_and_line(op: Op) -> tuple[str, int, str]:
    # Of two line numbers, the one with more digits is the larger.
    file, _, line = (op.source or "").rpartition(":")
    return file, len(line), line
