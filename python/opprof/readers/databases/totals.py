"""Sums a table of kernels in flat memory, and faster than GROUP BY, which sorts all of its rows first.

SQLite hands over a block of rows as one text for each column, and NumPy parses and sums them.
"""

from collections.abc import Iterator

import numpy as np

from opprof.model.imported import KERNEL
from opprof.model.record import Record
from opprof.readers.databases.database import Database, quoted
from opprof.readers.databases.schema import KernelTable, name_of
from opprof.readers.gpu.durations import MAX_ROWS, Durations, Int64s, row_record
from opprof.readers.gpu.timed_calls import gpu_name
from opprof.readers.traces.trace import BAD_TIMES

_BLOCK_ROWS = 1 << 16
_DEVICE_BITS = 16
_NO_DEVICE = (1 << _DEVICE_BITS) - 1


def kernel_totals(database: Database, kernels: KernelTable) -> list[Record]:
    rows: dict[int, int] = {}
    durations = Durations()
    for codes, times_ns in _blocks(database, kernels):
        if (times_ns < 0).any():
            database.source.warn(BAD_TIMES)
            codes, times_ns = codes[times_ns >= 0], times_ns[times_ns >= 0]
        distinct, positions = np.unique(codes, return_inverse=True)
        numbers = np.array([rows.setdefault(code, len(rows)) for code in distinct.tolist()], np.int64)
        if len(rows) > MAX_ROWS:
            raise database.source.error(f"it has more than {MAX_ROWS:,} different kernels, the limit.")
        durations.add_many(numbers[positions], times_ns)

    # Only the names that kernels use are read: the same table holds the program's command line.
    ids = ", ".join(str(code >> _DEVICE_BITS) for code in rows)
    names = dict(database.rows(f"{kernels.names} WHERE id IN ({ids})"))
    devices = dict(database.rows(kernels.devices)) if kernels.devices else {}
    records = []
    for code, row in rows.items():
        device = devices.get(code & _NO_DEVICE, code & _NO_DEVICE)
        gpu = gpu_name(None if device == _NO_DEVICE else device)
        records.append(
            row_record(KERNEL, name_of(names.get(code >> _DEVICE_BITS)), gpu, durations.figures(row))
        )
    return records


def _blocks(database: Database, kernels: KernelTable) -> Iterator[tuple[Int64s, Int64s]]:
    """For each kernel, its name's and its device's id in one number; and its time, or -1."""
    table = quoted(kernels.table)
    code = (
        f"ifnull({kernels.name_id}, -1) << {_DEVICE_BITS} | (ifnull({kernels.device_id}, -1) & {_NO_DEVICE})"
    )
    time = 'ifnull(CAST("end" - start AS INTEGER), -1)'
    ((first,),) = database.rows(f"SELECT min(rowid) FROM {table}")
    while type(first) is int:
        last = first + _BLOCK_ROWS - 1
        query = f"SELECT group_concat({code}), group_concat({time}) FROM {table}"
        ((codes, times),) = database.rows(f"{query} WHERE rowid BETWEEN {first} AND {last}")
        yield np.fromstring(codes, np.int64, sep=","), np.fromstring(times, np.int64, sep=",")
        ((first,),) = database.rows(f"SELECT min(rowid) FROM {table} WHERE rowid > {last}")
