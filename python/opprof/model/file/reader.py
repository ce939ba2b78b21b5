"""Reads the versioned file. Live and saved profiles both come in through here."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from opprof.errors import ProfileFileError
from opprof.model.contents import FORMAT, VERSION, Contents
from opprof.model.file.checks import MAX_DEPTH, MAX_NUMBER, BadValue, unexpected
from opprof.model.file.decoding import parse_json
from opprof.model.file.older import with_libraries
from opprof.model.file.schema import decode
from opprof.model.imported import gpu_times
from opprof.model.record import Frame

# A smaller file would not repay importing msgspec, even among a thousand.
STRUCTS_FROM_BYTES = 32 << 10

Completer = Callable[[Frame], Frame]


def read_contents(data: str | bytes, origin: str, complete_frame: Completer | None = None) -> Contents:
    """Checks everything now, so that no view fails later. `origin` names the data in errors.

    `complete_frame` adds to a frame what only the live process knows.
    """
    try:
        contents = _large_contents(data, origin, complete_frame)
        contents = contents or _contents(parse_json(data, origin), origin, complete_frame)
        _check_references(contents)
        return with_libraries(contents)
    except BadValue as error:
        raise ProfileFileError(f"{origin}: {error}. The profile is damaged.") from None
    except RecursionError:
        raise ProfileFileError(f"{origin}: its JSON is nested more than {MAX_DEPTH} deep.") from None
    except MemoryError:
        raise ProfileFileError(f"{origin}: there is not enough memory to read it.") from None


def _large_contents(data: str | bytes, origin: str, complete_frame: Completer | None) -> Contents | None:
    """`None` for a small file, and for one with something to convert or to explain."""
    if len(data) >= STRUCTS_FROM_BYTES:
        from msgspec import MsgspecError

        from opprof.model.file import structs

        with contextlib.suppress(MsgspecError, BadValue, ValueError, LookupError):
            document, rows, limits = structs.parse(data)
            contents = _contents(document, origin, complete_frame)
            return replace(contents, records=structs.records_of(rows, contents.frames), limits=limits)
    return None


def _contents(document: dict[str, Any], origin: str, complete_frame: Completer | None) -> Contents:
    _check_format(document.pop("format", None), document.pop("version", None), origin)
    # Other sections point into the frames, wherever in the file those are.
    frames = decode(Contents, {"records": [], "frames": document.pop("frames", None)}).frames
    frames = frames if complete_frame is None else tuple(map(complete_frame, frames))
    contents: Contents = replace(decode(Contents, document, frames), frames=frames)
    gpu_times(contents)
    return contents


def _check_references(contents: Contents) -> None:
    if contents.timeline is not None:
        contents.timeline.check_records(len(contents.records))
    ids = {thread.id for thread in contents.threads}
    for name in ("entries", "threads", "spans") if contents.samples else ():
        for index, entry in enumerate(getattr(contents.samples, name)):
            if entry.thread not in ids:
                raise unexpected(entry.thread, "a thread's id").inside("samples", name, index, "thread")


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
