"""The cache report's rows: each op's accesses and miss rates, from the counters of its records."""

from collections.abc import Sequence
from dataclasses import dataclass

from opprof.analysis.table.columns import sorted_ops, title_named
from opprof.errors import UsageError
from opprof.model.contents import Contents
from opprof.model.op import Op
from opprof.system.messages import how_to_record

CHECK_TIMES = "CheckTimes"

# Each column, and the counter behind it.
RATES = {"TLBMissRate": "cache_tlb_misses", **{f"L{n}MissRate": f"cache_l{n}_misses" for n in (1, 2, 3, 4)}}
MISSES = {title.replace("MissRate", "Misses"): counter for title, counter in RATES.items()}
MEASURED = {
    "MeasuredTLBMisses": "hardware_tlb_misses",
    "MeasuredL1Misses": "hardware_l1_misses",
    "MeasuredCacheMisses": "hardware_cache_misses",
}
FIGURE_TITLES = (CHECK_TIMES, *RATES, *MISSES, *MEASURED)


@dataclass(frozen=True)
class CacheRow:
    op: Op
    figures: dict[str, float | None]
    modelled_calls: float
    is_sampled: bool
    measured_calls: float


@dataclass(frozen=True)
class CacheView:
    contents: Contents
    columns: tuple[str, ...]  # Those of figures.
    rows: Sequence[CacheRow]
    sort_column: str


def has_cache_report(contents: Contents) -> bool:
    if contents.cache is not None or contents.flags.get("record_cache"):
        return True
    return any("cache_calls" in record.counters for record in contents.records)


def make_cache_view(contents: Contents, ops: Sequence[Op], sort_key: str) -> CacheView:
    """Largest first and unknown last. Ties keep the order of `ops`."""
    if not has_cache_report(contents):
        raise UsageError(f"this profile has no cache report. {how_to_record('record_cache')}")
    counted = set().union(*(record.counters for record in contents.records))
    levels = max(1, len(contents.cache.levels) if contents.cache else 0)
    counted.update(list(RATES.values())[: 1 + levels])
    columns = (
        CHECK_TIMES,
        *(title for title, name in (RATES | MISSES | MEASURED).items() if name in counted),
    )

    sort_column = title_named(sort_key, ("Name", "FileName", *columns), "cache")
    if sort_column not in columns:
        return CacheView(contents, columns, [_row(op) for op in sorted_ops(ops, sort_column)], sort_column)

    def rank(row: CacheRow) -> float:
        figure = row.figures[sort_column]
        return 1 if figure is None else -figure

    return CacheView(contents, columns, sorted(map(_row, ops), key=rank), sort_column)


def _row(op: Op) -> CacheRow:
    counters = op.counters
    accesses = counters.get("cache_accesses")
    figures = {
        CHECK_TIMES: accesses,
        **{title: counters.get(name) for title, name in (MISSES | MEASURED).items()},
    }
    for title, name in RATES.items():
        figures[title] = counters[name] / accesses if accesses and name in counters else None
    return CacheRow(
        op,
        figures,
        modelled_calls=counters.get("cache_calls", 0),
        is_sampled=bool(counters.get("cache_sampled_calls")),
        measured_calls=counters.get("hardware_calls", 0),
    )
