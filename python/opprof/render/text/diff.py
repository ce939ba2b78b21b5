"""Words and lays out a comparison."""

import csv
import io
import math
import os
from collections import Counter
from collections.abc import Sequence

from opprof.analysis.compare.diff import SAME_WITHIN
from opprof.model.changes import Change, Changes, Regression
from opprof.model.kernel_names import short_name
from opprof.render import units
from opprof.render.text.escaping import for_spreadsheet
from opprof.render.text.sheet import Sheet

REGRESSIONS_SHOWN = 10

_STYLES = {"slower": "bold red", "faster": "bold green", "too noisy": "yellow"}
_VERDICTS = ("slower", "faster", "same", "too noisy", "added", "removed")


def diff_sheet(changes: Changes, top: int | None, gate_lines: Sequence[tuple[str, str]] = ()) -> Sheet:
    rows, rest = changes.rows[:top], changes.rows[len(changes.rows[:top]) :]
    name = "Name" if changes.by == "op" else f"By {changes.by}" if len(changes.by) < 12 else "Group"
    columns: dict[str, Sequence[str]] = {
        name: [_name(row, changes.by) for row in rows],
        "OldCount": [units.count(row.old.calls) for row in rows],
        "NewCount": [units.count(row.new.calls) for row in rows],
        "Bytes": [signed(row.bytes_change) for row in rows],
        "OldTotal": [units.duration(row.old.total_ns) for row in rows],
        "NewTotal": [units.duration(row.new.total_ns) for row in rows],
        "OldAvg": [units.duration(row.old.call_ns) for row in rows],
        "NewAvg": [units.duration(row.new.call_ns) for row in rows],
        "Change": [signed(row.time_change) for row in rows],
        "Range": [_range(row) for row in rows],
        "Verdict": [row.verdict for row in rows],
    }
    columns = {title: cells for title, cells in columns.items() if set(cells) != {units.UNKNOWN}}
    legend = [f"{units.counted(len(rest), 'more row')} left out: {_tally(rest)}."] if rest else []
    if rows:
        legend.append(
            "Figures are for one run. Change is in the time for each call. "
            f"Same means within {SAME_WITHIN:.0%}; too noisy, that the runs cannot tell."
        )
    return Sheet(
        heading=[*_heading(changes), *gate_lines],
        columns=columns,
        texts=(name, "Verdict"),
        required=(name, "OldCount", "NewCount", "Change", "Verdict"),
        optional=(("Range",), ("OldTotal", "NewTotal")),
        legend=legend,
        notes=changes.notes,
        styles=_STYLES,
        has_paths=changes.by == "line",
    )


def _heading(changes: Changes) -> list[tuple[str, str]]:
    total, old, new = changes.total, changes.total.old, changes.total.new
    bounds = "" if total.time_low is None else f" ({_range(total)})"
    times = f"{units.duration(old.total_ns)} to {units.duration(new.total_ns)}"
    lines = [
        ("Runs", f"{changes.old_runs:,} old, {changes.new_runs:,} new"),
        ("Total time", f"{times}, {signed(total.time_change)}{bounds}: {total.verdict}"),
        ("Calls", f"{units.count(old.calls)} to {units.count(new.calls)}, {signed(total.calls_change)}"),
    ]
    if total.bytes_change is not None:
        traffic = f"{units.size(old.bytes)} to {units.size(new.bytes)}, {signed(total.bytes_change)}"
        lines.append(("Memory traffic", f"{traffic} (modelled)"))
    return [*lines, ("Verdicts", _tally(changes.rows) or "none, as nothing was recorded")]


def gate_lines(
    changes: Changes, regressions: Sequence[Regression], limit: float, gates: Sequence[str]
) -> list[tuple[str, str]]:
    over = f"{limit * 100:g}%"
    if not regressions:
        lines = [("Passed", f"nothing is shown to have grown by over {over} in {', '.join(gates)}")]
        if "time" in gates and changes.old_runs == changes.new_runs == 1:
            lines.append(("", "time was not judged, with one run a side"))
        return lines
    lines = [("Failed", f"{units.counted(len(regressions), 'figure')} grew by over {over}")]
    for found in regressions[:REGRESSIONS_SHOWN]:
        figure = (
            "time for each call" if found.gate == "time" and found.row is not changes.total else found.gate
        )
        lines.append(("", f"{_name(found.row, changes.by)}: {figure} {signed(found.change)}"))
    if len(regressions) > REGRESSIONS_SHOWN:
        lines.append(("", f"and {len(regressions) - REGRESSIONS_SHOWN:,} more"))
    return lines


def _tally(rows: Sequence[Change]) -> str:
    counts: Counter[str] = Counter(row.verdict for row in rows)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in _VERDICTS if counts[verdict])


def _name(row: Change, by: str) -> str:
    if row.old_name is None:
        return short_name(row.name) if by == "op" else row.name
    (old_file, _, old_line), new_file = row.old_name.rpartition(":"), row.name.rpartition(":")[0]
    is_same_file = os.path.basename(old_file) == os.path.basename(new_file)
    return f"{row.name} (was {old_line if is_same_file else os.path.basename(row.old_name)})"


def _range(row: Change) -> str:
    return units.UNKNOWN if row.time_low is None else f"{signed(row.time_low)} to {signed(row.time_high)}"


def signed(change: float | None) -> str:
    if change is None:
        return units.UNKNOWN
    if math.isinf(change):
        return "new"
    if change >= 9.995:
        return f"{change + 1:.3g}x"
    if abs(change) < 1e-12:
        return "0%"
    return f"{change:+.{0 if abs(change) >= 0.0995 else 1 if abs(change) >= 0.0005 else 3}%}"


def diff_to_csv(changes: Changes) -> str:
    """Plain numbers for one run, and changes as fractions. Unknown is an empty cell."""
    figures = ("Count", "calls"), ("Bytes", "bytes"), ("TotalTime", "total_ns"), ("AvgTime", "call_ns")
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    titles = [side + title for title, _ in figures for side in ("Old", "New")]
    writer.writerow(["Name", *titles, "Change", "ChangeLow", "ChangeHigh", "Verdict"])
    for row in changes.rows:
        bounds = (row.time_change, row.time_low, row.time_high)
        writer.writerow(
            [
                for_spreadsheet(row.name),
                *(units.plain(getattr(side, name)) for _, name in figures for side in (row.old, row.new)),
                *("" if change is None else f"{change:.6f}" for change in bounds),
                row.verdict,
            ]
        )
    return output.getvalue()
