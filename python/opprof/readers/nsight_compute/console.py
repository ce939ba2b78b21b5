"""What `ncu` prints: a line for each launch, then its metrics, with or without --print-summary."""

import re
from collections.abc import Iterator
from decimal import Decimal

from opprof.model.contents import Contents
from opprof.readers.io.cells import trimmed
from opprof.readers.io.lines import Lines
from opprof.readers.io.numbers import decimal_marks_of, readings
from opprof.readers.io.source import Source
from opprof.readers.nsight_compute.metrics import TIMES, Launch, is_wanted, launch_contents, scale_of
from opprof.readers.request import Request

_SIZES = r"\(\d+, \d+, \d+\)"
# As in `name (8, 1, 1)x(128, 1, 1), Context 1, Stream 7, Device 0, CC 8.0`. Older versions give a date.
_AFTER_NAME = re.compile(
    rf"(?: {_SIZES}x{_SIZES}|, \d{{4}}-\w{{3}}-\d\d [\d:]{{8}}|, Block Size \d+, Grid Size \d+)"
    r"(?:, Context \d+, Stream \d+)?(?:, Device (\d+))?(?:, CC [\d.]+)?"
    r"(?:, (?:Invocations )?(\d{1,12})(?: invocations)?)?$",
    re.IGNORECASE,
)
_LINES_SAMPLED = 200


def read_ncu_console(source: Source, request: Request) -> Contents:
    return launch_contents(source, _launches(source), request, {})


def _launches(source: Source) -> Iterator[Launch]:
    lines = Lines(source)
    launch: Launch | None = None
    rows: list[tuple[int, list[str]]] = []
    times_seen: set[str] = set()
    while (line := lines.take()) is not None:
        line = trimmed(line)
        words = line.split()
        is_time = len(words) in (3, 5) and words[0].lower() in TIMES and words[2][0].isdigit()
        tail = _AFTER_NAME.search(line, max(1, len(line) - 200))
        # A second time belongs to a launch whose own line was not understood.
        if launch and (tail or (is_time and words[0] in times_seen)):
            yield _with_metrics(source, launch, rows)
            launch = None
        if tail:
            launch, rows = Launch(line[: tail.start()], tail[1] or "", int(tail[2] or 1)), []
            times_seen.clear()
        elif launch is None:
            if is_time:
                source.warn("Times with no kernel's name above them were left out.")
        elif words and (len(rows) < _LINES_SAMPLED or is_wanted(words[0].lower())):
            rows.append((lines.number, words))
            times_seen.update(words[:is_time])
            if lines.is_unfinished and line.strip("- "):
                source.warn(f"Line {lines.number} has no line end, so the file may be cut off there.")
    if launch:
        yield _with_metrics(source, launch, rows)


def _with_metrics(source: Source, launch: Launch, rows: list[tuple[int, list[str]]]) -> Launch:
    """A row is a name, a unit if it has one, and a value; in a summary, the least, the most and the mean."""
    mark = decimal_marks_of([words[-1:] for _, words in rows if words[-1][0].isdigit()]).get(0, ".")
    for line, (metric, *words) in rows:
        metric = metric.lower()
        unit = words.pop(0) if words and not words[0][0].isdigit() else ""
        if not is_wanted(metric) or len(words) not in (1, 3) or not words[0][0].isdigit():
            continue
        if (scale := scale_of(metric, unit)) is None:
            raise source.error(f"{metric} has the unit {unit[:40]!r}, which opprof does not know.", line)
        *extremes, launch.metrics[metric] = (
            scale * _number(source, word, mark, scale == 1, line) for word in words
        )
        if extremes and metric in TIMES:
            launch.least_ns, launch.most_ns = extremes
    return launch


def _number(source: Source, word: str, mark: str, is_whole: bool, line: int) -> Decimal:
    values = readings(word)
    if not values:
        raise source.error(f"{word[:40]!r} is not a number.", line)
    if is_whole and min(values.values()) % 1:
        return max(values.values())
    return values.get(mark, max(values.values()))
