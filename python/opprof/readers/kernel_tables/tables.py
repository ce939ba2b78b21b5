"""A file of rocprof's or nsys's tables. Console output holds several, and may count a kernel in two."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from opprof.errors import ProfileFileError
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.imported import API, RANGE
from opprof.model.record import Record
from opprof.readers.gpu.activity import gpu_times_of
from opprof.readers.gpu.timed_calls import TimedCalls
from opprof.readers.io.source import Source
from opprof.readers.io.table import Table
from opprof.readers.kernel_tables import kernel_columns as columns
from opprof.readers.kernel_tables.dispatches import Dispatches
from opprof.readers.kernel_tables.kernel_columns import time_column
from opprof.readers.kernel_tables.summary import read_summary
from opprof.readers.request import Request, imported_contents

_LINES_NAMED = 20


@dataclass
class _Part:
    """A table, with those that continue it under the same header."""

    table: Table
    dispatches: TimedCalls | None
    records: dict[str, list[Record]] = field(default_factory=dict)
    continuations: list[Table] = field(default_factory=list)

    def is_continued_by(self, table: Table) -> bool:
        return table.keys == self.table.keys and not table.title and table.splitter.has_quotes


def read_kernel_tables(source: Source, tables: Iterable[Table], request: Request) -> Contents:
    parts: list[_Part] = []
    unusable: list[Table] = []
    for table in tables:
        continued = parts[-1] if parts and parts[-1].is_continued_by(table) else None
        part = _read(table, continued)
        if part is None and _lacks_timestamps(table):
            raise source.error(
                "its dispatches have no times. Run rocprof with --stats or --kernel-trace.", table.line
            )
        if part is None:
            unusable.append(table)
        elif continued is None:
            parts.append(part)
        else:
            part.continuations.append(table)
    if not parts:
        raise _missing_column(unusable[0])
    for part in parts:
        part.records = part.dispatches.records() if part.dispatches else part.records
    kinds = {kind for part in parts for kind in part.records}
    kind = request.choose(source, kinds)
    first, *later = (part for part in parts if kind in part.records)
    if later:
        alike = "other calls" if kind in (API, RANGE) else "the same calls again"
        lines = _lines([part.table for part in later])
        source.warn(f"Only the table at line {first.table.line} was read. The {lines} may hold {alike}.")
    if first.continuations:
        source.warn(f"The {_lines(first.continuations)} had the same header, and counted with the first.")
    if unusable:
        source.warn(f"Not read, for lack of names, calls or times: the {_lines(unusable)}.")
    file_kind = f"{columns.tool_of(first.table)}'s {'trace' if first.dispatches else 'statistics'}"
    gpu_time = gpu_times_of(first.dispatches, request.category_of) if first.dispatches else []
    return imported_contents(source, file_kind, kind, kinds, first.records[kind], gpu_time=gpu_time)


def _lines(tables: list[Table]) -> str:
    numbers = units.listed([str(table.line) for table in tables], _LINES_NAMED)
    return f"tables at lines {numbers}" if tables[1:] else f"table at line {numbers}"


def _read(table: Table, part: _Part | None) -> _Part | None:
    """Adds the table's rows to `part`, or to a new one. None if it lacks a column."""
    if not columns.name_columns(table):
        return None
    calls, total = table.find(*columns.CALLS), time_column(table, columns.TOTAL)
    if calls is not None and total is not None:
        part = part or _Part(table, None)
        for kind, records in read_summary(table, calls, total).items():
            part.records.setdefault(kind, []).extend(records)
        return part
    start = time_column(table, columns.START)
    length = time_column(table, columns.DURATION) or time_column(table, columns.END)
    if start is None or length is None:
        return None
    dispatches = (part and part.dispatches) or TimedCalls(table.source)
    Dispatches(table, start, length, dispatches).read()
    return part or _Part(table, dispatches)


def _lacks_timestamps(table: Table) -> bool:
    is_dispatches = "kernelname" in table.keys and "queueid" in table.keys
    return is_dispatches and not (time_column(table, columns.START) or time_column(table, columns.END))


def _missing_column(table: Table) -> ProfileFileError:
    if not columns.name_columns(table):
        missing = "names (Name or Kernel_Name)"
    elif time_column(table, columns.START):
        missing = "end times (EndNs or End_Timestamp)"
    elif time_column(table, columns.END):
        missing = "start times (BeginNs or Start_Timestamp)"
    elif time_column(table, columns.TOTAL):
        missing = "calls (Calls or Instances)"
    else:
        missing = "total times with their unit (TotalDurationNs or Total Time (ns))"
    return table.source.error(
        f"the table has no column of {missing}. Give a whole table of kernels from rocprof or nsys.",
        table.line,
    )
