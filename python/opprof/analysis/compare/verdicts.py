"""Gives each row of a comparison its verdict, which is about the row's total time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from opprof.analysis.compare.significance import LogRatio, log_ratio, moderated, paired_log_ratio
from opprof.analysis.table.caveats import GIL_SHARE
from opprof.model.changes import Change, Side, Verdict

# The chance that equal programs are called slower: in wall time, in the ops' total, and in any row.
WALL_RISK = 0.008
TOTAL_RISK = 0.004
ROWS_RISK = 0.035
# And in any of llama.cpp's speeds.
SPEEDS_RISK = 0.008
# Runs in turns are judged up to ten times as they come in. That gives chance about this many tries.
TRIES_IN_TURNS = 6
# A smaller change is "same", however sure.
SMALLEST_CHANGE = 0.05
# "Same" rules out a change of this size, with this risk in each direction.
SAME_WITHIN = 0.10
SAME_RISK = 0.05
# Added to sampled times, which are 0 in a run that no sample fell in.
_SAMPLE_NS = 5e6


@dataclass(frozen=True)
class Verdicts:
    """With `in_turns`, each old run is paired with the new run that was made next to it."""

    in_turns: bool

    def of_whole(self, row: Change, risk: float) -> Change:
        ratio = self._ratio(row, _total_times)
        return self._judged(row, ratio, ratio, risk)

    def of_rows(self, rows: Sequence[Change]) -> list[Change]:
        totals, calls = (
            [self._ratio(row, times_of) for row in rows] for times_of in (_total_times, _call_times)
        )
        if not self.in_turns:
            totals, calls = moderated(totals), moderated(calls)
        risk = ROWS_RISK / max(1, len(rows) - totals.count(None))
        return [self._judged(*row, risk) for row in zip(rows, totals, calls, strict=True)]

    def _ratio(self, row: Change, times_of: Callable[[Side], Sequence[float]]) -> LogRatio | None:
        if row.verdict in ("added", "removed"):
            return None
        return (paired_log_ratio if self.in_turns else log_ratio)(times_of(row.old), times_of(row.new))

    def _judged(self, row: Change, total: LogRatio | None, call: LogRatio | None, risk: float) -> Change:
        if total is None or may_wait_for_gil(row):
            return row
        tries = TRIES_IN_TURNS if self.in_turns else 1
        low, high = _bounds(total, risk / tries)
        verdict: Verdict = "too noisy"
        if (low > 0 or high < 0) and abs(math.expm1(total.value)) >= SMALLEST_CHANGE:
            verdict = "slower" if low > 0 else "faster"
        elif abs(total.value) + total.margin(SAME_RISK / tries) <= math.log1p(SAME_WITHIN):
            verdict = "same"
        time_low, time_high = (None, None) if call is None else _bounds(call, risk / tries)
        return replace(
            row,
            verdict=verdict,
            total_change=math.expm1(total.value)
            if self.in_turns and not row.old.is_sampled
            else row.total_change,
            total_low=low,
            total_high=high,
            time_low=time_low,
            time_high=time_high,
        )


def _total_times(side: Side) -> Sequence[float]:
    return (
        [time_ns + _SAMPLE_NS for time_ns in side.total_ns_by_run]
        if side.is_sampled
        else side.total_ns_by_run
    )


def _call_times(side: Side) -> Sequence[float]:
    return side.call_ns_by_run


def _bounds(ratio: LogRatio, risk: float) -> tuple[float, float]:
    margin = ratio.margin(risk)
    return math.expm1(ratio.value - margin), math.expm1(min(ratio.value + margin, 700))


def may_wait_for_gil(row: Change) -> bool:
    return any(side.gil_ns > 0 and side.gil_ns >= GIL_SHARE * side.total_ns for side in (row.old, row.new))
