"""The timeline as Chrome trace events, which Perfetto opens."""

import json
from collections.abc import Iterator
from typing import Any

from opprof.analysis.timelines import lanes_of, track_name
from opprof.errors import UsageError
from opprof.model.contents import Contents
from opprof.model.record import HOST_DEVICE, Record, shape_text
from opprof.model.timeline import Timeline, Track

_encode = json.JSONEncoder(separators=(",", ":")).encode


def to_chrome_trace(contents: Contents) -> str:
    timeline = contents.timeline
    if timeline is None and contents.records:
        raise UsageError(
            "cannot write a trace: this profile has no timeline. "
            "Record it with record_timeline=1, --record-timeline or PROFILER_RECORD_TIMELINE=1."
        )
    timeline = timeline or Timeline()
    about = {"producer": contents.meta.get("producer"), "dropped_events": timeline.dropped}
    events = ",\n".join(_events(contents, timeline))
    return f'{{"displayTimeUnit":"ns","otherData":{_encode(about)},"traceEvents":[\n{events}\n]}}\n'


def _events(contents: Contents, timeline: Timeline) -> Iterator[str]:
    openings = list(map(_opening, contents.records))
    process_ids: dict[str, int] = {}
    # Perfetto takes a thread whose id is its process's for the main one, so the two never share a number.
    last_id = 0
    for track in timeline.tracks:
        if (process := _process_name(track, contents)) not in process_ids:
            process_ids[process] = last_id = last_id + 1
            yield _naming("process_name", process, pid=last_id)
        pid = process_ids[process]
        for number, lane in enumerate(lanes_of(track, contents.records)):
            last_id += 1
            yield _naming("thread_name", _lane_name(track, contents, number), pid=pid, tid=last_id)
            for start_ns, end_ns, record, scope in lane:
                opening = f'{{"name":{_encode(scope)},"cat":"scope"' if record is None else openings[record]
                start, length = _microseconds(track.offset_ns + start_ns), _microseconds(end_ns - start_ns)
                yield f'{opening},"ph":"X","pid":{pid},"tid":{last_id},"ts":{start},"dur":{length}}}'


def _opening(record: Record) -> str:
    """What all of a record's events share, as an object that is yet to be closed."""
    shape = None if record.shape is None else shape_text(record.shape, record.shape_kind)
    facts = {**record.labels, "line": record.source, "dtypes": " ".join(record.dtypes or ()), "shape": shape}
    facts["library_line"] = record.library_source
    args = {name: fact for name, fact in facts.items() if fact not in (None, "")}
    return _encode({"name": record.name, "cat": "relay" if record.relay else "op", "args": args})[:-1]


def _naming(kind: str, name: str, **ids: Any) -> str:
    return _encode({"ph": "M", "name": kind, **ids, "args": {"name": name}})


def _process_name(track: Track, contents: Contents) -> str:
    facts = {**contents.meta, **track.labels}
    words = [f"{key} {facts[key]}" for key in ("run", "rank", "worker", "pid") if facts.get(key) is not None]
    return ", ".join(words + ([f"on {facts['host']}"] if facts.get("host") else [])) or "process"


def _lane_name(track: Track, contents: Contents, number: int) -> str:
    name = track_name(track, contents)
    if track.device != HOST_DEVICE:
        name = f"{track.device} stream {track.stream or 0:#x}, from {name} (starts are estimated)"
    return f"{name}, lane {number + 1}" if number else name


def _microseconds(time_ns: int) -> str:
    return f"{time_ns // 1000}.{time_ns % 1000:03}"
