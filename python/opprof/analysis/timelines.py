"""Puts several processes' timelines on one clock, and nests a track's events in their scopes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.record import Record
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


class Span(NamedTuple):
    """A call, or else a scope."""

    start_ns: int
    end_ns: int
    record: int | None
    scope: str | None = None


def lanes_of(track: Track, records: Sequence[Record]) -> list[list[Span]]:
    """In a lane any two spans are apart or one inside the other, the outer first.

    Only calls that overlap in part, as coroutines' can, need more than one lane.
    """
    calls = sorted(
        # Of two that span the same time, the outer one ended later.
        (Span(start_ns, start_ns + ns, record) for record, start_ns, ns in reversed(list(track.events()))),
        key=lambda span: (span.start_ns, -span.end_ns),
    )
    lanes: list[_Lane] = []
    for call in calls:
        lane = next((lane for lane in lanes if lane.has_room_for(call)), None)
        if lane is None:
            lanes.append(lane := _Lane())
        lane.add(call, records[call.record or 0].scope)
    return [list(lane.finished()) for lane in lanes]


@dataclass
class _OpenScope:
    name: str
    start_ns: int
    end_ns: int


class _Lane:
    """Scopes leave no events, so each is drawn from its first call to the last of those that follow on."""

    def __init__(self) -> None:
        self._spans: list[Span | _OpenScope] = []
        self._scopes: list[_OpenScope] = []
        self._path: tuple[str, ...] = ()
        self._calls: list[tuple[int, int]] = []  # Each open one's end, and how many scopes lie outside it.

    def has_room_for(self, call: Span) -> bool:
        while self._calls and self._calls[-1][0] <= call.start_ns:
            _, outer_scopes = self._calls.pop()
            self._close_scopes(outer_scopes)
        return not self._calls or call.end_ns <= self._calls[-1][0]

    def add(self, call: Span, path: tuple[str, ...]) -> None:
        if path != self._path:
            kept = 0
            while kept < min(len(path), len(self._path)) and path[kept] == self._path[kept]:
                kept += 1
            # A scope around a call that is still open cannot end here.
            self._close_scopes(max(kept, self._calls[-1][1] if self._calls else 0))
            for name in path[kept:]:
                self._scopes.append(scope := _OpenScope(name, call.start_ns, call.end_ns))
                self._spans.append(scope)
                self._path += (name,)
        for scope in self._scopes:
            scope.end_ns = max(scope.end_ns, call.end_ns)
        self._spans.append(call)
        self._calls.append((call.end_ns, len(self._scopes)))

    def finished(self) -> Iterator[Span]:
        for span in self._spans:
            yield span if isinstance(span, Span) else Span(span.start_ns, span.end_ns, None, span.name)

    def _close_scopes(self, kept: int) -> None:
        if kept < len(self._scopes):
            del self._scopes[kept:]
            self._path = self._path[:kept]
