"""Streams a file in Chrome's event format into a `Trace`. Each tool has a dialect of it."""

from collections import Counter
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta

from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.imported import COPY, KERNEL
from opprof.readers.io.json_stream import CutOff, JsonStream
from opprof.readers.io.numbers import MAX_NUMBER
from opprof.readers.io.sorted_spool import SortedSpool
from opprof.readers.io.source import Source
from opprof.readers.request import CPU_OP, Request
from opprof.readers.traces.trace import BAD_TIMES, Trace

_MAX_US = MAX_NUMBER // 1000
_Microseconds = (
    Annotated[int, Meta(ge=-_MAX_US, le=_MAX_US)] | Annotated[float, Meta(ge=-_MAX_US, le=_MAX_US)]
)
Id = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_UNREAD_KINDS_NAMED = 8


class Event(msgspec.Struct, gc=False):
    """A dialect adds `args`."""

    ph: str | None = None
    cat: str | None = None
    name: str | int = ""
    pid: int | str | None = None
    tid: int | str | None = None
    # Microseconds, whatever the trace's displayTimeUnit says.
    ts: _Microseconds | None = None
    dur: _Microseconds | None = None


class Dialect:
    file_kind: ClassVar[str]
    event_type: ClassVar[type[Event]]
    if_empty: ClassVar[str]  # The error for a trace with no kernels or ops.

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.unread_calls: Counter[str] = Counter()
        self.unread_ns: Counter[str] = Counter()

    def add(self, event: Any, start_ns: int, end_ns: int) -> None:
        """An event with a duration."""
        raise NotImplementedError

    def add_metadata(self, event: Any) -> None:
        """An event that names a process or a thread."""

    def read_section(self, key: str, stream: JsonStream) -> None:
        stream.skip()

    def leave_out(self, kind: str, duration_ns: int) -> None:
        if kind not in self.unread_calls and len(self.unread_calls) >= _UNREAD_KINDS_NAMED:
            kind = "other kinds"
        self.unread_calls[kind] += 1
        self.unread_ns[kind] += duration_ns


def read_chrome_trace(source: Source, request: Request, dialect_type: type[Dialect]) -> Contents:
    with SortedSpool() as spool:
        trace = Trace(source, request, spool)
        dialect = dialect_type(trace)
        try:
            _read(JsonStream(source), dialect)
        except CutOff:
            source.warn_cut_off()
        unread = [
            f"{kind[:60]} ({units.counted(dialect.unread_calls[kind], 'event')}, {units.duration(time_ns)})"
            for kind, time_ns in dialect.unread_ns.most_common()
        ]
        if unread:
            source.warn(f"Not read, and in no total: {units.listed(unread)}.")
        if not (trace.kinds if request.ops else trace.kinds & {KERNEL, CPU_OP, COPY}):
            if not source.is_cut_off:
                raise source.error(" ".join([dialect.if_empty, *source.warnings]))
            trace.kinds.clear()
        return trace.contents(dialect.file_kind)


def _read(stream: JsonStream, dialect: Dialect) -> None:
    add = dialect.add
    for key in stream.members() if stream.peek() == "{" else ["traceEvents"]:
        if key != "traceEvents":
            dialect.read_section(key, stream)
            continue
        for block in stream.blocks(dialect.event_type):
            for event in block:
                if event.ph == "M":
                    dialect.add_metadata(event)
                elif event.ph != "X":
                    continue
                elif event.ts is None or event.dur is None or event.dur < 0:
                    dialect.trace.source.warn(BAD_TIMES)
                else:
                    start_ns = round(event.ts * 1000)
                    add(event, start_ns, start_ns + round(event.dur * 1000))
