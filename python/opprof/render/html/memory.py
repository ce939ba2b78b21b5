"""Memory over time, and the memory tables as formulas over allocation sites. See analysis/memory/rows.py."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from opprof.analysis.memory.rows import TENSOR_KEYS, has_tensors, site_namer
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.memory import Memory, Site, Usage
from opprof.render.html import formulas as f
from opprof.render.html.dataset import Dataset, Dimension
from opprof.render.html.dimensions import TREE_KEYS
from opprof.render.html.file_labels import FileLabels
from opprof.render.html.formulas import Column
from opprof.render.html.op_tables import OPS_NAMED
from opprof.render.html.sections import Section, grouping
from opprof.render.text.marks import OTHER_LINES
from opprof.render.text.memory_table import EARLIER, peak_phrase
from opprof.render.text.sheet import Sheet

_SIGNS = ((OTHER_LINES, "of several lines, the one that allocated most"),)
_LEGEND = ("What was allocated before the start, or by a rerun, is no part of the peak.",)


class _Entry(NamedTuple):
    usage: Usage
    site: Site


def _total(attribute: str) -> f.Formula:
    return f.total(attrgetter(f"site.{attribute}"))


def _is_new(entry: _Entry) -> bool:
    """What came before the start has no op and no line."""
    return bool(entry.site.allocated_blocks or not entry.site.earlier_bytes)


_ALLOCATED, _AT_PEAK, _EARLIER = map(_total, ("allocated_bytes", "at_peak_bytes", "earlier_bytes"))
_HELD = f.plus(_AT_PEAK, _EARLIER)
_OF_PEAK = f.over(_AT_PEAK, f.first(attrgetter("usage.peak_bytes")))
_AT_PEAK_COLUMNS = (f.figure("AtPeak", _AT_PEAK, units.size), f.figure("%", _OF_PEAK, units.percent))
_EARLIER_COLUMN = f.figure(
    EARLIER,
    f.when(_EARLIER, _EARLIER),
    units.size,
    meaning="what was alive at the peak but came before the start, or is mapped from a file",
)
_OTHER_COLUMNS = (
    f.figure("BlocksAtPeak", _total("at_peak_blocks"), units.count),
    f.figure("Allocated", _ALLOCATED, units.size),
    f.figure("Blocks", _total("allocated_blocks"), units.count),
    f.figure("AtEnd", _total("at_end_bytes"), units.size),
)


def site_dataset(number: int, contents: Contents, memory: Memory, files: FileLabels) -> Dataset:
    def named(key: str) -> Callable[[_Entry], str]:
        name_of = site_namer(key, contents.records)
        return lambda entry: name_of(entry.site)

    def of_new(name_of: Callable[[_Entry], str]) -> f.Field:
        return lambda entry: name_of(entry) if _is_new(entry) else None

    dimensions = [Dimension("op", of_new(named("op")))]
    dimensions.append(Dimension("line", of_new(lambda entry: files.first_line(entry.site.stack))))
    dimensions += [Dimension(key, named(key), key in TREE_KEYS) for key in TENSOR_KEYS if has_tensors(memory)]
    dimensions.append(Dimension("device", attrgetter("usage.device")))
    return Dataset(
        number, [_Entry(usage, site) for usage in memory.devices for site in usage.sites], dimensions
    )


def memory_sections(sites: Dataset, sheets: Sequence[Sheet]) -> Iterator[Section]:
    """`sheets` are the terminal's, for their words. Where there are tensors, their kinds come first."""
    names = {key: dimension.name_of for key, dimension in sites.dimensions.items()}
    ops = f.words("Name", f.listing(names["op"], f.most(attrgetter("site.allocated_bytes")), OPS_NAMED))
    source = f.among(attrgetter("site.stack"), f.costliest(names["line"], _ALLOCATED))
    place = f.words("FileName", source, signs=f.sign(OTHER_LINES, f.varies(names["line"])))
    mostly = [f.words("Mostly", f.when(_HELD, f.costliest(names["kind"], _HELD)))] if "kind" in names else []
    devices = (
        {"device": f.words("Device", f.first(names["device"]))} if len(sites.names("device")) > 1 else {}
    )

    def by(keys: Sequence[str], *texts: Column) -> dict[str, Any]:
        earlier = [_EARLIER_COLUMN] if keys[0] in TENSOR_KEYS else []
        return grouping(
            sites,
            " and ".join(keys),
            [*texts, *devices.values(), *_AT_PEAK_COLUMNS, *earlier, *_OTHER_COLUMNS],
            keys=[*keys, *devices],
            share=_OF_PEAK,
            rank=_HELD,
            tie_rank=_ALLOCATED,
            legend=_LEGEND,
        )

    def by_tensors(key: str) -> dict[str, Any]:
        return by([key], f.words("Name", f.first(names[key])), *(mostly if key != "kind" else ()))

    groupings = [by(["op", "line"], ops, place, *mostly), by(["op"], ops, place, *mostly)]
    groupings.append(by(["line"], place, ops, *mostly))
    groupings += [by_tensors(key) for key in TENSOR_KEYS if key in names and key != "kind"]
    table = {"sort": sheets[0].sort_column, "signs": _SIGNS, "rowsAtFirst": 12}
    heading, notes = sheets[0].heading, [note for sheet in sheets for note in sheet.notes]
    if mostly:
        yield Section(
            "kinds", "Memory by kind", "table", {**table, "groupings": [by_tensors("kind")]}, heading
        )
    yield Section(
        "memory", "Memory", "table", {**table, "groupings": groupings}, () if mostly else heading, notes
    )


def memory_courses(devices: Sequence[Usage]) -> list[dict[str, Any]]:
    return [
        {
            "device": usage.device,
            "peak": peak_phrase(usage),
            "peakBytes": usage.peak_bytes,
            "peakAtNs": usage.peak_at_ns,
            "stepNs": usage.step_ns,
            "most": [most_bytes for most_bytes, _ in usage.steps],
        }
        for usage in devices
        if usage.steps and usage.step_ns and usage.peak_bytes
    ]
