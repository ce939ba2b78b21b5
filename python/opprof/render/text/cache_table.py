"""The cache report, as lists of strings and as a sheet."""

from collections.abc import Iterator, Sequence

from opprof.analysis.cache import CHECK_TIMES, MEASURED, MISSES, RATES, CacheRow, CacheView
from opprof.model import units
from opprof.model.cache import CacheLevel
from opprof.render.text.details import name_and_kind
from opprof.render.text.heading import selection_lines
from opprof.render.text.marks import MEANINGS, OTHER_LINES, has_other_lines, source_cell
from opprof.render.text.sheet import Sheet

NOT_MODELLED = "not modelled"
_SAMPLED = "~"
_PARTLY = ">"
_WIDE = 110
_MAIN_COUNT = "L1Misses"


def cache_rows(view: CacheView) -> list[list[str]]:
    """A count of modelled misses is among the columns only as the sort key."""
    titles = [title for title in view.columns if title not in MISSES or title == view.sort_column]
    rows = [
        [row.op.name, row.op.source or "", *(units.plain(row.figures[title]) for title in titles)]
        for row in view.rows
    ]
    return [["Name", "FileName", *titles], *rows]


def cache_sheet(view: CacheView, top: int | None, width: int | None = None) -> Sheet:
    """`width` is the terminal's, if it is for one."""
    rows = view.rows[:top]
    columns = {
        "Name": [name_and_kind(row.op) for row in rows],
        "FileName": [source_cell(row.op) for row in rows],
        **{title: [_cell(row, title) for row in rows] for title in view.columns},
    }
    # The titles are wider than their figures, and a narrow terminal should still hold every level.
    is_narrow = width is not None and width < _WIDE
    brief = {title: title.removesuffix("MissRate") if is_narrow else title for title in columns}
    return Sheet(
        heading=[*_heading(view), *selection_lines(view.contents)],
        columns={brief[title]: cells for title, cells in columns.items()},
        texts=("Name", "FileName"),
        required=("Name", CHECK_TIMES, brief[view.sort_column]),
        optional=[[title for title in MISSES if title != _MAIN_COUNT]],
        kept_first=("FileName", _MAIN_COUNT),
        sort_column=brief[view.sort_column],
        legend=list(_legend(view, rows)),
    )


def _cell(row: CacheRow, title: str) -> str:
    figure = row.figures[title]
    if figure is None:
        return NOT_MODELLED if title == CHECK_TIMES else units.UNKNOWN
    if title in RATES:
        return f"{_SAMPLED * row.is_sampled}{units.percent(figure)}%"
    counted_calls = row.measured_calls if title in MEASURED else row.modelled_calls
    return (
        _SAMPLED * (row.is_sampled and title in MISSES)
        + _PARTLY * (counted_calls < row.op.calls)
        + units.count(figure)
    )


def _heading(view: CacheView) -> Iterator[tuple[str, str]]:
    yield "Cache", "modelled misses, from cold caches at each call; a rate is misses over CheckTimes"
    model = view.contents.cache
    if model is None:
        return
    levels = [
        f"L{number} {_size(level.size_bytes)}{_traits(level)}" for number, level in enumerate(model.levels, 1)
    ]
    yield "", f"{', '.join(levels)}; lines of {_size(model.line_bytes)}"
    if model.tlb is not None:
        entries = units.count(model.tlb.entries)
        yield "", f"TLB {entries} entries{_traits(model.tlb)}; pages of {_size(model.page_bytes)}"


def _size(size_bytes: int | None) -> str:
    return units.UNKNOWN if size_bytes is None else units.binary_size(size_bytes)


def _traits(level: CacheLevel) -> str:
    source = {"assumed": " (assumed)", "user": " (as given)"}.get(level.source or "", "")
    return ("" if level.ways is None else f" {level.ways}-way") + source


def _legend(view: CacheView, rows: Sequence[CacheRow]) -> Iterator[str]:
    if not view.rows:
        yield "No ops were recorded."
    if hidden := len(view.rows) - len(rows):
        yield f"{units.counted(hidden, 'more row')} not shown."
    if any(has_other_lines(row.op) for row in rows):
        yield f"{OTHER_LINES}  {MEANINGS[OTHER_LINES].meaning}."
    cells = {sign for row in rows for title in view.columns for sign in _cell(row, title)[:2]}
    if _SAMPLED in cells:
        yield f"{_SAMPLED}  estimated from a sample of the accesses."
    if _PARTLY in cells:
        yield f"{_PARTLY}  counts only some of the row's calls."
    if any(row.figures[CHECK_TIMES] is None for row in rows):
        yield "Only elementwise ops, reductions, copies and gathers on the CPU are modelled."
    if MEASURED.keys() & view.columns:
        yield (
            "Measured columns are the hardware's counts, on the calling thread "
            "and with the caches as the program left them."
        )
    elif view.contents.cache is not None and view.contents.cache.no_counters:
        yield f"There are no hardware counters: {view.contents.cache.no_counters}."
