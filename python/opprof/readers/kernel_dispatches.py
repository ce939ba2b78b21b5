"""Tables with a row for each call: rocprof's results.csv and kernel traces, and nsys's cuda_gpu_trace."""

import re
from operator import add, sub

from opprof.errors import ProfileFileError
from opprof.model.imported import KERNEL
from opprof.readers import kernel_columns as columns
from opprof.readers.cells import trimmed
from opprof.readers.kernel_columns import TimeColumn, time_column
from opprof.readers.launches import Launches, Slot
from opprof.readers.numbers import MAX_NUMBER
from opprof.readers.row import Row
from opprof.readers.table import TOTALS, Table


class Dispatches:
    """Reads one table. Blocks of lines as the tool wrote them take a faster way than other rows."""

    def __init__(self, table: Table, start: TimeColumn, length: TimeColumn, launches: Launches) -> None:
        """`length` is the column of durations, or else that of the ends."""
        self._table = table
        self._launches = launches
        self._start, self._length = start, length
        self._end = time_column(table, columns.END)
        self._names = columns.name_columns(table)
        self._device, self._domain = table.find(*columns.DEVICE), table.find(*columns.DOMAIN)
        self._kind = columns.kind_by_columns(table) or KERNEL
        self._slots: dict[tuple[str, ...], Slot] = {}
        self._clean_row = self._clean_row_pattern()

    def read(self) -> None:
        # With counters, rocprofv3 repeats a dispatch for each counter.
        repeats = self._table.find("countername") is not None
        is_plain = self._table.splitter.has_quotes and self._start.unit_ns == self._length.unit_ns == 1
        previous = None
        for row in self._table.rows(self._add_clean_lines if is_plain and not repeats else None):
            name = columns.name_in(row, self._names)
            device, domain = ("" if c is None else row.text(c) for c in (self._device, self._domain))
            call = (columns.kind_of_row(name, domain, self._kind), name, device, *self._times_ns(row))
            if not (repeats and call == previous):
                self._launches.add(*call)
            previous = call

    def _times_ns(self, row: Row) -> tuple[int, int]:
        """The start and the duration."""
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
        return start_ns, end_ns - start_ns

    def _start_beside_duration_ns(self, row: Row) -> int:
        """The kernels' times do not depend on it, so a bad one costs only the GPU's idle time."""
        try:
            return self._start.read_ns(row, exact=True)
        except ProfileFileError as error:
            if self._launches.has_timestamps:
                self._table.source.warn(f"The GPU's busy and idle time is unknown: {error}")
            self._launches.has_timestamps = False
            return 0

    def _clean_row_pattern(self) -> re.Pattern[str]:
        """Matching this is several times faster than splitting every cell off a line."""
        separator = re.escape(self._table.splitter.separator)
        cells = [f"[^{separator}]*"] * len(self._table.keys)
        groups = {"name": self._names[0], "device": self._device, "domain": self._domain}
        for group, column in groups.items():
            if column is not None:
                cells[column] = f'(?P<{group}>"[^"]*"|[^"{separator}]*)'
        cells[self._start.column] = '"?(?P<start>[0-9]{1,19})"?'
        cells[self._length.column] = '"?(?P<length>[0-9]{1,19})"?'
        absent = "".join(f"(?P<{group}>)" for group, column in groups.items() if column is None)
        return re.compile(f'(?!"?{TOTALS}["{separator}])' + separator.join(cells) + absent)

    def _add_clean_lines(self, lines: list[str]) -> bool:
        matches = [
            m.group("start", "length", "name", "device", "domain")
            for m in map(self._clean_row.fullmatch, lines)
            if m
        ]
        if len(matches) < len(lines):
            return False
        start_cells, length_cells, *key_cells = zip(*matches, strict=True)
        starts_ns, lengths_ns = list(map(int, start_cells)), list(map(int, length_cells))
        if self._length == self._end:
            ends_ns, durations_ns = lengths_ns, list(map(sub, lengths_ns, starts_ns))
        else:
            ends_ns, durations_ns = list(map(add, starts_ns, lengths_ns)), lengths_ns
        slots = [self._slots.get(key) or self._new_slot(key) for key in zip(*key_cells, strict=True)]
        if None in slots or min(durations_ns) < 0 or min(ends_ns) == 0 or max(ends_ns) > MAX_NUMBER:
            return False
        for slot, start_ns, end_ns, duration_ns in zip(
            filter(None, slots), starts_ns, ends_ns, durations_ns, strict=True
        ):
            slot.add_duration(duration_ns)
            slot.add_start(start_ns)
            slot.add_end(end_ns)
        self._launches.count_added(len(lines))
        return True

    def _new_slot(self, cells: tuple[str, ...]) -> Slot | None:
        name, device, domain = (trimmed(cell.strip('"')) for cell in cells)
        if not name:
            return None
        self._slots[cells] = self._launches.slot(columns.kind_of_row(name, domain, self._kind), name, device)
        return self._slots[cells]
