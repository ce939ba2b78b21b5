"""The program's lines, each with its time, and the time and bandwidth of its ops."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from opprof.analysis.budget.lines import lines_of
from opprof.analysis.table.columns import SORT_COLUMNS
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.budget import Line
from opprof.render.names import shown_op_names
from opprof.render.text.opening import line_time

MOST_FILES = 20
MOST_LINES = 100  # With time, in each file.
CONTEXT_LINES = 3
_LONGEST_LINE = 300

# A file's lines as they were when it ran, or none if those cannot be had.
ReadLines = Callable[[str], Sequence[str]]


class ListedLine(NamedTuple):
    number: int
    text: str
    follows_gap: bool
    time: str = ""
    percent: str = ""
    in_ops: str = ""
    rate: str = ""
    ops: str = ""
    share: float = 0


class Listing(NamedTuple):
    file: str
    percent: str
    lines: list[ListedLine]


def listings_of(view: View, by_line: View | None, read_lines: ReadLines) -> list[Listing]:
    """Shares are of the wall time, or of the lines' own where that is unknown."""
    groups = {op.name: op for op in by_line.ops} if by_line else {}
    files: dict[str, dict[int, Line]] = {}
    for line in lines_of(view.contents):
        if line.frame.line:
            files.setdefault(line.frame.file, {})[line.frame.line] = line
    times_ns = {file: sum(line.time_ns for line in lines.values()) for file, lines in files.items()}
    whole_ns = view.summary.run_ns or sum(times_ns.values()) or 1

    listings = []
    for file in sorted(files, key=lambda file: -times_ns[file])[:MOST_FILES]:
        texts, timed = read_lines(file), files[file]
        if max(timed) > len(texts):
            continue
        listed: list[ListedLine] = []
        for number in _around(list(timed)[:MOST_LINES], len(texts)):
            text = texts[number - 1].rstrip().expandtabs(4)[:_LONGEST_LINE]
            row = ListedLine(number, text, bool(listed) and listed[-1].number < number - 1)
            if number in timed:
                share = timed[number].time_ns / whole_ns
                row = row._replace(time=line_time(timed[number]), percent=units.percent(share), share=share)
            if (group := groups.get(f"{file}:{number}")) is not None:
                (rate,) = SORT_COLUMNS["InOut"].cells([group], 0)
                row = row._replace(
                    in_ops=units.duration(group.total_ns), rate=rate, ops=", ".join(shown_op_names(group))
                )
            listed.append(row)
        listings.append(Listing(file, units.percent(times_ns[file] / whole_ns), listed))
    return listings


def _around(numbers: Sequence[int], last: int) -> list[int]:
    near = {number + step for number in numbers for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    return sorted(number for number in near if 1 <= number <= last)
