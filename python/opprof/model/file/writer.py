"""Writes the versioned file: ASCII JSON with one record on each line, so that it diffs and greps."""

import json
from collections.abc import Mapping
from typing import Any

from opprof.model.contents import FORMAT, VERSION, Contents
from opprof.model.file.plain import plain
from opprof.model.record import Frame

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def write_contents(contents: Contents) -> str:
    frames = list(contents.frames)
    indices = {frame: index for index, frame in reversed(list(enumerate(frames)))}

    def index_of(frame: Frame) -> int:
        if indices.setdefault(frame, len(frames)) == len(frames):
            frames.append(frame)
        return indices[frame]

    records = [
        _object(
            record._asdict()
            | {"stack": list(map(index_of, record.stack))}
            | {"library_frame": record.library_frame and index_of(record.library_frame)}
        )
        for record in contents.records
    ]
    memory = None if contents.memory is None else contents.memory.to_json(index_of)

    sections = {
        "format": FORMAT,
        "version": VERSION,
        "meta": contents.meta,
        "flags": contents.flags,
        "session": _object(vars(contents.session)),
        "notes": contents.notes,
        "group_by": contents.group_by,
        "threads": [_object(vars(thread)) for thread in contents.threads],
        "frames": [_object(frame._asdict()) for frame in frames],
        "peek": [_object(vars(rate)) for rate in contents.peek],
        "limits": None if contents.limits is None else contents.limits.to_json(),
        "cache": plain(contents.cache),
        "memory": memory,
        "records": records,
        "timeline": None if contents.timeline is None else contents.timeline.to_json(),
        "extra": contents.extra,
    }
    lines = [f"{_encode(name)}:{_section(value)}" for name, value in _object(sections).items()]
    return "{" + ",\n".join(lines) + "}\n"


def _object(fields: Mapping[str, Any]) -> dict[str, Any]:
    known = {name: value for name, value in fields.items() if value is not None and name != "extra"}
    return {**known, **fields["extra"]}


def _section(value: object) -> str:
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(map(_encode, value)) + "\n]"
    return _encode(value)
