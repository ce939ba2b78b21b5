"""The kernel dispatches in rocprofv3's results.json."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated

import msgspec

from opprof.model.contents import Contents
from opprof.model.imported import KERNEL
from opprof.readers.gpu.activity import gpu_times_of
from opprof.readers.gpu.timed_calls import TimedCalls
from opprof.readers.io.json_stream import CutOff, JsonStream
from opprof.readers.io.numbers import MAX_NUMBER
from opprof.readers.io.sorted_spool import SortedSpool
from opprof.readers.io.source import Source
from opprof.readers.request import Request, imported_contents

_Timestamp = Annotated[int, msgspec.Meta(ge=0, le=MAX_NUMBER)]


class _Handle(msgspec.Struct):
    handle: int


class _Agent(msgspec.Struct):
    id: _Handle
    logical_node_id: int | None = None


class _Symbol(msgspec.Struct):
    kernel_id: int
    kernel_name: str = ""
    formatted_kernel_name: str = ""


class _DispatchInfo(msgspec.Struct):
    kernel_id: int
    agent_id: _Handle
    queue_id: _Handle | None = None


class _Dispatch(msgspec.Struct):
    start_timestamp: _Timestamp
    end_timestamp: _Timestamp
    dispatch_info: _DispatchInfo


def read_rocprof_json(source: Source, request: Request) -> Contents:
    stream = JsonStream(source)
    calls = TimedCalls(source)
    try:
        for _ in _only(stream, "rocprofiler-sdk-tool"):
            for _ in stream.elements():
                _read_process(stream, calls)
    except CutOff:
        source.warn_cut_off()
    records = calls.records()
    if not records and not source.is_cut_off:
        raise source.error("it has no kernel dispatches. Run rocprofv3 with --kernel-trace.")
    kind = request.choose(source, records)
    return imported_contents(
        source,
        "rocprofv3's JSON",
        kind,
        records,
        records[kind],
        gpu_time=gpu_times_of(calls, request.category_of),
    )


def _read_process(stream: JsonStream, calls: TimedCalls) -> None:
    names: dict[int, str] = {}
    nodes: dict[int, int | None] = {}
    # The names may come after the dispatches.
    with SortedSpool() as dispatches:
        try:
            for key in stream.members():
                if key == "kernel_symbols":
                    for symbol in chain.from_iterable(stream.blocks(_Symbol)):
                        names[symbol.kernel_id] = symbol.formatted_kernel_name or symbol.kernel_name
                elif key == "agents":
                    nodes = {a.id.handle: a.logical_node_id for block in stream.blocks(_Agent) for a in block}
                elif key == "buffer_records":
                    for _ in _only(stream, "kernel_dispatch"):
                        for dispatch in chain.from_iterable(stream.blocks(_Dispatch)):
                            dispatches.append(_fields(stream, dispatch))
                else:
                    stream.skip()
        finally:
            for start_ns, end_ns, kernel, agent, queue in dispatches:
                name = names.get(kernel) or f"kernel {kernel}"
                calls.add(KERNEL, name, nodes.get(agent, agent), queue or None, start_ns, end_ns)


def _fields(stream: JsonStream, dispatch: _Dispatch) -> tuple[int, int, int, int, int]:
    start_ns, info = dispatch.start_timestamp, dispatch.dispatch_info
    if dispatch.end_timestamp < start_ns:
        raise stream.error(f"above here, the dispatch that starts at {start_ns} ends before that.")
    queue = info.queue_id.handle if info.queue_id else 0
    return start_ns, dispatch.end_timestamp, info.kernel_id, info.agent_id.handle, queue


def _only(stream: JsonStream, wanted: str) -> Iterator[None]:
    """Stops before one key's value in the object that comes next, and skips the others."""
    for key in stream.members():
        if key == wanted:
            yield
        else:
            stream.skip()
