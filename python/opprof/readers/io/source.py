"""A file as a stream of text, whatever its compression, encoding and line ends."""

import codecs
import contextlib
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from typing import Any, TextIO

from opprof.errors import ProfileFileError

MAX_STREAM_BYTES = 64 << 30
HEAD_BYTES = 1 << 20
MAX_BLANK_BYTES, MAX_EMPTY_PAGE_BYTES = 2 << 20, 64 << 20
SQLITE_MAGIC = b"SQLite format 3\0"
_BLANKS = b" \t\r\n\0,;"
_GZIP_MAGIC = b"\x1f\x8b"
_WINDOWS_FALLBACK = "opprof-windows-1252"


def _as_windows_text(error: Any) -> tuple[str, int]:
    """What is not UTF-8 in a table was most likely saved by a spreadsheet on Windows."""
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_WINDOWS_FALLBACK, _as_windows_text)


class _Peeked(io.RawIOBase):
    """A stream whose start can be looked at first, even if it is a pipe."""

    def __init__(self, stream: io.BufferedIOBase, name: str) -> None:
        self._stream = stream
        self._name = name
        self._size_bytes = self._blank_bytes = 0
        self.head = b""
        self.ended_early = False
        head = bytearray()
        while len(head) < HEAD_BYTES and (data := self._next(HEAD_BYTES - len(head))):
            head += data
        self.head = bytes(head)
        self._unread = io.BytesIO(self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread.read(len(buffer)) or self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _next(self, size_bytes: int) -> bytes:
        try:
            data = self._stream.read1(size_bytes)
        except EOFError:
            self.ended_early = True
            return b""
        self._size_bytes += len(data)
        if self._size_bytes > MAX_STREAM_BYTES:
            raise ProfileFileError(
                f"{self._name}: it is larger than {MAX_STREAM_BYTES >> 30} GiB, the limit."
            )
        # Gigabytes of blanks fit in a small gzip file. A database may have empty pages.
        self._blank_bytes = 0 if data.lstrip(_BLANKS) else self._blank_bytes + len(data)
        most_bytes = MAX_EMPTY_PAGE_BYTES if self.head.startswith(SQLITE_MAGIC) else MAX_BLANK_BYTES
        if self._blank_bytes > most_bytes:
            raise ProfileFileError(
                f"{self._name}: it has over {most_bytes >> 20} MiB of blanks in a row, the limit."
            )
        return data


class Source:
    """An open file. Read it through `text` or through `data`, not both."""

    def __init__(self, stream: io.BufferedIOBase, name: str, size_bytes: int = 0) -> None:
        self.name = name
        self.size_bytes = size_bytes  # On the disk. A pipe gives none.
        self._raw = _Peeked(stream, name)
        is_gzip = self._raw.head.startswith(_GZIP_MAGIC)
        self.is_plain_file = size_bytes > 0 and not is_gzip
        if is_gzip:
            self._raw = _Peeked(gzip.GzipFile(fileobj=io.BufferedReader(self._raw)), name)
        self.head_bytes = self._raw.head
        encoding = json.detect_encoding(self.head_bytes)
        errors = _WINDOWS_FALLBACK if encoding.startswith("utf-8") else "replace"
        self.head = self.head_bytes.decode(encoding, errors)
        self.data = io.BufferedReader(self._raw)
        self.text: TextIO = io.TextIOWrapper(self.data, encoding, errors)
        # What the user should know about the reading, as whole sentences.
        self.warnings: list[str] = []
        self.is_cut_off = False

    def error(self, problem: str, line: int | None = None) -> ProfileFileError:
        where = self.name if line is None else f"{self.name}, line {line}"
        return ProfileFileError(f"{where}: {problem}")

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    def warn_cut_off(self) -> None:
        self.is_cut_off = True
        self.warn("The file is cut off. What is whole in it was read, so its totals may be too low.")

    @property
    def ended_early(self) -> bool:
        """Whether its compressed stream stopped short."""
        return self._raw.ended_early


@contextlib.contextmanager
def open_source(path: str) -> Iterator[Source]:
    """Whatever goes wrong with the file inside the block becomes a `ProfileFileError`."""
    if "\0" in path:
        raise ProfileFileError(f"{path!r} is not a file name: it holds a null byte.")
    try:
        with open(path, "rb") as file:
            yield Source(file, path, os.fstat(file.fileno()).st_size)
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ProfileFileError(f"{path}: its gzip data is damaged ({error}). Copy it again.") from None
    except OSError as error:
        raise ProfileFileError(f"{path}: cannot read it: {error.strerror or error}.") from None
    except UnicodeError as error:
        raise ProfileFileError(f"{path}: cannot read it: {error}.") from None
    except OverflowError:
        raise ProfileFileError(f"{path}: its times add up to centuries. The file is damaged.") from None
    except MemoryError:
        raise ProfileFileError(f"{path}: there is not enough memory to read it.") from None
