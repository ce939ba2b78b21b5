"""A trace's kernels, copies or API calls, each with its start and end, whichever tool wrote them."""

import re
from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from opprof.model.record import Record
from opprof.readers.gpu.durations import MAX_ROWS, UNKNOWN_GPU, Durations, Int64s, row_record
from opprof.readers.io.source import Source

# 3, Agent 3, GPU 3, or NVIDIA H100 (3).
_DEVICE_NUMBER = re.compile(r"(?:agent |gpu |.*\()?(\d+)(?:[.,]0+)?\)?", re.IGNORECASE)


class CallKey(NamedTuple):
    kind: str
    name: str
    device: str
    stream: object  # With several processes on a GPU, a pair of the stream and the process.


class TimedCalls:
    """The calls stay in columns, of 20 bytes for each. A call's row is the index of its key in `keys`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.keys: list[CallKey] = []
        self.has_timeline = True  # False if the starts are unknown, or are not those of a real run.
        self._row_of: dict[tuple[str, str, object, object], int] = {}
        self._rows, self._starts_ns, self._ends_ns = array("i"), array("q"), array("q")

    def add(self, kind: str, name: str, device: object, stream: object, start_ns: int, end_ns: int) -> None:
        row = self._row_of.get((kind, name, device, stream))
        self._rows.append(self.row_of(kind, name, device, stream) if row is None else row)
        self._starts_ns.append(start_ns)
        self._ends_ns.append(end_ns)

    def add_many(self, rows: NDArray[np.int32], starts_ns: Int64s, ends_ns: Int64s) -> None:
        self._rows.frombytes(rows.tobytes())
        self._starts_ns.frombytes(starts_ns.tobytes())
        self._ends_ns.frombytes(ends_ns.tobytes())

    def row_of(self, kind: str, name: str, device: object, stream: object) -> int:
        row = self._row_of.setdefault((kind, name, device, stream), len(self.keys))
        if row == len(self.keys):
            if row >= MAX_ROWS:
                raise self.source.error(f"it has more than {MAX_ROWS:,} different kernels, the limit.")
            self.keys.append(CallKey(kind, name, gpu_name(device), stream))
        return row

    @property
    def rows(self) -> NDArray[np.int32]:
        return np.asarray(self._rows)

    @property
    def starts_ns(self) -> Int64s:
        return np.asarray(self._starts_ns)

    @property
    def ends_ns(self) -> Int64s:
        return np.asarray(self._ends_ns)

    def records(self) -> dict[str, list[Record]]:
        """By kind, one for each name and device."""
        numbers: dict[tuple[str, str, str], int] = {}
        number_of_row = np.array([numbers.setdefault(key[:3], len(numbers)) for key in self.keys], np.int64)
        durations = Durations()
        durations.add_many(number_of_row[self.rows], self.ends_ns - self.starts_ns)
        records: dict[str, list[Record]] = {}
        for (kind, name, device), number in numbers.items():
            if (figures := durations.figures(number))["calls"]:
                records.setdefault(kind, []).append(row_record(kind, name, device, figures))
        return records


def gpu_name(device: object) -> str:
    if device is None or device == "":
        return UNKNOWN_GPU
    number = _DEVICE_NUMBER.fullmatch(str(device)[:200])
    return f"gpu:{int(number[1]) if number else device}"
