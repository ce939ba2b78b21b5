"""Writes the versioned file: ASCII JSON with one record on each line, so that it diffs and greps."""

import json
from dataclasses import replace

from opprof.model.contents import FORMAT, VERSION, Contents
from opprof.model.file.schema import encode
from opprof.model.record import Frame

_dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def write_contents(contents: Contents) -> str:
    frames = list(contents.frames)
    indices = {frame: index for index, frame in reversed(list(enumerate(frames)))}

    def index_of(frame: Frame) -> int:
        if indices.setdefault(frame, len(frames)) == len(frames):
            frames.append(frame)
        return indices[frame]

    sections = {"format": FORMAT, "version": VERSION, **encode(replace(contents, frames=()), index_of)}
    sections["frames"] = encode(tuple(frames))
    # The reader takes any order. People want the short sections first.
    sections["records"] = sections.pop("records")
    return "{" + ",\n".join(f"{_dumps(name)}:{_section(value)}" for name, value in sections.items()) + "}\n"


def _section(value: object) -> str:
    if isinstance(value, list):
        return "[\n" + ",\n".join(map(_dumps, value)) + "\n]"
    return _dumps(value)
