"""Tables with a row for each call: rocprof's results.csv and kernel traces, and nsys's cuda_gpu_trace."""

from collections import defaultdict

import numpy as np

from opprof.errors import ProfileFileError
from opprof.model.imported import KERNEL
from opprof.readers.gpu.activity import COUNTERS_NOTE
from opprof.readers.gpu.timed_calls import TimedCalls
from opprof.readers.io.cells import open_brackets, trimmed
from opprof.readers.io.clean_columns import clean_columns
from opprof.readers.io.numbers import MAX_NUMBER
from opprof.readers.io.row import Row
from opprof.readers.io.table import Table
from opprof.readers.kernel_tables import kernel_columns as columns
from opprof.readers.kernel_tables.kernel_columns import TimeColumn, time_column

# The kind, name, device and stream.
_Key = tuple[str, str, str, str]


class Dispatches:
    """Reads one table. Blocks of lines as the tool wrote them are parsed in bulk, others row by row."""

    def __init__(self, table: Table, start: TimeColumn, length: TimeColumn, calls: TimedCalls) -> None:
        """`length` is the column of durations, or else that of the ends."""
        self._table = table
        self._calls = calls
        self._start, self._length = start, length
        self._end = time_column(table, columns.END)
        self._names = columns.name_columns(table)
        self._details = [table.find(*names) for names in (columns.DEVICE, columns.STREAM, columns.DOMAIN)]
        self._kind = columns.kind_by_columns(table) or KERNEL
        self._rows: dict[tuple[str, ...], int] = {}

    def read(self) -> None:
        if self._table.find("countername") is not None:
            self._read_counter_rows()
            return
        is_plain = self._table.splitter.has_quotes and self._start.unit_ns == self._length.unit_ns == 1
        for row in self._table.rows(self._add_clean_lines if is_plain else None):
            self._calls.add(*self._key(row), *self._times_ns(row))

    def _read_counter_rows(self) -> None:
        """A dispatch has a row for each counter, and times of its own in each pass that replayed it."""
        ids = self._table.find("dispatchid"), self._table.find("processid", "pid")
        passes: defaultdict[tuple[_Key, object], set[tuple[int, int]]] = defaultdict(set)
        for row in self._table.rows():
            times_ns = self._times_ns(row)
            passes[self._key(row), times_ns if ids[0] is None else tuple(map(row.text, ids))].add(times_ns)
        for (key, _), runs in passes.items():
            self._calls.add(*key, 0, round(sum(end - start for start, end in runs) / len(runs)))
        self._calls.has_timeline = False
        if (most := max(map(len, passes.values()), default=0)) > 1:
            self._table.source.warn(
                f"Dispatches were replayed in up to {most} passes. Each has its mean time."
            )
        self._table.source.warn(COUNTERS_NOTE)

    def _key(self, row: Row) -> _Key:
        name = row.name(*self._names)
        device, stream, domain = map(row.text, self._details)
        return columns.kind_of_row(name, domain, self._kind), name, device, stream

    def _times_ns(self, row: Row) -> tuple[int, int]:
        """The start and the end."""
        may_be_cut = row.ends_open and self._length.column == len(row.cells) - 1
        if self._end is not None and (self._end == self._length or may_be_cut):
            start_ns, end_ns = self._start.read_ns(row, exact=True), self._end.read_ns(row, exact=True)
            if end_ns < start_ns:
                raise row.error(self._end.column, "which is before the start.")
        else:
            start_ns = self._start_beside_duration_ns(row)
            end_ns = start_ns + self._length.read_ns(row)
        if end_ns > 2 * MAX_NUMBER:
            raise row.error(self._length.column, "which ends after more than a century.")
        return start_ns, end_ns

    def _start_beside_duration_ns(self, row: Row) -> int:
        """The kernels' times do not depend on it, so a bad one costs only the GPU's idle time."""
        try:
            return self._start.read_ns(row, exact=True)
        except ProfileFileError as error:
            if self._calls.has_timeline:
                self._table.source.warn(f"The GPU's busy and idle time is unknown: {error}")
            self._calls.has_timeline = False
            return 0

    def _add_clean_lines(self, lines: list[str]) -> bool:
        keyed = [column for column in (self._names[0], *self._details) if column is not None]
        block = clean_columns(self._table, lines, keyed, [self._start.column, self._length.column])
        if block is None:
            return False
        texts, (starts_ns, lengths_ns) = block
        if not all(
            0 <= times_ns.min() <= times_ns.max() <= MAX_NUMBER for times_ns in (starts_ns, lengths_ns)
        ):
            return False
        ends_ns = lengths_ns if self._length == self._end else starts_ns + lengths_ns
        if (ends_ns < starts_ns).any() or not ends_ns.all():
            return False
        keys = list(zip(*texts, strict=True))
        rows = list(map(self._rows.get, keys))
        if None in rows:
            if not all(self._register_name(key) for key in dict.fromkeys(keys) if key not in self._rows):
                return False
            rows = list(map(self._rows.get, keys))
        self._calls.add_many(np.array(rows, np.int32), starts_ns, ends_ns)
        return True

    def _register_name(self, key: tuple[str, ...]) -> bool:
        """False if the name may be a piece of one, split at a comma that had no quotes around it."""
        cells = map(trimmed, key)
        name = next(cells)
        device, stream, domain = ("" if column is None else next(cells) for column in self._details)
        is_piece = open_brackets(name) > 0 and self._table.splitter.separator not in name
        if not name or is_piece or '"' in name or "\0" in name:
            return False
        self._rows[key] = self._calls.row_of(
            columns.kind_of_row(name, domain, self._kind), name, device, stream
        )
        return True
