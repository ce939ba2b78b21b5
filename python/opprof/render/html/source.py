"""The program's lines, each with its time. The page adds the figures of the ops that pass its filter."""

from collections.abc import Mapping, Sequence
from typing import Any

from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.budget import Line
from opprof.model.sources import read_source
from opprof.render.html import formulas as f
from opprof.render.html.op_tables import OpTables
from opprof.render.html.sections import Section
from opprof.render.text.opening import line_time

MOST_FILES = 20
MOST_LINES = 100  # With time, in each file.
CONTEXT_LINES = 3
_LONGEST_LINE = 300
_FILES_NAMED = 8


def source_section(view: View, lines: Sequence[Line], tables: OpTables) -> Section | None:
    """Shares are of the wall time, or of the lines' own where that is unknown."""
    files: dict[str, dict[int, Line]] = {}
    for line in lines:
        if line.frame.line:
            files.setdefault(line.frame.file, {})[line.frame.line] = line
    if not files:
        return None
    times_ns = {file: sum(line.time_ns for line in timed.values()) for file, timed in files.items()}
    whole_ns = view.summary.run_ns or sum(times_ns.values()) or 1
    labels = tables.names.files

    listings = []
    unread: dict[str, list[str]] = {}
    for file in sorted(files, key=lambda file: -times_ns[file])[:MOST_FILES]:
        timed = dict(list(files[file].items())[:MOST_LINES])
        texts, why_not = read_source(view.contents, file)
        if max(timed) > len(texts):
            unread.setdefault(why_not or "the file is shorter than the one that ran", []).append(
                labels.file(file)
            )
            shown = {number: line.text for number, line in sorted(timed.items()) if line.text}
        else:
            shown = {number: texts[number - 1] for number in _around(list(timed), len(texts))}
        if shown:
            listing = {"path": file, "label": labels.file(file)}
            listing["percent"] = units.percent(times_ns[file] / whole_ns)
            listings.append(listing | {"lines": _lines(shown, files[file], whole_ns)})

    notes = [
        f"{units.listed(names, _FILES_NAMED)}: {why_not}. Only lines whose text is in the profile are shown."
        for why_not, names in unread.items()
    ]
    if len(files) > MOST_FILES:
        notes.append(f"{units.counted(len(files) - MOST_FILES, 'more file')} with less time left out.")
    figures = {column.title: column for column in tables.figures[True].columns()}
    columns = [
        figures["TotalTime"]._replace(title="InOps"),
        figures["InOut"],
        f.words("Ops", tables.op_names()),
    ]
    data = {"listings": listings, "columns": tables.dataset.columns(columns), "context": CONTEXT_LINES}
    return Section("source", "Source", "source", data, notes=notes)


def _lines(texts: Mapping[int, str], timed: Mapping[int, Line], whole_ns: float) -> list[dict[str, Any]]:
    rows = []
    for number, text in texts.items():
        row: dict[str, Any] = {
            "number": number,
            "text": text.rstrip().expandtabs(4)[:_LONGEST_LINE],
        }
        if (line := timed.get(number)) is not None:
            row |= {"time": line_time(line), "share": line.time_ns / whole_ns}
        rows.append(row)
    return rows


def _around(numbers: Sequence[int], last: int) -> list[int]:
    near = {number + step for number in numbers for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    return sorted(number for number in near if 1 <= number <= last)
