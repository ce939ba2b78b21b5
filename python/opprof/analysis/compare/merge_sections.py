"""Pools the sections `samples`, `scopes` and `models`. Only the ids of their threads change."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.model_run import ModelRun
from opprof.model.samples import Sample, SampledThread, Samples, ScopeTime, SpanTrack

NewIds = Sequence[Mapping[Any, Any]]  # For each part, its threads' new ids by their old ones.


def merged_samples(
    parts: Sequence[Contents], new_ids: NewIds, labels: Sequence[FrozenDict], began_at_unix_ns: int | None
) -> Samples | None:
    """`labels` tell the parts apart, and `began_at_unix_ns` is the start of the merged timeline."""
    sections = [part.samples for part in parts if part.samples is not None]
    if not sections:
        return None
    entries: list[Sample] = []
    threads: list[SampledThread] = []
    tracks: list[SpanTrack] = []
    for part, ids, own_labels in zip(parts, new_ids, labels, strict=True):
        if part.samples is None:
            continue
        own_start_ns = part.timeline and part.timeline.began_at_unix_ns
        delay_ns = own_start_ns - began_at_unix_ns if own_start_ns and began_at_unix_ns else 0
        tracks += [
            replace(
                track,
                thread=ids[track.thread],
                entries=tuple([len(entries) + index for index in track.entries]),
                offset_ns=track.offset_ns + delay_ns,
                labels=FrozenDict({"pid": part.meta.get("pid"), **own_labels, **track.labels}),
            )
            for track in part.samples.spans
        ]
        entries += [sample._replace(thread=ids[sample.thread]) for sample in part.samples.entries]
        # The ops of the ended threads, which have the id 0, are known only from their records.
        threads += [
            replace(entry, thread=ids[entry.thread], ops_ns=entry.ops_ns if entry.thread else None)
            for entry in part.samples.threads
        ]
    rates = {section.rate for section in sections}
    return Samples(
        entries=tuple(entries),
        threads=tuple(threads),
        rate=rates.pop() if len(rates) == 1 else None,
        spans=tuple(tracks),
        dropped_spans=sum(section.dropped_spans for section in sections),
    )


def merged_model_runs(parts: Sequence[Contents], new_ids: NewIds) -> tuple[ModelRun, ...] | None:
    runs = (
        replace(run, thread=ids.get(run.thread))
        for part, ids in zip(parts, new_ids, strict=True)
        for run in part.models or ()
    )
    return tuple(runs) or None


def merged_scopes(parts: Sequence[Contents], new_ids: NewIds) -> tuple[ScopeTime, ...] | None:
    """A sum that lacks the scopes of an older file would be too low, and is not given."""
    untimed = [part for part in parts if part.scopes is None]
    if len(untimed) == len(parts) or any(record.scope for part in untimed for record in part.records):
        return None
    return tuple(
        replace(time, thread=ids[time.thread])
        for part, ids in zip(parts, new_ids, strict=True)
        for time in part.scopes or ()
    )
