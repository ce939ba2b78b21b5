"""Keeps the records that belong to one group, such as a phase or a layer, and what else is known of it."""

from collections.abc import Callable
from dataclasses import replace

from opprof.analysis.categories.assignment import categorised
from opprof.analysis.table.grouping import group_namer, grouped
from opprof.analysis.timelines import selected_timeline
from opprof.errors import UsageError
from opprof.model.contents import Contents
from opprof.model.frozen import EMPTY, FrozenDict
from opprof.model.processes import SELECTION
from opprof.model.record import Record
from opprof.model.samples import Sample, Samples

_VALUES_LISTED = 12

# A sample has a stack and a scope, as a record does, but no op.
KEYS_OF_SAMPLES = ("line", "function", "scope")


def selected(contents: Contents, key: str, value: object) -> Contents:
    """`key` and `value` are as `group_by` takes the one and shows the other."""
    key, wanted = grouped(contents, key).group_by or key, str(value)
    contents = categorised(contents) if key == "category" else contents
    name_of = group_namer(contents, key)
    kept = [index for index, record in enumerate(contents.records) if name_of(record) == wanted]
    of_threads: dict[int | None, str] = {
        t.id: name_of(Record("", 0, 0, thread=t.id)) for t in contents.threads
    }
    if (key == "thread" or any(key in thread.labels for thread in contents.threads)) and all(
        name_of(record) == of_threads.get(record.thread) for record in contents.records
    ):
        part = _whole_threads(contents, {id for id, name in of_threads.items() if name == wanted})
        # A model's figures are its process's, whichever threads ran it.
        part = replace(part, models=None) if key == "thread" else part
    elif key in KEYS_OF_SAMPLES:
        part = _part_of_threads(contents, lambda sample: name_of(as_record(sample)) == wanted)
    else:
        # No sample belongs to such a group, but its ops lacked a CPU as often as their threads did.
        part = _part_of_threads(contents, lambda _: False)
    if not kept and not (part.samples and part.samples.entries):
        names = list(dict.fromkeys(map(name_of, contents.records)))
        listed = ", ".join(names[:_VALUES_LISTED]) + (", ..." if names[_VALUES_LISTED:] else "")
        raise UsageError(f"no record's {key} is {wanted!r}" + (f"; give one of {listed}." if names else "."))
    earlier = contents.meta.get(SELECTION)
    selection = FrozenDict({**(earlier if isinstance(earlier, dict) else {}), key: wanted})
    return replace(
        part,
        records=tuple(contents.records[index] for index in kept),
        meta=FrozenDict({**contents.meta, SELECTION: selection}),
        timeline=contents.timeline and selected_timeline(contents.timeline, kept),
        # These describe the whole run, or may point into the records by index.
        memory=None,
        extra=EMPTY,
    )


def as_record(sample: Sample) -> Record:
    """For naming its group."""
    return Record("", 0, sample.ns, stack=sample.stack, scope=sample.scope, thread=sample.thread)


def _whole_threads(contents: Contents, ids: set[int | None]) -> Contents:
    """As a rank is. Its wall time, budget and scopes stay true."""
    samples = contents.samples and replace(
        _kept_samples(contents.samples, lambda sample: sample.thread in ids),
        threads=tuple(entry for entry in contents.samples.threads if entry.thread in ids),
    )
    return replace(
        contents,
        threads=tuple(thread for thread in contents.threads if thread.id in ids),
        samples=samples,
        scopes=contents.scopes and tuple(time for time in contents.scopes if time.thread in ids),
        models=tuple(run for run in contents.models or () if run.thread in ids) or None,
    )


def _part_of_threads(contents: Contents, is_kept: Callable[[Sample], bool]) -> Contents:
    """The threads' and scopes' wall times are not those of the part."""
    if samples := contents.samples:
        parts = tuple(replace(thread, ops_ns=None, is_part=True) for thread in samples.threads_by_id.values())
        samples = replace(_kept_samples(samples, is_kept), threads=parts)
    threads = tuple(
        replace(thread, wall_ns=None, extra_ns=None, import_ns=None) for thread in contents.threads
    )
    return replace(contents, threads=threads, samples=samples, scopes=None, models=None)


def _kept_samples(samples: Samples, is_kept: Callable[[Sample], bool]) -> Samples:
    kept = [index for index, sample in enumerate(samples.entries) if is_kept(sample)]
    positions = {index: position for position, index in enumerate(kept)}
    tracks = []
    for track in samples.spans:
        if spans := [(positions[entry], *times) for entry, *times in track.spans() if entry in positions]:
            entries, start_ns, duration_ns = zip(*spans, strict=True)
            tracks.append(replace(track, entries=entries, start_ns=start_ns, duration_ns=duration_ns))
    return replace(samples, entries=tuple(samples.entries[index] for index in kept), spans=tuple(tracks))
