"""The trace.json.gz of JAX's profiler: XLA's ops on the CPU, or the kernels on its GPUs' streams."""

import re

import msgspec

from opprof.model.imported import COPY, KERNEL, RANGE
from opprof.readers.traces.calls import LEAF, OPEN, Call
from opprof.readers.traces.chrome import Dialect, Event, Id
from opprof.readers.traces.host_events import OP
from opprof.readers.traces.trace import Trace

_LIBRARY = "jax"
# XLA's converter keeps this many events, and says nothing of the rest.
_MOST_EVENTS = 1_000_000
_DEVICE = re.compile(r"/device:(\w+):(\d+)")
_STREAM = re.compile(r"Stream #(\d+)")
_NUMBER = re.compile(r"(\.\d+|\.clone)+$")
_RUN_OTHER_OPS = ("while", "conditional", "cond", "call")


class _Args(msgspec.Struct, gc=False):
    name: str | int | None = None
    hlo_op: str | None = None
    hlo_module: str | None = None
    correlation_id: Id | None = None
    memcpy_details: str | None = None
    memset_details: str | None = None


class _Event(Event, gc=False):
    args: _Args = msgspec.field(default_factory=_Args)


class JaxDialect(Dialect):
    file_kind = "a JAX trace"
    event_type = _Event
    if_empty = (
        "it is a JAX trace with no op on a CPU or GPU. Call block_until_ready() before the trace stops."
    )

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._devices: dict[object, re.Match[str] | None] = {}
        self._streams: dict[tuple[object, object], re.Match[str] | None] = {}
        self._events = 0

    def add_metadata(self, event: _Event) -> None:
        if event.name == "process_name":
            self._devices[event.pid] = _DEVICE.search(str(event.args.name))
        elif event.name == "thread_name":
            self._streams[event.pid, event.tid] = _STREAM.match(str(event.args.name))

    def add(self, event: _Event, start_ns: int, end_ns: int) -> None:
        trace, name, args, thread = self.trace, str(event.name), event.args, (event.pid, event.tid)
        self._events += 1
        if self._events == _MOST_EVENTS:
            trace.source.warn("JAX writes a million events at most, so this trace may lack the run's end.")
        if device := self._devices.get(event.pid):
            if device[1] != "GPU":
                self.leave_out(f"events on a {device[1]}", end_ns - start_ns)
            # A GPU's other tracks, such as "XLA Ops", show the same kernels again.
            elif stream := self._streams.get(thread):
                self._add_device_work(name, args, device[2], stream[1], start_ns, end_ns)
        elif args.correlation_id:
            trace.add_api_call(name, thread, start_ns, end_ns, args.correlation_id)
        elif args.hlo_op:
            trace.add_op(_call(args), thread, start_ns, end_ns)
        elif not name.startswith(("$", "end: ", "ThreadpoolListener")):
            # The user's annotations cannot be told from XLA's own, and the ops run on other threads.
            trace.add_host_row(RANGE, name, start_ns, end_ns)

    def _add_device_work(
        self, name: str, args: _Args, gpu: str, stream: str, start_ns: int, end_ns: int
    ) -> None:
        kind = COPY if args.memcpy_details or args.memset_details or name.startswith("Memcpy") else KERNEL
        self.trace.add_device_work(kind, name, gpu, stream, start_ns, end_ns, args.correlation_id)
        if args.hlo_op:
            self.trace.host.links.name_last_op(self.trace.host.number_of(OP, _call(args)))


def _call(args: _Args) -> Call:
    """`dot.3` of the function `jit_f` is the op `dot`, in the scope `jit_f/dot.3`."""
    instruction = args.hlo_op or ""
    op = _NUMBER.sub("", instruction[:400]) or instruction
    # On a GPU, `name` has the user's named scopes, as in jit(f)/layer/dot_general.
    named = args.name.split("/")[:-1][:32] if isinstance(args.name, str) and "/" in args.name else None
    scope = tuple(filter(None, (*(named or [args.hlo_module or ""]), instruction)))
    return Call(op, _LIBRARY, OPEN if op in _RUN_OTHER_OPS else LEAF, scope=scope)
