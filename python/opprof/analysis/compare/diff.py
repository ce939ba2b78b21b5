"""Compares two sets of runs, and gives each row a verdict."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from opprof.analysis.categories.assignment import categorised
from opprof.analysis.compare.merge_notes import LEFT_OUT, MERGED, differing_flags, differing_kinds, listed
from opprof.analysis.compare.moved_lines import new_sources
from opprof.analysis.compare.significance import LogRatio, log_ratio, moderated
from opprof.analysis.ranks.runs import by_run
from opprof.analysis.table.caveats import GIL_SHARE
from opprof.analysis.table.grouping import group_namer, grouped
from opprof.model.changes import Change, Changes, Gate, Regression, Side, Verdict, change_of
from opprof.model.contents import Contents
from opprof.model.processes import processes_of
from opprof.model.record import Record

TOTAL = "total"

# The chance that equal programs are called slower in their total, and in any of their rows.
TOTAL_RISK = 0.005
ROWS_RISK = 0.035
RISK_BY_TIME = 0.25
# For the ranges of rows that are too steady to be called slower. Only a gate under 5 % runs this risk.
STEADY_ROWS_RISK = 0.01
# A smaller change is "same", however sure.
SMALLEST_CHANGE = 0.05
# "Same" rules out a change of this size, with this risk in each direction.
SAME_WITHIN = 0.10
SAME_RISK = 0.05
# The time of a row with a smaller share fails no gate.
LEAST_GATED_SHARE = 0.01


def compared(old: Contents, new: Contents, by: str = "op") -> Changes:
    """Each side is a merged profile, so that its records say which run they are of."""
    old, new = categorised(old), categorised(new)
    by = str(grouped(old, by).group_by)
    grouped(new, by)
    name_of_old = group_namer(old, by)
    moved = new_sources(old.records, new.records) if by == "line" else {}
    old_rows = _rows(old, name_of_old)
    new_rows = _rows(new, group_namer(new, by))
    old_runs, new_runs = (list(by_run(processes_of(contents))) for contents in (old, new))

    unjudged = []
    for old_name, records in old_rows.items():
        name = moved.get(old_name, old_name)
        # Another line may stand where a removed one did.
        is_gone = (
            by == "line" and old_name not in moved and bool(records[0].stack and records[0].stack[0].line)
        )
        sides = _side(records, old_runs), _side([] if is_gone else new_rows.pop(name, []), new_runs)
        unjudged.append(_unjudged(name, *sides, old_name))
    unjudged += [
        _unjudged(name, _side([], old_runs), _side(rs, new_runs), name) for name, rs in new_rows.items()
    ]

    before, after = _side(old.records, old_runs, is_total=True), _side(new.records, new_runs, is_total=True)
    total = Change(TOTAL, before, after, "too noisy", change_of(before.total_ns, after.total_ns))
    rows = sorted(
        _judged_rows([row for row in unjudged if row.old.calls or row.new.calls]),
        key=lambda row: -abs(row.new.total_ns - row.old.total_ns),
    )
    total = _judged(total, log_ratio(before.total_ns_by_run, after.total_ns_by_run), TOTAL_RISK)
    changes = Changes(by, total, tuple(rows), len(old_runs), len(new_runs), ())
    return replace(changes, notes=_notes(old, new, changes))


def regressions(changes: Changes, limit: float, gates: Collection[Gate]) -> tuple[Regression, ...]:
    """What has grown by more than `limit`. Rows that one side lacks count in the total only."""
    found = []
    for row in (changes.total, *(row for row in changes.rows if row.verdict not in ("added", "removed"))):
        is_sure = {
            "time": (row.time_low or 0) > 0
            and row.new.total_ns >= LEAST_GATED_SHARE * changes.total.new.total_ns,
            "calls": min(row.new.calls_by_run) > max(row.old.calls_by_run),
            "bytes": min(row.new.bytes_by_run or (0,)) > max(row.old.bytes_by_run or (0,)),
        }
        grown = {"time": row.time_change, "calls": row.calls_change, "bytes": row.bytes_change}
        for gate in gates:
            # 110 / 100 - 1 is a hair over 0.1.
            if is_sure[gate] and (change := grown[gate]) is not None and change > limit + 1e-12:
                found.append(Regression(row, gate, change))
    return tuple(found)


def _rows(contents: Contents, name_of: Callable[[Record], str]) -> dict[str, list[Record]]:
    rows: dict[str, list[Record]] = {}
    for record in contents.records:
        rows.setdefault(name_of(record), []).append(record)
    return rows


def _side(records: Sequence[Record], runs: Sequence[int | None], is_total: bool = False) -> Side:
    """A row's bytes are those of its calls that have any, as in the report."""
    index_of = {run: index for index, run in enumerate(runs)}
    calls, times_ns, traffic = ([0.0] * len(runs) for _ in range(3))
    has_bytes = not records and not is_total
    gil_ns = 0.0
    for record in records:
        index = index_of.get(record.labels.get("run"), 0)
        calls[index] += record.calls
        times_ns[index] += record.share_ns
        gil_ns += record.counters.get("gil_ns", 0)
        if record.bytes_in is not None or record.bytes_out is not None:
            has_bytes = True
            traffic[index] += (record.bytes_in or 0) + (record.bytes_out or 0)
    return Side(tuple(calls), tuple(times_ns), tuple(traffic) if has_bytes else None, gil_ns / len(runs))


def _unjudged(name: str, old: Side, new: Side, old_name: str) -> Change:
    verdict: Verdict = "too noisy" if old.calls and new.calls else "added" if new.calls else "removed"
    has_moved = old_name.rpartition("/")[2] != name.rpartition("/")[2]
    return Change(
        name, old, new, verdict, change_of(old.call_ns, new.call_ns), old_name=old_name if has_moved else None
    )


def _judged_rows(rows: list[Change]) -> list[Change]:
    """A row too steady to change by enough for a verdict takes none of the others' risk.

    If nothing has changed, the spread of all runs together says nothing of a row's t statistic, so
    choosing by it keeps the risk (Bourgon, Gentleman and Huber, 2010).
    """
    ratios = moderated([log_ratio(row.old.call_ns_by_run, row.new.call_ns_by_run) for row in rows])
    reaches = {at: ratio.reach for at, ratio in enumerate(ratios) if ratio is not None}
    steady = {at for at, reach in reaches.items() if reach < math.log1p(SMALLEST_CHANGE)}
    risks = _shared(ROWS_RISK, rows, reaches.keys() - steady) | _shared(STEADY_ROWS_RISK, rows, steady)
    return [_judged(row, ratios[at], risks[at]) if at in risks else row for at, row in enumerate(rows)]


def _shared(risk: float, rows: Sequence[Change], places: Collection[int]) -> dict[int, float]:
    """Some is shared out by time, so that the costly rows are judged best, and the rest evenly."""
    times_ns = {at: rows[at].old.total_ns + rows[at].new.total_ns for at in places}
    whole_ns = sum(times_ns.values())
    # Rounded, so that rows share their quantiles.
    return {
        at: float(f"{risk * ((1 - RISK_BY_TIME) / len(places) + RISK_BY_TIME * time_ns / whole_ns):.1e}")
        for at, time_ns in times_ns.items()
    }


def _judged(row: Change, ratio: LogRatio | None, risk: float) -> Change:
    if ratio is None or _may_wait_for_gil(row):
        return row
    margin = ratio.margin(risk)
    verdict: Verdict = "too noisy"
    if abs(ratio.value) > margin and abs(math.expm1(ratio.value)) >= SMALLEST_CHANGE:
        verdict = "slower" if ratio.value > 0 else "faster"
    elif abs(ratio.value) + ratio.margin(SAME_RISK) <= math.log1p(SAME_WITHIN):
        verdict = "same"
    low, high = (math.expm1(min(ratio.value + sign * margin, 700)) for sign in (-1, 1))
    return replace(row, verdict=verdict, time_low=low, time_high=high)


def _may_wait_for_gil(row: Change) -> bool:
    return any(side.gil_ns > 0 and side.gil_ns >= GIL_SHARE * side.total_ns for side in (row.old, row.new))


def _notes(old: Contents, new: Contents, changes: Changes) -> tuple[str, ...]:
    notes = []
    if changes.old_runs == changes.new_runs == 1:
        notes.append(
            "Each side is only one run, so the noise is unknown and no time gets a verdict. "
            "Calls and bytes are exact. Record several runs with: opprof run --repeat 5"
        )
    elif 1 in (changes.old_runs, changes.new_runs):
        lone = "old" if changes.old_runs == 1 else "new"
        notes.append(f"The {lone} side is only one run. It is taken to be as noisy as the other side.")
    old_hosts, new_hosts = ({process.host for process in processes_of(side)} - {None} for side in (old, new))
    if old_hosts and new_hosts and old_hosts != new_hosts:
        notes.append("The two sides ran on different hosts, which may account for a change in time.")
    if flags := differing_flags((old, new)):
        notes.append(f"The two sides differ in {listed(flags)}, so their times are not of one kind.")
    if kinds := differing_kinds((old, new)):
        notes.append(f"The files are of several kinds, which may not compare: {listed(kinds)}.")
    if names := [row.name for row in (changes.total, *changes.rows) if _may_wait_for_gil(row)]:
        notes.append(f"Times that may include waiting for the GIL get no verdict: {listed(names)}.")
    for name, side in (("old", old), ("new", new)):
        notes += [
            f"On the {name} side: {note}" for note in side.notes if not note.startswith((MERGED, LEFT_OUT))
        ]
    return tuple(notes)
