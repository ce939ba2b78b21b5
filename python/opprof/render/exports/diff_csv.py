"""A comparison as CSV."""

import csv
import io
import math

from opprof.model import units
from opprof.model.changes import Changes
from opprof.render.text.escaping import for_spreadsheet


def diff_to_csv(changes: Changes) -> str:
    """Plain numbers for one run, and changes as fractions. Unknown is an empty cell."""
    figures = ("Count", "calls"), ("Bytes", "bytes"), ("TotalTime", "total_ns"), ("AvgTime", "call_ns")
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    titles = [side + title for title, _ in figures for side in ("Old", "New")]
    totals = ["Delta", "TotalChange", "TotalChangeLow", "TotalChangeHigh"]
    writer.writerow(["Name", *titles, "Change", "ChangeLow", "ChangeHigh", "Verdict", *totals])
    for row in changes.rows:
        writer.writerow(
            [
                for_spreadsheet(row.name),
                *(units.plain(getattr(side, name)) for _, name in figures for side in (row.old, row.new)),
                *map(_fraction, (row.time_change, row.time_low, row.time_high)),
                row.verdict,
                round(row.delta_ns),
                *map(_fraction, (row.total_change, row.total_low, row.total_high)),
            ]
        )
    return output.getvalue()


def _fraction(change: float | None) -> str:
    return "" if change is None or math.isinf(change) else f"{change:.6f}"
