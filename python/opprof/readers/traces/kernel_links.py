"""Finds the kernels that belong to a launch call or, where the trace lacks that, to a CPU op."""

from array import array
from bisect import bisect_left, bisect_right
from typing import Any

import numpy as np

from opprof.readers.traces.events import Args

_NO_ID = -1


class GpuTimes:
    """Kernels' times and devices by an id, in arrays: a dict of a million would be too large."""

    def __init__(self, ids: Any, durations_ns: Any, devices: Any) -> None:
        order = ids.argsort()
        self._ids, self._durations_ns, self._devices = (
            memoryview(column[order]) for column in (ids, durations_ns, devices)
        )

    def __bool__(self) -> bool:
        return len(self._ids) > 0

    def find(self, link: int) -> tuple[int, int] | None:
        """The summed time, and the device's number."""
        first = bisect_left(self._ids, link)
        if first == len(self._ids) or self._ids[first] != link:
            return None
        return sum(self._durations_ns[first : bisect_right(self._ids, link, first)]), self._devices[first]


class KernelLinks:
    def __init__(self) -> None:
        self.device_numbers: dict[object, int] = {}
        self._kernels = array("q")  # Four values for each.
        self._launched = array("q")

    def add_kernel(self, args: Args, device: object, duration_ns: int) -> None:
        number = self.device_numbers.setdefault(device, len(self.device_numbers))
        self._kernels.extend((args.correlation or _NO_ID, args.external_id or _NO_ID, duration_ns, number))

    def add_launch(self, correlation: int) -> None:
        self._launched.append(correlation)

    def finish(self) -> tuple[GpuTimes, GpuTimes]:
        """By a launch's correlation; and by an op's external id, where the trace lacks the launch."""
        correlations, external_ids, durations_ns, devices = (
            np.asarray(self._kernels, np.int64).reshape(-1, 4).T
        )
        has_launch = np.isin(correlations, np.asarray(self._launched, np.int64))
        by_op = ~has_launch & (external_ids != _NO_ID)
        return (
            GpuTimes(correlations[has_launch], durations_ns[has_launch], devices[has_launch]),
            GpuTimes(external_ids[by_op], durations_ns[by_op], devices[by_op]),
        )
