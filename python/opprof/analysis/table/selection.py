"""Keeps the records that belong to one group, such as a phase or a layer."""

from dataclasses import replace

from opprof.analysis.table.grouping import group_namer, grouped
from opprof.analysis.timelines import selected_timeline
from opprof.errors import UsageError
from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict

_VALUES_LISTED = 12


def selected(contents: Contents, key: str, value: object) -> Contents:
    """`key` and `value` are as `group_by` takes the one and shows the other."""
    name_of = group_namer(contents, grouped(contents, key).group_by or key)
    kept = [index for index, record in enumerate(contents.records) if name_of(record) == str(value)]
    records = tuple(contents.records[index] for index in kept)
    if not records:
        names = list(dict.fromkeys(map(name_of, contents.records)))
        listed = ", ".join(names[:_VALUES_LISTED]) + (", ..." if names[_VALUES_LISTED:] else "")
        raise UsageError(
            f"no record's {key} is {str(value)!r}" + (f"; give one of {listed}." if names else ".")
        )
    # Other sections may point into the records by index, and the wall time is not that of a part.
    threads = tuple(replace(thread, wall_ns=None, extra_ns=None) for thread in contents.threads)
    timeline = contents.timeline and selected_timeline(contents.timeline, kept)
    return replace(
        contents, records=records, threads=threads, timeline=timeline, memory=None, extra=FrozenDict()
    )
