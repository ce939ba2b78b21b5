"""Finds what an average would hide: a slow first execution, waiting for the GIL, and launches."""

from collections.abc import Hashable
from dataclasses import dataclass

from opprof.analysis.launches import is_mostly_launch
from opprof.model.op import Op
from opprof.model.record import Record

# Sizes within one class differ twofold, and a cold cache can triple a time.
SLOW_FIRST_RATIO = 5
GIL_SHARE = 0.05


@dataclass(frozen=True)
class SlowFirst:
    record: Record
    first_ns: float
    rest_ns: float  # The mean of the later executions.

    @property
    def excess_ns(self) -> float:
        return self.first_ns - self.rest_ns


def may_wait_for_gil(op: Op) -> bool:
    gil_ns = sum([record.counters.get("gil_ns", 0) for record in op.records])
    return bool(gil_ns > 0 and gil_ns >= GIL_SHARE * op.share_ns)


def is_launch_bound(op: Op) -> bool:
    return is_mostly_launch(op.records)


def steady_ns(record: Record) -> float | None:
    """What the program paid, less a slow first execution's excess. None if no conclusion may rest on it."""
    time_ns, calls, counters = record.program_ns, record.calls, record.counters
    if time_ns is None or not calls or record.relay or counters.get("failed_calls"):
        return None
    if counters.get("gil_ns", 0) > GIL_SHARE * record.share_ns:
        return None
    if calls < 2 or record.first_ns is None:
        return min(time_ns, SLOW_FIRST_RATIO * record.share_ns) if record.warm_calls else time_ns
    first_ns = max(0, record.first_ns - counters.get("compile_ns", 0))
    rest_ns = (time_ns - first_ns) / (calls - 1)
    # Sizes within a record differ up to twofold.
    return float(calls * rest_ns) if 0 < 2 * rest_ns < first_ns else time_ns


def slow_first(op: Op, profile_ns: float, warmed_up: bool) -> SlowFirst | None:
    """The op's worst first execution, if it is far above like ones after it and costs enough to matter."""
    if not _matters(max([record.first_ns or 0 for record in op.records]), op.total_ns, profile_ns):
        return None
    worst = None
    by_likeness: dict[Hashable, list[Record]] = {}
    for record in sorted(op.records, key=lambda record: record.first_at_ns or 0):
        by_likeness.setdefault(likeness(record), []).append(record)
    for alike in by_likeness.values():
        for record in alike:
            if not (first_ns := judged_first_ns(record)) or (op.is_group and record.relay):
                continue
            rest_ns = mean_rest_ns(record, first_ns, warmed_up)
            if rest_ns is None and record is alike[0]:
                rest_ns = _mean_call_ns(alike[1:])
            if rest_ns is None or first_ns < SLOW_FIRST_RATIO * rest_ns:
                continue
            found = SlowFirst(record, first_ns, rest_ns)
            if worst is None or found.excess_ns > worst.excess_ns:
                worst = found
    return worst if worst is not None and _matters(worst.excess_ns, op.total_ns, profile_ns) else None


def _matters(excess_ns: float, op_ns: float, profile_ns: float) -> bool:
    return excess_ns > 0.01 * profile_ns or excess_ns > max(1e6, 0.1 * op_ns)


def likeness(record: Record) -> Hashable:
    """Records that agree in this should take equally long."""
    return record.name, record.dtypes, record.layout, record.device, record.size_class, record.shape


def judged_first_ns(record: Record) -> float | None:
    """Without compilation, which is pointed out on its own. None if it may hold a wait for the GIL."""
    if record.first_ns is None or _contended(record):
        return None
    return max(0, record.first_ns - record.counters.get("compile_ns", 0))


def comparable_ns(record: Record) -> float | None:
    """The time of its calls, if an earlier record's first execution can be held against them."""
    return None if record.first_at_ns is None or _contended(record) else _first_executions_ns(record)


def _contended(record: Record) -> bool:
    return bool(record.counters.get("gil_calls") or record.counters.get("gil_ns"))


def mean_rest_ns(record: Record, first_ns: float, warmed_up: bool) -> float | None:
    """The mean of the record's executions after its first, or None if it had none."""
    if record.calls >= 2 and (calls_ns := _first_executions_ns(record)) is not None:
        rest_ns = (calls_ns - first_ns) / (record.calls - 1)
    elif record.warm_calls and record.runs and record.run_sum_ns is not None:
        if warmed_up or first_ns > record.run_sum_ns:
            # The first execution was a warm-up, so it is not among the timed runs.
            rest_ns = record.run_sum_ns / record.runs
        elif record.runs >= 2:
            rest_ns = (record.run_sum_ns - first_ns) / (record.runs - 1)
        else:
            return None
    else:
        return None
    # Sums that do not hold the first execution say nothing about the rest.
    return None if rest_ns < 0 else max(rest_ns, record.min_ns or 0)


def _first_executions_ns(record: Record) -> float | None:
    """The sum of each call's first execution: those meet the same cold caches as the very first."""
    if not record.warm_calls:
        return record.total_ns
    return None if record.relay else record.program_ns


def _mean_call_ns(records: list[Record]) -> float | None:
    calls: float = 0
    total_ns: float = 0
    for record in records:
        if (calls_ns := comparable_ns(record)) is not None:
            calls += record.calls
            total_ns += calls_ns
    return total_ns / calls if calls >= 2 else None
