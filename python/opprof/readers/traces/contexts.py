"""Follows which ops, scopes and Python frames are open on each thread, as a trace's time goes by."""

from itertools import islice
from typing import NamedTuple

from opprof.model.gpu_waits import Activity
from opprof.model.record import Frame
from opprof.readers.io.source import Source
from opprof.readers.traces.calls import OWNER, Call
from opprof.readers.traces.host_events import API_CALL, FRAME, OP, SCOPE, SCOPES_LOST, HostEvents
from opprof.readers.traces.links import NO_ID

MAX_DEPTH = 32
MAX_CONTEXTS = 65_536
_STATES_KEPT = 1 << 14
_AUTOGRAD = "autograd::engine"


class Context(NamedTuple):
    call: Call | None = None
    scope: tuple[str, ...] = ()
    frame: Frame | None = None

    def activity(self, name: str | None, time_ns: int) -> Activity:
        op, source = self.call and self.call.name, self.frame and self.frame.source
        return Activity(time_ns, name, op or None, "/".join(self.scope) or None, source or None)


class OpenSpans:
    """One thread's. Ranges and frames need not nest, so each kind is kept apart, in order of the starts."""

    __slots__ = ("by_kind", "is_autograd", "process")

    def __init__(self, process: object) -> None:
        self.process = process
        # The span's number, by the event's position in the file.
        self.by_kind: tuple[dict[int, int], ...] = ({}, {}, {}, {})
        self.is_autograd = False


class Contexts:
    """Numbers each context that is asked for. The empty one is 0."""

    def __init__(self, source: Source, events: HostEvents) -> None:
        self.all = [Context()]
        self.threads = {thread: OpenSpans(process) for (process, _), thread in events.threads.items()}
        self._source = source
        self._spans = events.spans
        self._owns = [kind == OP and value.nesting == OWNER for kind, value in events.spans]
        self._numbers: dict[tuple[int, tuple[int, ...], int], int] = {(NO_ID, (), NO_ID): 0}
        self._by_state: dict[tuple[int, ...], tuple[int, str | None]] = {}
        # In each process, the last thread other than autograd's to launch work: it is the one in backward().
        self._callers: dict[object, OpenSpans] = {}

    def at_launch(self, thread: OpenSpans) -> tuple[int, int]:
        """The context's number, and the position in the file of its op's event."""
        ops = thread.by_kind[OP]
        if ops and self._spans[next(iter(ops.values()))][1].name.startswith(_AUTOGRAD):
            thread.is_autograd = True
        elif not thread.is_autograd or thread.by_kind[SCOPE] or thread.by_kind[FRAME]:
            # On the CPU, and with autograd's threads off, the caller runs the backward pass itself.
            thread.is_autograd = False
            self._callers[thread.process] = thread
        return self._context(thread)

    def of_op(self, op: int) -> int:
        return self._new(op, (), NO_ID)

    def in_gap(self, thread: OpenSpans) -> tuple[int, str | None]:
        """The context's number, and the API call that the thread is in, unless that is a launch."""
        if not any(thread.by_kind):
            # It has not been handed its work yet.
            thread = self._callers.get(thread.process, thread)
        ops, scopes, frames, calls = thread.by_kind
        # A busy host comes to the same few states again and again.
        if thread.is_autograd or len(ops) + len(scopes) + len(frames) + len(calls) > 2 * MAX_DEPTH:
            return self._in_gap(thread)
        state = (*ops.values(), *scopes.values(), *frames.values(), *calls.values())
        if (found := self._by_state.get(state)) is None:
            if len(self._by_state) >= _STATES_KEPT:
                self._by_state.clear()
            found = self._by_state[state] = self._in_gap(thread)
        return found

    def _in_gap(self, thread: OpenSpans) -> tuple[int, str | None]:
        calls = thread.by_kind[API_CALL]
        name = self._spans[next(iter(calls.values()))][1] if calls else None
        is_part_of_op = name and "Launch" in name and thread.by_kind[OP]
        return self._context(thread)[0], None if is_part_of_op else name

    def _context(self, thread: OpenSpans) -> tuple[int, int]:
        # As for live ops, the outermost op with a cost model owns the work. Failing that, the innermost.
        position, op = 0, NO_ID
        for position, op in islice(thread.by_kind[OP].items(), MAX_DEPTH):  # noqa: B007
            if self._owns[op]:
                break
        scopes, frames = tuple(islice(thread.by_kind[SCOPE].values(), MAX_DEPTH)), thread.by_kind[FRAME]
        if thread.is_autograd and (caller := self._callers.get(thread.process, thread)) is not thread:
            scopes = (*islice(caller.by_kind[SCOPE].values(), MAX_DEPTH), *scopes)[:MAX_DEPTH]
            frames = frames or caller.by_kind[FRAME]
        key = op, scopes, next(reversed(frames.values()), NO_ID)
        number = self._numbers.get(key)
        return self._new(*key) if number is None else number, position

    def _new(self, op: int, scopes: tuple[int, ...], frame: int) -> int:
        if len(self.all) >= MAX_CONTEXTS and (scopes or frame != NO_ID):
            self._source.warn(SCOPES_LOST)
            scopes, frame = (), NO_ID
        number = self._numbers.setdefault((op, scopes, frame), len(self.all))
        if number == len(self.all):
            call, line = (None if span == NO_ID else self._spans[span][1] for span in (op, frame))
            path = (*(self._spans[scope][1] for scope in scopes), *(call.scope if call else ()))
            self.all.append(Context(call, path, line))
        return number
