"""The timeline as Chrome trace events, which Perfetto opens."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from opprof.analysis.table.grouping import thread_names
from opprof.analysis.timelines import track_name
from opprof.errors import UsageError
from opprof.model.contents import Contents
from opprof.model.record import HOST_DEVICE, Record, shape_text
from opprof.model.samples import Sample, Samples, SpanTrack
from opprof.model.timeline import Timeline, Track
from opprof.render.exports.trace_lanes import lanes_of
from opprof.render.text.heading import selection_text
from opprof.render.text.opening import KIND_WORDS
from opprof.system.messages import how_to_record

# A track, its name, and for each slice the start of its JSON object, its start and its end.
_Lane = tuple[Track | SpanTrack, str, Iterable[tuple[str, int, int]]]

_encode = json.JSONEncoder(separators=(",", ":")).encode


def to_chrome_trace(contents: Contents) -> str:
    timeline = contents.timeline
    if timeline is None and contents.records:
        raise UsageError(
            f"cannot write a trace: this profile has no timeline. {how_to_record('record_timeline')}"
        )
    timeline = timeline or Timeline()
    about = {"producer": contents.meta.get("producer"), "dropped_events": timeline.dropped}
    if selection := selection_text(contents):
        about["selection"] = selection
    if contents.samples and contents.samples.dropped_spans:
        about["dropped_sampled_spans"] = contents.samples.dropped_spans
    events = ",\n".join(_events(contents, timeline))
    return f'{{"displayTimeUnit":"ns","otherData":{_encode(about)},"traceEvents":[\n{events}\n]}}\n'


def _events(contents: Contents, timeline: Timeline) -> Iterator[str]:
    process_ids: dict[str, int] = {}
    # Perfetto takes a thread whose id is its process's for the main one, so the two never share a number.
    last_id = 0
    for track, name, slices in (*_op_lanes(contents, timeline), *_sampled_lanes(contents)):
        if (process := _process_name(track, contents)) not in process_ids:
            process_ids[process] = last_id = last_id + 1
            yield _naming("process_name", process, pid=last_id)
        pid, last_id = process_ids[process], last_id + 1
        yield _naming("thread_name", name, pid=pid, tid=last_id)
        for opening, start_ns, end_ns in slices:
            start, length = _microseconds(track.offset_ns + start_ns), _microseconds(end_ns - start_ns)
            yield f'{opening},"ph":"X","pid":{pid},"tid":{last_id},"ts":{start},"dur":{length}}}'


def _op_lanes(contents: Contents, timeline: Timeline) -> Iterator[_Lane]:
    openings = list(map(_opening, contents.records))
    for track in timeline.tracks:
        for number, lane in enumerate(lanes_of(track, contents.records)):
            slices = (
                (
                    f'{{"name":{_encode(scope)},"cat":"scope"' if record is None else openings[record],
                    start_ns,
                    end_ns,
                )
                for start_ns, end_ns, record, scope in lane
            )
            yield track, _lane_name(track, contents, number), slices


def _sampled_lanes(contents: Contents) -> Iterator[_Lane]:
    """A lane of their own, as their edges are only as exact as the time between two samples."""
    samples = contents.samples or Samples()
    openings = list(map(_sample_opening, samples.entries)) if samples.spans else []
    names = thread_names(contents.threads)
    for track in samples.spans:
        spans = sorted(track.spans(), key=lambda span: span[1])
        # Rounding can make a span reach into the next, which a trace does not allow.
        next_starts_ns = [*(start_ns for _, start_ns, _ in spans[1:]), sys.maxsize]
        slices = (
            (openings[entry], start_ns, min(start_ns + duration_ns, next_ns))
            for (entry, start_ns, duration_ns), next_ns in zip(spans, next_starts_ns, strict=False)
        )
        yield track, f"{names.get(track.thread, f'thread {track.thread}')}, outside ops (sampled)", slices


def _sample_opening(sample: Sample) -> str:
    frame = sample.stack[0] if sample.stack else None
    facts = {
        "line": frame and frame.source,
        "code": frame and frame.text,
        "library_line": sample.library_frame and sample.library_frame.package_source,
        "scope": "/".join(sample.scope),
    }
    name = KIND_WORDS.get(sample.kind, sample.kind) + (
        f" at {os.path.basename(frame.source)}" if frame else ""
    )
    args = {"kind": sample.kind} | {key: fact for key, fact in facts.items() if fact}
    return _encode({"name": name, "cat": "sampled", "args": args})[:-1]


def _opening(record: Record) -> str:
    """What all of a record's events share, as an object that is yet to be closed."""
    shape = None if record.shape is None else shape_text(record.shape, record.shape_kind)
    facts = {**record.labels, "line": record.source, "dtypes": " ".join(record.dtypes or ()), "shape": shape}
    facts["library_line"] = record.library_source
    args = {name: fact for name, fact in facts.items() if fact not in (None, "")}
    return _encode({"name": record.name, "cat": "relay" if record.relay else "op", "args": args})[:-1]


def _naming(kind: str, name: str, **ids: Any) -> str:
    return _encode({"ph": "M", "name": kind, **ids, "args": {"name": name}})


def _process_name(track: Track | SpanTrack, contents: Contents) -> str:
    facts = {**contents.meta, **track.labels}
    words = [f"{key} {facts[key]}" for key in ("run", "rank", "worker", "pid") if facts.get(key) is not None]
    return ", ".join(words + ([f"on {facts['host']}"] if facts.get("host") else [])) or "process"


def _lane_name(track: Track, contents: Contents, number: int) -> str:
    name = track_name(track, contents)
    if track.is_whole_stream:
        name = f"{track.device} stream {track.stream}"
    elif track.device != HOST_DEVICE:
        name = f"{track.device} stream {track.stream or 0:#x}, from {name} (starts are estimated)"
    return f"{name}, lane {number + 1}" if number else name


def _microseconds(time_ns: int) -> str:
    return f"{time_ns // 1000}.{time_ns % 1000:03}"
