"""Sums single calls' times into a record, in memory that does not grow with the calls."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opprof.model.frozen import FrozenDict
from opprof.model.imported import API, KIND, RANGE, ROW_KINDS
from opprof.model.record import HOST_DEVICE, Record

UNKNOWN_GPU = "gpu"
MAX_ROWS = 200_000
_BATCH_SIZE = 1 << 17

Int64s = NDArray[np.int64]

_LABELS = {kind: FrozenDict({KIND: kind}) for kind in ROW_KINDS}


@dataclass(slots=True)
class _Sums:
    calls: int = 0
    total_ns: int = 0
    squares: float = 0.0
    min_ns: int = 2**63
    max_ns: int = 0
    buckets: dict[int, int] = field(default_factory=dict)


class Durations:
    """The times of many rows, each known by a number. They are buffered, and summed in batches."""

    def __init__(self) -> None:
        self._rows, self._times_ns = array("q"), array("q")
        self._sums: defaultdict[int, _Sums] = defaultdict(_Sums)

    def add(self, row: int, time_ns: int) -> None:
        self._times_ns.append(time_ns)
        self._rows.append(row)
        if len(self._rows) >= _BATCH_SIZE:
            self._sum_batch()

    def add_many(self, rows: Int64s, times_ns: Int64s) -> None:
        for at in range(0, len(rows), _BATCH_SIZE):
            self._rows.frombytes(rows[at : at + _BATCH_SIZE].tobytes())
            self._times_ns.frombytes(times_ns[at : at + _BATCH_SIZE].tobytes())
            self._sum_batch()

    def figures(self, row: int) -> dict[str, Any]:
        """As a record's fields."""
        self._sum_batch()
        sums = self._sums[row]
        return {
            **figures_of(sums.calls, sums.total_ns),
            "min_ns": sums.min_ns,
            "max_ns": sums.max_ns,
            "run_sum_squares": sums.squares,
            "histogram": tuple(sorted(sums.buckets.items())),
        }

    def _sum_batch(self) -> None:
        if not self._rows:
            return
        rows, times_ns = np.array(self._rows), np.array(self._times_ns)
        del self._rows[:], self._times_ns[:]
        shifts = (np.frexp(times_ns)[1] - 4).clip(0)
        # A row's number, then 6 bits of shift and the 4 leading bits of the time: the histogram's bucket.
        codes = rows << 10 | shifts << 4 | times_ns >> shifts
        order = codes.argsort()
        codes, rows, times_ns = codes[order], rows[order], times_ns[order]

        firsts, counts = _runs(codes)
        for code, count in zip(codes[firsts].tolist(), counts.tolist(), strict=True):
            buckets, lower_ns = self._sums[code >> 10].buckets, (code & 15) << (code >> 4 & 63)
            buckets[lower_ns] = buckets.get(lower_ns, 0) + count

        firsts, counts = _runs(rows)
        # In two halves, so that no sum overflows.
        summed = [np.add.reduceat(x, firsts) for x in (times_ns >> 32, times_ns & 0xFFFFFFFF, times_ns**2.0)]
        bounds = [bound.reduceat(times_ns, firsts) for bound in (np.minimum, np.maximum)]
        columns = (column.tolist() for column in (rows[firsts], counts, *summed, *bounds))
        for row, calls, high_ns, low_ns, squares, min_ns, max_ns in zip(*columns, strict=True):
            sums = self._sums[row]
            sums.calls += calls
            sums.total_ns += (high_ns << 32) + low_ns
            sums.squares += squares
            sums.min_ns, sums.max_ns = min(sums.min_ns, min_ns), max(sums.max_ns, max_ns)


def _runs(values: Int64s) -> tuple[Any, Any]:
    """Where each run of equal values starts, and its length."""
    firsts = np.flatnonzero(np.diff(values, prepend=-1))
    return firsts, np.diff(firsts, append=len(values))


def figures_of(calls: float, total_ns: float) -> dict[str, Any]:
    """Other tools time each call once, as the program ran it."""
    return {
        **dict.fromkeys(("calls", "runs"), calls),
        **dict.fromkeys(("total_ns", "self_ns", "program_ns", "run_sum_ns"), total_ns),
    }


def row_record(kind: str, name: str, device: str, figures: dict[str, Any]) -> Record:
    is_on_host = kind in (API, RANGE)
    return Record(
        name=name,
        # The rules would take hipMemcpy for a copy, and ncclAllReduce for its kernel.
        category=kind if is_on_host else None,
        device=HOST_DEVICE if is_on_host else device,
        labels=_LABELS[kind],
        **figures,
    )
