"""Gathers a trace's kernels, copies and API calls, one call at a time, whichever tool wrote them."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from opprof.model.frozen import FrozenDict
from opprof.model.imported import COPY, KERNEL
from opprof.model.record import Record
from opprof.readers.durations import FOLD_AFTER, MAX_ROWS, UNKNOWN_GPU, Durations, row_record
from opprof.readers.gpu_activity import GpuActivity
from opprof.readers.request import Request
from opprof.readers.source import Source

# 3, Agent 3, GPU 3, or NVIDIA H100 (3).
_DEVICE_NUMBER = re.compile(r"(?:agent |gpu |.*\()?(\d+)(?:[.,]0+)?\)?", re.IGNORECASE)


class Slot(NamedTuple):
    """Takes the calls of one name on one device."""

    add_duration: Callable[[int], None]
    add_start: Callable[[int], None]
    add_end: Callable[[int], None]


class Launches:
    def __init__(self, source: Source, request: Request) -> None:
        self.has_timestamps = True
        self._source = source
        self._request = request
        self._durations: dict[tuple[str, str, str], Durations] = {}
        self._slots: dict[tuple[str, str, object], Slot] = {}
        self._activity: defaultdict[str, GpuActivity] = defaultdict(GpuActivity)
        self._waiting = 0

    def add(self, kind: str, name: str, device: object, start_ns: int, duration_ns: int) -> None:
        add_duration, add_start, add_end = self._slots.get((kind, name, device)) or self.slot(
            kind, name, device
        )
        add_duration(duration_ns)
        # rocprof writes two zeros for a kernel that it could not time.
        if start_ns or duration_ns:
            add_start(start_ns)
            add_end(start_ns + duration_ns)
        self.count_added(1)

    def slot(self, kind: str, name: str, device: object) -> Slot:
        """For adding many calls faster. Call `count_added` afterwards."""
        if slot := self._slots.get((kind, name, device)):
            return slot
        if len(self._slots) >= MAX_ROWS:
            raise self._source.error(f"it has more than {MAX_ROWS:,} different kernels, the limit.")
        gpu = gpu_name(device)
        durations = self._durations.setdefault((kind, name, gpu), Durations())
        category = self._request.category_of(name) if kind == KERNEL else None
        if kind not in (KERNEL, COPY) or category == "barrier":
            slot = Slot(durations.waiting.append, _ignore, _ignore)
        else:
            activity = self._activity[gpu]
            intervals = activity.communication if category == "collective" else activity.work
            slot = Slot(durations.waiting.append, intervals.starts_ns.append, intervals.ends_ns.append)
        self._slots[kind, name, device] = slot
        return slot

    def count_added(self, calls: int) -> None:
        self._waiting += calls
        if self._waiting >= FOLD_AFTER:
            self._waiting = 0
            for durations in self._durations.values():
                durations.fold()

    def records(self) -> dict[str, list[Record]]:
        """By kind."""
        records: dict[str, list[Record]] = {}
        for (kind, name, device), durations in self._durations.items():
            if (figures := durations.figures())["calls"]:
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


def _ignore(time_ns: int) -> None:
    pass
