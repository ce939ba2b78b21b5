"""Puts a trace's CPU ops, scopes and launches in order of thread and time, whatever order the file has."""

import re
from collections.abc import Iterator

from opprof.model.imported import API
from opprof.readers.gpu.durations import MAX_ROWS
from opprof.readers.io.sorted_spool import SortedSpool
from opprof.readers.io.source import Source
from opprof.readers.traces.calls import Call, describe
from opprof.readers.traces.events import NO_ARGS, SCOPE, Event
from opprof.readers.traces.kernel_links import KernelLinks

MAX_DESCRIBED_CALLS = 65_536
_MAX_RAW_EVENTS = 20_000
_STEP = re.compile(r"ProfilerStep#\d+")

# In place of a call's number: an API call that starts a kernel, and any other.
LAUNCH, OTHER_API = -1, -2

# The thread, the start, minus the duration, the position in the file, the call's number, and a kernel link.
HostEvent = tuple[int, int, int, int, int, int]


class HostEvents:
    def __init__(self, source: Source, spool: SortedSpool) -> None:
        self.links = KernelLinks()
        self.threads: dict[tuple[object, object], int] = {}
        # Each with its number. A scope is its name alone.
        self.calls: dict[Call | str, int] = {}
        self._source = source
        self._spool = spool
        self._by_raw_event: dict[tuple[object, ...], int] = {}
        self._waiting: list[HostEvent] = []
        self._count = 0

    def add(self, kind: str, event: Event, start_ns: int, duration_ns: int) -> None:
        args = event.args or NO_ARGS
        if kind == API:
            if not args.correlation:
                return
            self.links.add_launch(args.correlation)
            number, link = LAUNCH if "Launch" in str(event.name) else OTHER_API, args.correlation
            # A point in its middle is inside its op, however the times were rounded.
            start_ns, duration_ns = start_ns + duration_ns // 2, 0
        else:
            dims = bytes(args.dims or args.old_dims)
            raw = (kind, event.name, dims, bytes(args.types), bytes(args.strides), bytes(args.values))
            known = self._by_raw_event.get(raw)
            number = self._number(*raw) if known is None else known
            link = args.external_id or 0
        thread = self.threads.get((event.pid, event.tid)) or self._new_thread(event)
        self._count += 1
        # Of two ops with the same times the outer comes first, but in the oldest layout last.
        position = -self._count if event.cat == "Operator" else self._count
        self._waiting.append((thread, start_ns, -duration_ns, position, number, link))

    def flush(self) -> None:
        self._spool.extend(self._waiting)
        self._waiting.clear()

    def __iter__(self) -> Iterator[HostEvent]:
        self.flush()
        return iter(self._spool)

    def _number(self, kind: str, name: str | int, *recorded: bytes) -> int:
        if len(self._by_raw_event) >= _MAX_RAW_EVENTS:
            self._by_raw_event.clear()
        if len(self.calls) >= MAX_ROWS:
            raise self._source.error(f"it has more than {MAX_ROWS:,} different ops, the limit.")
        call = _call_or_scope(kind, str(name), recorded)
        if isinstance(call, Call) and len(self.calls) >= MAX_DESCRIBED_CALLS and call not in self.calls:
            self._source.warn(f"Past {MAX_DESCRIBED_CALLS:,} different calls, new ones lost their shapes.")
            call = Call(call.name)
        number = self._by_raw_event[(kind, name, *recorded)] = self.calls.setdefault(call, len(self.calls))
        return number

    def _new_thread(self, event: Event) -> int:
        # A profile keeps the id 0 for threads that have ended.
        self.threads[event.pid, event.tid] = len(self.threads) + 1
        return len(self.threads)


def _call_or_scope(kind: str, name: str, recorded: tuple[bytes, ...]) -> Call | str:
    if _STEP.fullmatch(name):
        return "ProfilerStep"
    # Gloo does its work on threads of its own, and marks it as a user would.
    return name if kind == SCOPE and not name.startswith("gloo:") else describe(name, *recorded)
