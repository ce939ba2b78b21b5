"""Chooses the columns that fit a width, and shares out the room."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opprof.model.paths import short_sources
from opprof.render.text.escaping import width_of

_LINE_NUMBER = re.compile(r":\d{1,31}\+?$")


class Widths(NamedTuple):
    """What a column can do with, what reads well, and what its longest cell needs."""

    least: int
    snug: int
    full: int
    is_path: bool = False


@dataclass(frozen=True)
class Layout:
    widths: dict[str, int]
    gap: int
    width: int


# The column of marks has no title, and sits one space from the time that it qualifies.
MARKS = ""


def lay_out(
    columns: Mapping[str, Widths],
    required: Collection[str],
    important: Sequence[str],
    optional: Sequence[Sequence[str]],
    width: int,
) -> Layout:
    """Text is cut and gaps close up for an `important` column, but not for an `optional` set of them."""

    def needed(names: Collection[str], size: str, gap: int) -> int:
        gaps = gap * (len(names) - 1) - (gap - 1) * (MARKS in names)
        return gaps + sum(int(getattr(columns[name], size)) for name in names)

    chosen = {name for name in required if name in columns}
    for name in important:
        if name in columns and needed({*chosen, name}, "least", 1) <= width:
            chosen.add(name)
    if chosen.issuperset(columns.keys() & important):
        for names in optional:
            if needed(wider := chosen | (columns.keys() & names), "snug", 2) > width:
                break
            chosen = wider

    gap = 2 if needed(chosen, "snug", 2) <= width else 1
    widths = {name: column.least for name, column in columns.items() if name in chosen}
    spare = width - needed(chosen, "least", gap)
    # Folders are the last thing worth room.
    names_first = [name for name in widths if not columns[name].is_path]
    for size, growing in (("snug", list(widths)), ("full", names_first), ("full", list(widths))):
        # A cell at a time and in turn, so that one long text does not starve the others.
        while spare > 0 and (
            short := [name for name in growing if widths[name] < getattr(columns[name], size)]
        ):
            for name in short[:spare]:
                widths[name] += 1
            spare -= len(short[:spare])
    return Layout(widths, gap, width - spare)


def text_widths(title: str, cells: Sequence[str], *, is_name: bool) -> Widths:
    least, snug = (24, 64) if is_name else (16, 26)
    widths = sorted(max(width_of(cell), min(width_of(title), least)) for cell in cells)
    # The odd long cell is not worth a column of figures.
    usual = widths[len(widths) * 4 // 5]
    short = max((width for width in widths if width <= least), default=0)
    return Widths(min(usual, least), max(min(usual, snug), short), max(widths[-1], width_of(title)))


def path_widths(title: str, cells: Sequence[str]) -> Widths:
    paths = set(cells)
    full = max(len(title), *map(width_of, paths))
    snug = min(full, 30, max(len(title), *map(width_of, short_sources(list(paths)))))
    # Whatever else is cut, the line number and a few letters of the name stay.
    number_width = max((len(match[0]) for match in map(_LINE_NUMBER.search, paths) if match), default=0)
    least = min(full, max(min(snug, 22), number_width + 5))
    return Widths(least, max(least, snug), full, is_path=True)
