"""The cache table, as formulas. It follows analysis/cache.py and text/cache_table.py."""

from opprof.analysis.cache import CHECK_TIMES, MEASURED, MISSES, RATES, make_cache_view
from opprof.model import units
from opprof.render.html import formulas as f
from opprof.render.html.formulas import Column
from opprof.render.html.op_figures import CALLS
from opprof.render.html.op_tables import OpTables
from opprof.render.html.sections import Section
from opprof.render.text.cache_table import cache_sheet
from opprof.render.text.marks import MEANINGS, OTHER_LINES

_SAMPLED, _PARTLY = "~", ">"
_SIGNS = (
    (OTHER_LINES, MEANINGS[OTHER_LINES].meaning),
    (_SAMPLED, "estimated from a sample of the accesses"),
    (_PARTLY, "counts only some of the row's calls"),
    (units.UNKNOWN, "not modelled"),
)
_ACCESSES = f.total(f.counter("cache_accesses"))
_IF_SAMPLED = f.sign(_SAMPLED, f.some(f.counter("cache_sampled_calls")))


def cache_section(tables: OpTables, sort_key: str) -> Section:
    view = make_cache_view(tables.contents, tables.names.ops, CHECK_TIMES)
    sheet = cache_sheet(view, None)
    figures = list(map(_column, view.columns))
    legend = [sentence for sentence in sheet.legend if sentence[0].isalpha()]
    groupings = []
    for key in tables.keys:
        texts = [c for c in tables.text_columns(key) if c.title in ("Name", "Type", "FileName")]
        groupings.append(tables.grouping(key, [*texts, *figures], share=None, legend=legend))
    sort = sort_key if sort_key in view.columns else CHECK_TIMES
    return Section(
        "cache", "Cache", "table", {"groupings": groupings, "sort": sort, "signs": _SIGNS}, sheet.heading
    )


def _column(title: str) -> Column:
    if title in RATES:
        rate = f.over(f.total(f.counter(RATES[title])), _ACCESSES)
        return Column(title, rate, f.plus(f.worded(units.percent, rate), "%"), _IF_SAMPLED)
    counted_calls = f.total(f.counter("hardware_calls" if title in MEASURED else "cache_calls"))
    signs = f.plus(
        _IF_SAMPLED if title in MISSES else "", f.sign(_PARTLY, f.above(CALLS, f.known_or(counted_calls, 0)))
    )
    value = _ACCESSES if title == CHECK_TIMES else f.total(f.counter((MISSES | MEASURED)[title]))
    return f.figure(title, value, units.count, signs=signs)
