"""From a file's bytes to its JSON, with a plain reason where there is none."""

import json
import os
from typing import IO, Any

from opprof.errors import ProfileFileError

MAX_FILE_BYTES = 1 << 30
_CHUNK_BYTES = 1 << 20


def read_bytes(path: str, limit_bytes: int = MAX_FILE_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > limit_bytes:
                raise too_large(path, limit_bytes)
            return read_stream(file, path, limit_bytes)
    except ProfileFileError:
        raise
    except OSError as error:
        raise ProfileFileError(f"{path}: cannot read it: {error.strerror or error}.") from None
    except ValueError as error:
        raise ProfileFileError(f"{path!r} is not a file name: {error}.") from None


def read_stream(stream: IO[bytes], origin: str, limit_bytes: int = MAX_FILE_BYTES) -> bytes:
    chunks: list[bytes] = []
    size_bytes = 0
    while chunk := stream.read(_CHUNK_BYTES):
        chunks.append(chunk)
        size_bytes += len(chunk)
        if size_bytes > limit_bytes:
            raise too_large(origin, limit_bytes)
    return b"".join(chunks)


def read_text(path: str, limit_bytes: int) -> str:
    """A small file that people edit, in any Unicode encoding and with any line ends."""
    data = read_bytes(path, limit_bytes)
    return data.decode(json.detect_encoding(data), "replace").replace("\r\n", "\n").replace("\r", "\n")


def too_large(origin: str, limit_bytes: int = MAX_FILE_BYTES) -> ProfileFileError:
    return ProfileFileError(
        f"{origin}: it is larger than {limit_bytes >> 20:,} MiB, the limit for such a file."
    )


def parse_json(data: str | bytes, origin: str) -> Any:
    text = (data if isinstance(data, str) else _decode(data, origin)).removeprefix("\ufeff")
    body = text.strip()
    if not body:
        raise ProfileFileError(f"{origin}: it is empty. The run that wrote it may not have finished.")
    if not body.startswith("{"):
        raise _not_json(origin)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        # Inside a cut-off string the decoder points at the string's start, and a cut-off token is short.
        at_end = len(text.rstrip()) - error.pos < 6 and not body.endswith("}")
        if error.pos >= len(text.rstrip()) or at_end or error.msg.startswith("Unterminated string"):
            raise _cut_off(origin) from None
        place = f"line {error.lineno}, column {error.colno}"
        raise ProfileFileError(f"{origin}, {place}: the JSON is damaged ({error.msg}).") from None
    except ValueError:
        raise ProfileFileError(f"{origin}: it holds a number with thousands of digits.") from None


def _decode(data: bytes, origin: str) -> str:
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        if not data[:4096].decode(encoding, "replace").lstrip().startswith("{"):
            raise _not_json(origin) from None
        if error.reason in ("unexpected end of data", "truncated data"):
            raise _cut_off(origin) from None
        raise ProfileFileError(
            f"{origin}: byte {error.start:,} is not valid {error.encoding.upper()}. Save the file as UTF-8."
        ) from None


def _not_json(origin: str) -> ProfileFileError:
    return ProfileFileError(
        f"{origin}: it is not an opprof profile, which is a JSON object. Give one saved as .json."
    )


def _cut_off(origin: str) -> ProfileFileError:
    return ProfileFileError(f"{origin}: it is cut off before the end of its JSON. Copy or record it again.")
