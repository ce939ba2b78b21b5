"""Any tool's trace of a host and its GPUs. A reader adds the events, and this makes the profile."""

from collections.abc import Iterable
from typing import Any

from opprof.model import units
from opprof.model.contents import Contents, Thread
from opprof.model.imported import API, COPY, KERNEL, RANGE
from opprof.model.record import HOST_DEVICE, Record
from opprof.readers.gpu.activity import GRAPH, gpu_activities
from opprof.readers.gpu.timed_calls import TimedCalls
from opprof.readers.io.sorted_spool import SortedSpool
from opprof.readers.io.source import Source
from opprof.readers.request import CPU_OP, OPS, Request, imported_contents
from opprof.readers.traces.calls import Call
from opprof.readers.traces.host_events import API_CALL, OP, SCOPE, HostEvents
from opprof.readers.traces.host_walk import HostWalk
from opprof.readers.traces.kernel_records import records_in_context
from opprof.readers.traces.nests import Nests

BAD_TIMES = "Events without a start, or with no or a negative duration, were left out."
_MIXED_TIMES = "An op that started kernels has their time. Any other op has its time on the host."
_FIRST_LINES = "The trace gives the line on which a function begins, not the line of the call in it."

ThreadId = tuple[object, object]  # The process and the thread.


class Trace:
    def __init__(self, source: Source, request: Request, spool: SortedSpool) -> None:
        self.source = source
        self.request = request
        self.host = HostEvents(source, spool)
        self.on_device = TimedCalls(source)
        self.kinds: set[str] = set()
        self.meta: dict[str, Any] = {}
        self._host_rows = TimedCalls(source)  # The API calls or ranges, if they were asked for.
        self._wanted = None if request.ops is None else OPS[request.ops]

    def add_device_work(
        self,
        kind: str,
        name: str,
        device: object,
        stream: object,
        start_ns: int,
        end_ns: int,
        correlation: int | None,
        op_id: int | None = None,
    ) -> None:
        self.kinds.add(kind)
        self.on_device.add(kind, name, device, stream, start_ns, end_ns)
        self.host.links.add_device_work(correlation, op_id)

    def add_op(
        self,
        call: Call,
        thread: ThreadId,
        start_ns: int,
        end_ns: int,
        link: int | None = None,
        *,
        is_inner_first: bool = False,
    ) -> None:
        self.kinds.add(CPU_OP)
        self.host.add(self.host.number_of(OP, call), thread, start_ns, end_ns, link, is_inner_first)

    def add_api_call(self, name: str, thread: ThreadId, start_ns: int, end_ns: int, link: int | None) -> None:
        self.add_host_row(API, name, start_ns, end_ns)
        self.host.add(self.host.number_of(API_CALL, name), thread, start_ns, end_ns, link)

    def add_range(
        self, name: str, thread: ThreadId, start_ns: int, end_ns: int, link: int | None = None
    ) -> None:
        self.add_host_row(RANGE, name, start_ns, end_ns)
        self.host.add(self.host.number_of(SCOPE, name), thread, start_ns, end_ns, link)

    def add_host_row(self, kind: str, name: str, start_ns: int, end_ns: int) -> None:
        """For the table of API calls or of ranges alone: it gives no kernel its context."""
        self.kinds.add(kind)
        if kind == self._wanted:
            self._host_rows.add(kind, name, None, None, start_ns, end_ns)

    def name_gpus(self, names: Iterable[object]) -> None:
        """A profile has one GPU's name, so a mixed machine's has none."""
        if len(distinct := {name for name in names if isinstance(name, str) and name}) == 1:
            self.meta["gpu"] = distinct.pop()

    def contents(self, file_kind: str) -> Contents:
        kinds, links = self.kinds - {GRAPH}, self.host.links
        kind = self.request.choose(self.source, kinds)
        links.resolve()
        more: dict[str, Any] = {"meta": self.meta}
        if self.on_device.keys:
            gpus = gpu_activities(self.on_device, self.request.category_of, links.launches_ns())
            walk = HostWalk(self.source, self.host, gpus)
            more["gpu_time"] = [gpu.gpu_time(walk.activity) for gpu in gpus]
            del gpus  # Their columns are large.
        if kind in (KERNEL, COPY):
            records = records_in_context(self.on_device, walk, kind)
            more["notes"] = [_FIRST_LINES] if any(record.stack for record in records) else []
        elif kind == CPU_OP:
            records = Nests(self.host, self.on_device).records()
            used = {record.thread for record in records}
            more["threads"] = [_thread(n, tid) for (_, tid), n in self.host.threads.items() if n in used]
            more["notes"] = self._notes_on_device_time(records) if self.on_device.keys else []
        else:
            records = self._host_rows.records()[kind]
        return imported_contents(self.source, file_kind, kind, kinds, records, **more)

    def _notes_on_device_time(self, records: list[Record]) -> list[str]:
        total_ns = int((self.on_device.ends_ns - self.on_device.starts_ns).sum())
        rest_ns = total_ns - sum(record.share_ns for record in records if record.device != HOST_DEVICE)
        rest = f"{units.duration(rest_ns)} of kernels and copies belong to no op, and are in no row."
        return [_MIXED_TIMES, rest] if rest_ns > 0 else [_MIXED_TIMES]


def _thread(number: int, tid: object) -> Thread:
    text = str(tid)
    return Thread(number, f"thread {text}", int(text) if text.isdecimal() and len(text) < 20 else None)
