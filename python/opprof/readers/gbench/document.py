"""Finds the entries in a Google Benchmark file, as far as it is whole."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from opprof.errors import ProfileFileError

_SPACE = re.compile(r"\s*")
# A program's own output may stand above the JSON.
_START = re.compile(r'^[ \t]*\{\s*"', re.MULTILINE)
# As printf spells them, in old versions.
_NOT_FINITE = re.compile(r'(?<=": )(?:-?(?:nan|inf)|-NaN)(?=\s*[,}])')


class NotBenchmarks(ProfileFileError):
    """The file is of another kind, which is no fault in a folder of mixed files."""


@dataclass
class Document:
    entries: list[Any] = field(default_factory=list)
    limits: Any = None
    damage: str | None = None


def parse_document(data: bytes, origin: str) -> Document:
    text = _NOT_FINITE.sub("NaN", data.decode(json.detect_encoding(data), "replace"))
    if not text.strip():
        raise ProfileFileError(f"{origin}: it is empty. The run that wrote it may not have finished.")
    start = _START.search(text)
    if start is None or not re.search(r'"(benchmarks|num_cpus)"\s*:', text):
        raise NotBenchmarks(
            f'{origin}: it is not Google Benchmark JSON, which has a list of "benchmarks". '
            "Write one with --benchmark_out=FILE, or with opprof bandwidth -o FILE.json."
        )
    document, cursor = Document(), _Cursor(text, start.start())
    try:
        cursor.read_document(document)
        if cursor.peek():
            document.damage = f"what follows line {text.count(chr(10), 0, cursor.at)} is left out"
    except json.JSONDecodeError as error:
        is_at_end = "}" not in text[error.pos :]
        document.damage = "it is cut off" if is_at_end else f"line {error.lineno} is damaged ({error.msg})"
    except (RecursionError, ValueError):
        document.damage = "it holds a value that is nested too deeply or is far too long"
    return document


class _Cursor:
    """Reads one entry at a time, so that a fault loses only what follows it."""

    def __init__(self, text: str, at: int) -> None:
        self.text, self.at = text, at
        # Old versions do not escape control characters in names.
        self.decoder = json.JSONDecoder(strict=False)

    def read_document(self, document: Document) -> None:
        self.expect("{")
        while not self.take("}"):
            key = self.value()
            self.expect(":")
            if key == "benchmarks" and self.take("["):
                while not self.take("]"):
                    document.entries.append(self.value())
                    self.take(",")
            elif key == "limits":
                document.limits = self.value()
            else:
                self.value()
            self.take(",")

    def peek(self) -> str:
        self.at = _SPACE.match(self.text, self.at).end()  # type: ignore[union-attr]
        return self.text[self.at : self.at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self.at += found
        return found

    def expect(self, mark: str) -> None:
        if not self.take(mark):
            raise json.JSONDecodeError(f"Expecting '{mark}'", self.text, self.at)

    def value(self) -> Any:
        self.peek()
        value, self.at = self.decoder.raw_decode(self.text, self.at)
        return value
