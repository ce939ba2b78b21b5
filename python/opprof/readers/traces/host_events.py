"""Puts a trace's ops, scopes, Python frames and API calls in order of time, whatever order the file has."""

from collections.abc import Iterator
from typing import Any

from opprof.readers.gpu.durations import MAX_ROWS
from opprof.readers.io.sorted_spool import SortedSpool
from opprof.readers.io.source import Source
from opprof.readers.traces.calls import Call
from opprof.readers.traces.links import NO_ID, Links

MAX_DESCRIBED_CALLS = 65_536
SCOPES_LOST = "The record limit was reached, so some later calls lost their scope."

# What a span of a thread's time is. Its value is a `Call`, a name, a `Frame` and a name, in this order.
OP, SCOPE, FRAME, API_CALL = range(4)

# The start, minus the duration, the position in the file, the thread, the span's number, and a link:
# an API call's launcher, or the id by which kernels name any other span.
HostEvent = tuple[int, int, int, int, int, int]


class HostEvents:
    def __init__(self, source: Source, spool: SortedSpool) -> None:
        self.links = Links()
        # By process and thread id. A profile keeps the number 0 for threads that have ended.
        self.threads: dict[tuple[object, object], int] = {}
        self.spans: list[tuple[int, Any]] = []  # By number.
        self._numbers: dict[tuple[int, Any], int] = {}
        self._source = source
        self._spool = spool
        self._count = 0

    def number_of(self, kind: int, value: Any) -> int:
        """`NO_ID` for a span that must be left out."""
        number = self._numbers.get((kind, value))
        if number is not None:
            return number
        if len(self.spans) >= MAX_DESCRIBED_CALLS:
            if kind in (SCOPE, FRAME):
                self._source.warn(SCOPES_LOST)
                return NO_ID
            if kind == OP and value != (plain := Call(value.name, value.library, value.nesting)):
                self._source.warn(
                    f"Past {MAX_DESCRIBED_CALLS:,} different calls, new ones lost their shapes."
                )
                return self.number_of(OP, plain)
        if len(self.spans) >= MAX_ROWS:
            raise self._source.error(f"it has more than {MAX_ROWS:,} different ops, the limit.")
        self.spans.append((kind, value))
        return self._numbers.setdefault((kind, value), len(self._numbers))

    def add(
        self,
        number: int,
        thread_id: tuple[object, object],
        start_ns: int,
        end_ns: int,
        link: int | None = None,
        is_inner_first: bool = False,
    ) -> None:
        """Of two spans with the same times, the first that is added is the outer, unless `is_inner_first`."""
        if number == NO_ID:
            return
        thread = self.threads.get(thread_id) or self.threads.setdefault(thread_id, len(self.threads) + 1)
        self._count += 1
        position = -self._count if is_inner_first else self._count
        if self.spans[number][0] == API_CALL:
            link = self.links.add_call(link or NO_ID, start_ns, thread)
            # It lies inside any op with the same times.
            position += 1 << 62
        self._spool.append((start_ns, start_ns - end_ns, position, thread, number, link or 0))

    def __iter__(self) -> Iterator[HostEvent]:
        return iter(self._spool)
