"""Lays a track's calls out in lanes, nested in their scopes, as a Chrome trace needs them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opprof.model.record import Record
from opprof.model.timeline import Track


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
