"""Reads the versioned file. Live and saved profiles both come in through here."""

import contextlib
from dataclasses import replace
from typing import Any

from opprof.errors import ProfileFileError
from opprof.model.contents import FORMAT, VERSION, Contents
from opprof.model.file.bulk import collector_paused
from opprof.model.file.checks import MAX_DEPTH, MAX_NUMBER, BadValue, unexpected
from opprof.model.file.decoding import parse_json
from opprof.model.file.older import with_libraries
from opprof.model.file.schema import decode
from opprof.model.imported import gpu_times

# A smaller file would not repay importing msgspec, even among a thousand.
STRUCTS_FROM_BYTES = 32 << 10


@collector_paused()
def read_contents(data: str | bytes, origin: str) -> Contents:
    """Checks everything now, so that no view fails later. `origin` names the data in errors."""
    try:
        contents = _large_contents(data, origin) or _contents(parse_json(data, origin), origin)
        if contents.timeline is not None:
            contents.timeline.check_records(len(contents.records))
        return with_libraries(contents)
    except BadValue as error:
        raise ProfileFileError(f"{origin}: {error}. The profile is damaged.") from None
    except RecursionError:
        raise ProfileFileError(f"{origin}: its JSON is nested more than {MAX_DEPTH} deep.") from None
    except MemoryError:
        raise ProfileFileError(f"{origin}: there is not enough memory to read it.") from None


def _large_contents(data: str | bytes, origin: str) -> Contents | None:
    """`None` for a small file, and for one with something to convert or to explain."""
    if len(data) >= STRUCTS_FROM_BYTES:
        from msgspec import MsgspecError

        from opprof.model.file import structs

        with contextlib.suppress(MsgspecError, BadValue, ValueError, LookupError):
            document, rows = structs.parse(data)
            contents = _contents(document, origin)
            return replace(contents, records=structs.records_of(rows, contents.frames))
    return None


def _contents(document: dict[str, Any], origin: str) -> Contents:
    _check_format(document.pop("format", None), document.pop("version", None), origin)
    # Other sections point into the frames, wherever in the file those are.
    frames = decode(Contents, {"records": [], "frames": document.pop("frames", None)}).frames
    contents: Contents = replace(decode(Contents, document, frames), frames=frames)
    gpu_times(contents)
    return contents


def _check_format(name: Any, version: Any, origin: str) -> None:
    if name != FORMAT:
        raise ProfileFileError(
            f'{origin}: it is JSON, but not an opprof profile: it lacks "format": "{FORMAT}".'
        )
    if version is None:
        raise BadValue("is missing").inside("version")
    if type(version) not in (int, float) or not 1 <= version <= MAX_NUMBER:
        raise unexpected(version, "a version number").inside("version")
    if version > VERSION:
        raise ProfileFileError(
            f"{origin}: its format is version {version}, newer than this opprof reads ({VERSION}). "
            "Upgrade opprof."
        )
