"""The roofline: each device's limits, the formulas that place a dot, and the ranking by headroom."""

from operator import attrgetter
from typing import Any

from opprof.analysis.roofline.evaluator import done_flops, working_set_bytes
from opprof.analysis.traits import traffic_bytes
from opprof.model import units
from opprof.model.limits import DeviceLimits
from opprof.model.roofline import RooflinePoint
from opprof.render.html import formulas as f
from opprof.render.html.dimensions import ROW
from opprof.render.html.limits import ON_ROOFLINE, PLOTTED
from opprof.render.html.op_figures import TOTAL_NS
from opprof.render.html.op_tables import OpTables
from opprof.render.html.sections import Section
from opprof.render.roofs import bandwidth_curves, level_rates, peak_rates

_RANKED_BY = ("Headroom", "Limit", "TotalTime")
_JUDGED = (
    "the part of TotalTime that is held against the limit: it leaves out the excess of a slow first "
    "execution, time without a CPU, and calls with no model of their work"
)


def roofline_section(tables: OpTables, signs: list[tuple[str, str]]) -> Section | None:
    contents, limits, dataset = tables.contents, tables.limits, tables.dataset
    if contents.limits is None or ON_ROOFLINE not in dataset.dimensions:
        return None
    moved_bytes = f.total(limits.field(lambda point: traffic_bytes(point.record)))
    flops = f.total(limits.field(lambda point: done_flops(point.record)))
    time_ns, placed_ns = f.worded(units.duration, TOTAL_NS), f.worded(units.duration, limits.placed_ns)
    rate = f.over(f.times(moved_bytes, 1e9), limits.placed_ns)
    times = f.when(
        f.differ(time_ns, placed_ns), f.plus(time_ns, " in the table; judged by ", placed_ns), time_ns
    )
    verdict = f.plus(f.worded(units.percent, limits.share), "% of its limit, which is ", limits.name)
    tip = (
        f.plus(times, ", at ", f.worded(units.byte_rate, rate)),
        f.known_or(verdict, "It does more than is modelled, so it has no limit."),
        f.plus(f.worded(units.duration, limits.headroom_ns), " of headroom"),
    )
    dot = {
        "ns": limits.placed_ns,
        "headroom": limits.headroom_ns,
        "device": f.first(attrgetter("device")),
        "bytes": f.most(limits.field(lambda point: working_set_bytes(point.record))),
        "byteRate": rate,
        "intensity": f.over(flops, moved_bytes),
        "opRate": f.over(f.times(flops, 1e9), limits.placed_ns),
    }
    by_title = {column.title: column for column in tables.figures[False].columns()}
    name, *texts = tables.text_columns(ROW)[:3]
    judged = f.figure("Judged", limits.time_ns, units.duration, meaning=_JUDGED)
    columns = [name, *texts, *(by_title[title] for title in _RANKED_BY), judged]
    ranking = tables.grouping(ROW, columns, is_row=limits.headroom_ns)
    data = {
        "devices": list(map(_roofs, contents.limits.devices)),
        "standing": {"key": ON_ROOFLINE, "plotted": PLOTTED},
        "size": dataset.formula(limits.field(_size_and_limit)),
        "dot": {name: dataset.formula(formula) for name, formula in dot.items()},
        "tip": list(map(dataset.formula, tip)),
        "ranking": {"grouping": ranking, "sort": "Headroom", "signs": signs, "rowsAtFirst": 8},
    }
    return Section("roofline", "Roofline", "roofline", data)


def _size_and_limit(point: RooflinePoint) -> str:
    """An op's calls on one line share a dot if they agree in this."""
    size_class = round(working_set_bytes(point.record)).bit_length()
    return f"{size_class} {point.limit_name} {point.is_loose} {point.record.device}"


def _roofs(limits: DeviceLimits) -> dict[str, Any]:
    return {
        "device": limits.device,
        "title": f"{limits.device}: {limits.name}" if limits.name else limits.device,
        "curves": list(bandwidth_curves(limits).items()),
        "caches": [[cache.name, cache.size_bytes] for cache in limits.caches],
        "levels": [[name, rate] for name, rate in level_rates(limits).items()],
        "peaks": [[name, rate] for name, rate in peak_rates(limits).items()],
    }
