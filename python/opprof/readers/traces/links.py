"""Joins each kernel or copy to the API call that launched it or, where the trace lacks that, to its op."""

from array import array
from bisect import bisect_left

import numpy as np

from opprof.readers.gpu.activity import NO_LAUNCH
from opprof.readers.gpu.durations import Int64s

NO_ID = -1


class Links:
    """A launcher is a number: first come the API calls, then the ops that stand in for missing calls."""

    def __init__(self) -> None:
        self._correlations, self._starts_ns, self._threads = array("q"), array("q"), array("i")
        self._device_ids = array("q")  # A correlation and an op's id for each kernel or copy.
        self._op_ids: memoryview = memoryview(b"")
        # The kernels that name their op themselves, and the numbers of those ops.
        self.named_indices, self.named_ops = array("q"), array("i")
        self.count = 0
        self.launchers: Int64s = np.zeros(0, np.int64)  # Of each kernel or copy; `count` if it has none.

    def add_call(self, correlation: int, start_ns: int, thread: int) -> int:
        self._correlations.append(correlation)
        self._starts_ns.append(start_ns)
        self._threads.append(thread)
        return len(self._threads) - 1

    def add_device_work(self, correlation: int | None, op_id: int | None) -> None:
        self._device_ids.extend((correlation or NO_ID, op_id or NO_ID))

    def name_last_op(self, number: int) -> None:
        self.named_indices.append(len(self._device_ids) // 2 - 1)
        self.named_ops.append(number)

    def resolve(self) -> None:
        """Call it once, after the last event."""
        correlations, op_ids = np.asarray(self._device_ids).reshape(-1, 2).T
        known = np.asarray(self._correlations)
        launchers = np.full(len(correlations), NO_ID)
        if len(known):
            order = known.argsort(kind="stable")
            nearest = order[np.searchsorted(known, correlations, sorter=order).clip(0, len(known) - 1)]
            launchers = np.where((known[nearest] == correlations) & (correlations != NO_ID), nearest, NO_ID)
        by_op = (launchers == NO_ID) & (op_ids != NO_ID)
        wanted, positions = np.unique(op_ids[by_op], return_inverse=True)
        launchers[by_op] = len(known) + positions
        self.count = len(known) + len(wanted)
        launchers[launchers == NO_ID] = self.count
        self.launchers, self._op_ids = launchers, wanted.data
        self._device_ids, self._correlations = array("q"), array("q")

    def launcher_of_op(self, op_id: int) -> int:
        """`NO_ID` unless some kernel is known only by this op."""
        at = bisect_left(self._op_ids, op_id)
        return len(self._threads) + at if at < len(self._op_ids) and self._op_ids[at] == op_id else NO_ID

    def launches_ns(self) -> Int64s:
        """When the API call of each kernel or copy began."""
        calls = self.launchers.clip(0, len(self._threads))
        starts_ns: Int64s = np.append(self._starts_ns, NO_LAUNCH)[calls]
        return starts_ns

    def threads(self, indices: Int64s) -> list[int]:
        """Of the API calls of these kernels or copies, each of which must have one."""
        threads: list[int] = np.asarray(self._threads)[self.launchers[indices]].tolist()
        return threads
