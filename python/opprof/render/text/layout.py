"""Chooses the columns that fit a width, and shares out the room."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    """A column of figures has one width. A column of text can be cut, so it has three."""

    title: str
    cells: Sequence[str]
    least: int
    snug: int
    full: int
    cut: Callable[[str, int], str] | None = None
    style: str = ""
    is_path: bool = False


@dataclass(frozen=True)
class Layout:
    widths: dict[str, int]
    gap: int
    width: int


# The column of marks has no title, and sits one space from the time that it qualifies.
MARKS = ""


def lay_out(
    columns: Mapping[str, Column],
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
