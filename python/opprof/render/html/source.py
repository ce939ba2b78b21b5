"""The program's lines, with the time and bandwidth of their ops beside them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from opprof.analysis.table.columns import FIGURES
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.render.names import shown_op_names

MOST_FILES = 20
MOST_LINES = 100  # With ops, in each file.
CONTEXT_LINES = 3
_LONGEST_LINE = 300
_FIGURES_SHOWN = ("TotalTime", "%", "InOut")

# A file's lines as they were when it ran, or none if those cannot be had.
ReadLines = Callable[[str], Sequence[str]]


class Line(NamedTuple):
    number: int
    text: str
    follows_gap: bool
    time: str = ""
    percent: str = ""
    rate: str = ""
    ops: str = ""
    share: float = 0


class Listing(NamedTuple):
    file: str
    percent: str
    lines: list[Line]


def listings_of(by_line: View | None, read_lines: ReadLines) -> list[Listing]:
    if by_line is None:
        return []
    ops = sorted(by_line.ops, key=lambda op: -op.share_ns)
    figures = {c.title: c.cells(ops, by_line.summary.total_ns) for c in FIGURES if c.title in _FIGURES_SHOWN}
    files: dict[str, dict[int, int]] = {}
    for index, op in enumerate(ops):
        if (stack := op.records[0].stack) and stack[0].line:
            files.setdefault(stack[0].file, {})[stack[0].line] = index
    times_ns = {file: sum(ops[index].share_ns for index in lines.values()) for file, lines in files.items()}

    listings = []
    for file in sorted(files, key=lambda file: -times_ns[file])[:MOST_FILES]:
        texts, hot = read_lines(file), files[file]
        if max(hot) > len(texts):
            continue
        lines: list[Line] = []
        for number in _around(list(hot)[:MOST_LINES], len(texts)):
            text = texts[number - 1].rstrip().expandtabs(4)[:_LONGEST_LINE]
            line = Line(number, text, bool(lines) and lines[-1].number < number - 1)
            if (at := hot.get(number)) is not None:
                line = line._replace(
                    time=figures["TotalTime"][at],
                    percent=figures["%"][at],
                    rate=figures["InOut"][at],
                    ops=", ".join(shown_op_names(ops[at])),
                    share=by_line.share(ops[at].share_ns) or 0,
                )
            lines.append(line)
        listings.append(Listing(file, units.percent(by_line.share(times_ns[file])), lines))
    return listings


def _around(numbers: Sequence[int], last: int) -> list[int]:
    near = {number + step for number in numbers for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    return sorted(number for number in near if 1 <= number <= last)
