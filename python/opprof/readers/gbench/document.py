"""Finds the entries in a Google Benchmark file, as far as it is whole."""

import contextlib
import io
import json
import re
from dataclasses import dataclass, field
from typing import Any

from opprof.errors import ProfileFileError
from opprof.readers.io.json_stream import CutOff, DamagedJson, JsonStream
from opprof.readers.io.source import Source

# A program's own output may stand above the JSON.
_START = re.compile(r'^[ \t]*\{\s*"', re.MULTILINE)


class NotBenchmarks(ProfileFileError):
    """The file is of another kind, which is no fault in a folder of mixed files."""


@dataclass
class Document:
    entries: list[Any] = field(default_factory=list)
    limits: Any = None
    damage: str | None = None


def parse_document(data: bytes, origin: str) -> Document:
    text = data.decode(json.detect_encoding(data), "replace")
    if not text.strip():
        raise ProfileFileError(f"{origin}: it is empty. The run that wrote it may not have finished.")
    start = _START.search(text)
    if start is None or not re.search(r'"(benchmarks|num_cpus)"\s*:', text):
        raise NotBenchmarks(
            f'{origin}: it is not Google Benchmark JSON, which has a list of "benchmarks". '
            "Write one with --benchmark_out=FILE, or with opprof bandwidth -o FILE.json."
        )
    # Blank lines stand in for that output, so that line numbers stay true.
    json_text = "\n" * text.count("\n", 0, start.start()) + text[start.start() :]
    document, stream = Document(), JsonStream(Source(io.BytesIO(json_text.encode(errors="replace")), origin))
    try:
        # One entry at a time, so that a fault loses only what follows it.
        for key in stream.members():
            if key == "benchmarks" and stream.peek() == "[":
                document.entries.extend(stream.value() for _ in stream.elements())
            elif key == "limits":
                document.limits = stream.value()
            else:
                stream.value()
    except CutOff:
        document.damage = "it is cut off"
    except DamagedJson as error:
        document.damage = f"line {stream.line} is damaged ({error.cause})"
    else:
        with contextlib.suppress(CutOff):
            last_line = stream.line
            stream.peek()
            document.damage = f"what follows line {last_line} is left out"
    return document
