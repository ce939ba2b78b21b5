"""The timeline of a merged profile, on one clock, and that of a selection."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.timeline import Timeline, Track


def merged_timeline(parts: Sequence[Contents], labels: Sequence[Mapping[str, Any]]) -> Timeline | None:
    """For the parts' records laid end to end. `labels` tell the parts apart."""
    timelines = [part.timeline for part in parts if part.timeline is not None]
    if not timelines:
        return None
    starts_ns = [timeline.began_at_unix_ns for timeline in timelines if timeline.began_at_unix_ns is not None]
    first_ns = min(starts_ns, default=0)
    tracks = []
    first_record = 0
    for part, own_labels in zip(parts, labels, strict=True):
        if (timeline := part.timeline) is not None:
            tracks += [
                replace(
                    track,
                    records=tuple([first_record + index for index in track.records]),
                    thread=None,
                    name=track_name(track, part),
                    offset_ns=track.offset_ns + (timeline.began_at_unix_ns or first_ns) - first_ns,
                    labels=FrozenDict({"pid": part.meta.get("pid"), **own_labels, **track.labels}),
                )
                for track in timeline.tracks
            ]
        first_record += len(part.records)
    return Timeline(tuple(tracks), sum(timeline.dropped for timeline in timelines), first_ns or None)


def selected_timeline(timeline: Timeline, kept_records: Sequence[int]) -> Timeline:
    """For a profile that has only these of its records."""
    positions = {record: position for position, record in enumerate(kept_records)}
    tracks = []
    for track in timeline.tracks:
        if events := [
            (positions[record], *times) for record, *times in track.events() if record in positions
        ]:
            records, start_ns, duration_ns = zip(*events, strict=True)
            tracks.append(replace(track, records=records, start_ns=start_ns, duration_ns=duration_ns))
    return replace(timeline, tracks=tuple(tracks))


def track_name(track: Track, contents: Contents) -> str:
    """The name of its thread."""
    named = (thread.name for thread in contents.threads if thread.id == track.thread)
    return track.name or next(named, None) or f"thread {track.os_id or track.thread or 0}"
