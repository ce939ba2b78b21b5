"""Sums single calls' times into a record, in memory that does not grow with the calls."""

from collections import Counter
from operator import mul
from typing import Any

from opprof.model.frozen import FrozenDict
from opprof.model.imported import API, KIND, RANGE, ROW_KINDS
from opprof.model.record import HOST_DEVICE, Record

UNKNOWN_GPU = "gpu"
MAX_ROWS = 200_000
# How many times may wait before they are folded in.
FOLD_AFTER = 1 << 16

_LABELS = {kind: FrozenDict({KIND: kind}) for kind in ROW_KINDS}


class Durations:
    """Append to `waiting`, and `fold` now and then: sums over a list are far faster than one by one."""

    __slots__ = ("_buckets", "_calls", "_max_ns", "_min_ns", "_squares", "_total_ns", "waiting")

    def __init__(self) -> None:
        self.waiting: list[int] = []
        self._calls = self._total_ns = self._squares = self._min_ns = self._max_ns = 0
        self._buckets: dict[int, int] = {}

    def fold(self) -> None:
        times_ns, buckets = self.waiting, self._buckets
        if not times_ns:
            return
        self._min_ns = min(self._min_ns, min(times_ns)) if self._calls else min(times_ns)
        self._max_ns = max(self._max_ns, max(times_ns))
        self._calls += len(times_ns)
        self._total_ns += sum(times_ns)
        self._squares += sum(map(mul, times_ns, times_ns))
        for time_ns, count in Counter(times_ns).items():
            if (shift := time_ns.bit_length() - 4) > 0:
                time_ns = time_ns >> shift << shift
            buckets[time_ns] = buckets.get(time_ns, 0) + count
        times_ns.clear()

    def figures(self) -> dict[str, Any]:
        """As a record's fields."""
        self.fold()
        return {
            **figures_of(self._calls, self._total_ns),
            "min_ns": self._min_ns,
            "max_ns": self._max_ns,
            "run_sum_squares": self._squares,
            "histogram": tuple(sorted(self._buckets.items())),
        }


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
