"""Gathers a trace's kernels, copies and API calls, one call at a time, whichever tool wrote them."""

import re
from array import array
from collections import defaultdict

import numpy as np

from opprof.model.frozen import FrozenDict
from opprof.model.imported import COPY, KERNEL
from opprof.model.record import Record
from opprof.readers.gpu.activity import GpuActivity, Intervals
from opprof.readers.gpu.durations import MAX_ROWS, UNKNOWN_GPU, Durations, Int64s, row_record
from opprof.readers.io.source import Source
from opprof.readers.request import Request

MAX_GPUS = 1024
# 3, Agent 3, GPU 3, or NVIDIA H100 (3).
_DEVICE_NUMBER = re.compile(r"(?:agent |gpu |.*\()?(\d+)(?:[.,]0+)?\)?", re.IGNORECASE)


class Launches:
    def __init__(self, source: Source, request: Request) -> None:
        self.has_timestamps = True
        self._source = source
        self._request = request
        self._durations = Durations()
        self._rows: dict[tuple[str, str, str], int] = {}
        self._rows_as_spelled: dict[tuple[str, str, object], int] = {}
        self._activity: defaultdict[str, GpuActivity] = defaultdict(GpuActivity)
        # A lane is one GPU's work, or its communication. Each row's calls go to one lane, or to none.
        self._lanes: dict[Intervals | None, int] = {}
        self._lane_of_row: list[Intervals | None] = []
        self._lane_numbers = array("q")

    def add(self, kind: str, name: str, device: object, start_ns: int, duration_ns: int) -> None:
        row = self._rows_as_spelled.get((kind, name, device))
        if row is None:
            row = self.row_of(kind, name, device)
        self._durations.add(row, duration_ns)
        # rocprof writes two zeros for a kernel that it could not time.
        if (lane := self._lane_of_row[row]) and (start_ns or duration_ns):
            lane.starts_ns.append(start_ns)
            lane.ends_ns.append(start_ns + duration_ns)

    def add_many(self, rows: Int64s, starts_ns: Int64s, ends_ns: Int64s) -> None:
        self._durations.add_many(rows, ends_ns - starts_ns)
        numbers = np.frombuffer(self._lane_numbers, np.int64)[rows]
        for lane, number in self._lanes.items():
            if lane:
                chosen = numbers == number
                lane.starts_ns.frombytes(starts_ns[chosen].tobytes())
                lane.ends_ns.frombytes(ends_ns[chosen].tobytes())

    def row_of(self, kind: str, name: str, device: object) -> int:
        """The number of one name on one device, for `add_many`."""
        if len(self._rows_as_spelled) >= MAX_ROWS:
            raise self._source.error(f"it has more than {MAX_ROWS:,} different kernels, the limit.")
        gpu = gpu_name(device)
        row = self._rows_as_spelled[kind, name, device] = self._rows.setdefault(
            (kind, name, gpu), len(self._rows)
        )
        if row == len(self._lane_of_row):
            lane = self._lane(kind, name, gpu)
            self._lane_of_row.append(lane)
            self._lane_numbers.append(self._lanes.setdefault(lane, len(self._lanes)))
        return row

    def _lane(self, kind: str, name: str, gpu: str) -> Intervals | None:
        category = self._request.category_of(name) if kind == KERNEL else None
        if kind not in (KERNEL, COPY) or category == "barrier":
            return None
        if gpu not in self._activity and len(self._activity) >= MAX_GPUS:
            raise self._source.error(f"it names more than {MAX_GPUS:,} GPUs, the limit.")
        return self._activity[gpu].communication if category == "collective" else self._activity[gpu].work

    def records(self) -> dict[str, list[Record]]:
        """By kind."""
        records: dict[str, list[Record]] = {}
        for (kind, name, device), row in self._rows.items():
            if (figures := self._durations.figures(row))["calls"]:
                records.setdefault(kind, []).append(row_record(kind, name, device, figures))
        return records

    def gpu_time(self) -> list[FrozenDict]:
        """Call it once, at the end."""
        devices = sorted(self._activity, key=lambda name: (len(name), name)) if self.has_timestamps else []
        entries = [self._activity[device].finish(device) for device in devices]
        # Copies that name no GPU cannot be held against any GPU's kernels.
        return [e for e in entries if e["span_ns"] and (len(entries) == 1 or e["device"] != UNKNOWN_GPU)]


def gpu_name(device: object) -> str:
    if device is None or device == "":
        return UNKNOWN_GPU
    number = _DEVICE_NUMBER.fullmatch(str(device)[:200])
    return f"gpu:{number[1] if number else device}"
