"""A PyTorch (Kineto) trace, in one pass: its GPU kernels, or its CPU ops."""

from typing import Any

from opprof.model.contents import Contents, Thread
from opprof.model.imported import API, COPY, KERNEL
from opprof.readers.gpu.launches import Launches
from opprof.readers.io.json_stream import CutOff, JsonStream
from opprof.readers.io.sorted_spool import SortedSpool
from opprof.readers.io.source import Source
from opprof.readers.request import CPU_OP, OPS, Request, imported_contents
from opprof.readers.traces.events import KINDS, LEGACY_CPU_PID, NO_ARGS, SCOPE, Event
from opprof.readers.traces.host_events import HostEvents
from opprof.readers.traces.nests import Nests

_FILE_KIND = "a PyTorch trace"
_MIXED_TIMES = "An op that started kernels has their time. Any other op has its time on the host."


def read_torch_trace(source: Source, request: Request) -> Contents:
    with SortedSpool() as spool:
        trace = _Trace(source, request, spool)
        try:
            trace.read()
        except CutOff:
            source.warn_cut_off()
        return trace.contents()


class _Trace:
    def __init__(self, source: Source, request: Request, spool: SortedSpool) -> None:
        self._source = source
        self._request = request
        self._stream = JsonStream(source)
        self._launches = Launches(source, request)
        self._wanted = None if request.ops is None else OPS[request.ops]
        # Kernels come last in a trace, so CPU ops are kept until one shows that they are not needed.
        self._host = HostEvents(source, spool) if self._wanted in (None, CPU_OP) else None
        self._kinds: set[str] = set()
        self._meta: dict[str, Any] = {}

    def read(self) -> None:
        stream = self._stream
        for key in stream.members() if stream.peek() == "{" else ["traceEvents"]:
            if key == "traceEvents":
                for block in stream.blocks(Event):
                    self._add(block)
            elif key == "distributedInfo" and stream.peek() == "{":
                info = stream.value()
                self._meta |= {
                    name: info[name] for name in ("rank", "world_size") if type(info.get(name)) is int
                }
            elif key == "host_name" and stream.peek() == '"':
                self._meta["host"] = stream.value()
            else:
                stream.skip()

    def _add(self, events: list[Event]) -> None:
        host, kinds, launches = self._host, self._kinds, self._launches
        for event in events:
            kind = KINDS.get(event.cat) if event.cat else CPU_OP if event.pid == LEGACY_CPU_PID else None
            if kind is None or event.ph != "X":
                continue
            if event.ts is None or event.dur is None or event.dur < 0:
                self._source.warn("Events without a start, or with no or a negative duration, were left out.")
                continue
            kinds.add(kind)
            if kind in (KERNEL, COPY):
                args = event.args or NO_ARGS
                device = event.pid if args.device is None else args.device
                duration_ns = round(event.dur * 1000)
                launches.add(kind, str(event.name), device, round(event.ts * 1000), duration_ns)
                if kind == KERNEL and self._wanted is None:
                    host = self._host = None
                if host is not None:
                    host.links.add_kernel(args, device, duration_ns)
            elif host is not None:
                host.add(kind, event, round(event.ts * 1000), round(event.dur * 1000))
            elif kind == API == self._wanted:
                launches.add(API, str(event.name), None, 0, round(event.dur * 1000))
        if host is not None:
            host.flush()

    def contents(self) -> Contents:
        source, kinds = self._source, self._kinds - {SCOPE}
        if not kinds and not source.is_cut_off:
            raise source.error(
                "it is a trace, but has no kernels or ops of PyTorch. "
                "If rocprof wrote it, give the .csv file beside it."
            )
        if self._wanted is None and KERNEL not in kinds and CPU_OP not in kinds:
            kinds.discard(API)
        kind = self._request.choose(source, kinds)
        more: dict[str, Any] = {"gpu_time": self._launches.gpu_time(), "meta": self._meta}
        if kind != CPU_OP or self._host is None:
            return imported_contents(source, _FILE_KIND, kind, kinds, self._launches.records()[kind], **more)

        nests = Nests(self._host)
        if nests.scopes_were_lost:
            source.warn("The record limit was reached, so some later calls lost their scope.")
        threads = [_thread(number, tid) for (_, tid), number in self._host.threads.items()]
        notes = [_MIXED_TIMES] if kinds & {KERNEL, COPY} else []
        return imported_contents(
            source, _FILE_KIND, kind, kinds, nests.records(), threads=threads, notes=notes, **more
        )


def _thread(number: int, tid: object) -> Thread:
    text = str(tid)
    return Thread(number, f"thread {text}", int(text) if text.isdecimal() and len(text) < 20 else None)
