"""The table's numeric columns, scaled for reading. The terminal and Markdown share them."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import attrgetter

from opprof.analysis.table.sorting import COLUMNS
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.op import Op
from opprof.model.roofline import ARITHMETIC, Roofline
from opprof.render.text.marks import AT_MOST, PARTIAL

_FORMATS: dict[str, Callable[[float | None], str]] = {
    "Count": units.count,
    **dict.fromkeys(("TotalTime", "AvgTime", "MinTime", "MaxTime"), units.duration),
    **dict.fromkeys(("Input", "Output", "InOut", "Peek"), units.byte_rate),
    "Compute": units.op_rate,
}

_MODELLED = ("Input", "Output", "InOut", "Compute")


def figure_columns(view: View, ops: Sequence[Op]) -> dict[str, list[str]]:
    """Each column's cells, in the order of display."""
    columns = {}
    partial_ops = [(index, op) for index, op in enumerate(ops) if op.partial]
    for title in filter(_FORMATS.__contains__, view.columns):
        attribute, to_text = COLUMNS[title], _FORMATS[title]
        cells = columns[title] = list(map(to_text, map(attrgetter(attribute), ops)))
        for index, op in partial_ops:
            if attribute in op.partial and cells[index] != units.UNKNOWN:
                cells[index] = PARTIAL + cells[index]
        if title == "TotalTime":
            times_ns = [op.share_ns for op in ops]
            columns["%"] = [units.percent(view.share(time_ns)) for time_ns in times_ns]
            columns["Cum%"] = [units.percent(view.share(time_ns)) for time_ns in accumulate(times_ns)]
            if view.summary.host_ns:
                columns["Host"] = [units.duration(op.host_ns) for op in ops]
    if view.contents.limits is not None:
        rooflines = [op.roofline for op in ops]
        columns["Headroom"] = list(map(_headroom_cell, rooflines))
        columns["Limit"] = list(map(_limit_cell, rooflines))
    return columns


def limit_name(bound: str, level: str | None) -> str:
    return "compute" if bound == ARITHMETIC else level or bound


def _headroom_cell(roofline: Roofline | None) -> str:
    if roofline is None:
        return units.UNKNOWN
    return PARTIAL * roofline.is_partial + AT_MOST * roofline.is_loose + units.duration(roofline.headroom_ns)


def _limit_cell(roofline: Roofline | None) -> str:
    if roofline is None:
        return units.UNKNOWN
    share = "<1" if roofline.share < 0.005 else f"{roofline.share * 100:.0f}"
    return f"{limit_name(roofline.bound, roofline.level)} {share:>3}%"


def is_known(cells: Sequence[str]) -> bool:
    return any(cell != units.UNKNOWN for cell in cells)


def model_sentences(columns: dict[str, list[str]]) -> list[str]:
    titles = [title for title in _MODELLED if is_known(columns.get(title, ()))]
    sentences = []
    if titles:
        subject = f"{', '.join(titles[:-1])} and {titles[-1]} are" if titles[1:] else f"{titles[0]} is"
        sentences.append(f"{subject} modelled work over measured time.")
    if "Host" in columns:
        sentences.append("Host is the host's time in launching a device's op, or in waiting for it.")
    if "Peek" in columns:
        sentences.append("Peek is the rate at which memcpy moves the same traffic.")
    if is_known(columns.get("Headroom", ())):
        sentences.append("Headroom is the time that running at the machine's limit would save.")
    if is_known(columns.get("Limit", ())):
        sentences.append("Limit is what bounds the op, and the share of it that the op reaches.")
    return sentences
