"""Reads the versioned file. Live and saved profiles both come in through here."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from opprof.errors import ProfileFileError
from opprof.model.cache import check_cache
from opprof.model.contents import FORMAT, VERSION, Contents, PeekRate, Session, Thread
from opprof.model.file import checks
from opprof.model.file.bulk import collector_paused, rows_of
from opprof.model.file.checks import BadValue, Check, ListOf, number, object_of, open_object, text, whole
from opprof.model.file.decoding import parse_json
from opprof.model.file.older import with_libraries
from opprof.model.imported import check_gpu_time
from opprof.model.limits import check_limits
from opprof.model.memory import memory_check
from opprof.model.record import Frame, Record
from opprof.model.timeline import check_timeline

if TYPE_CHECKING:
    from opprof.model.file.typed import Decoder

# A smaller file would not repay importing the typed decoder, even among a thousand.
TYPED_FROM_BYTES = 32 << 10

_texts = ListOf(text)


def _line(value: Any) -> int | None:
    # CPython gives -1 for an instruction that has no line.
    return None if value == -1 else whole(value)


_frames = rows_of(
    Frame, {"line": _line, **dict.fromkeys(("file", "function", "package_path", "text"), text)}, "file"
)

_session = object_of(Session, {"wall_ns": number, "clock_cost_ns": number, "lost": _texts})

_THREAD: dict[str, Check] = {
    "id": whole,
    "name": text,
    "os_id": whole,
    "count": whole,
    "wall_ns": number,
    "extra_ns": number,
    "labels": open_object,
}

_PEEK: dict[str, Check] = {
    "device": text,
    "size_class": whole,
    "copy_bytes": number,
    "bytes_per_second": number,
}

_RECORD: dict[str, Check] = {
    **dict.fromkeys(("name", "category", "layout", "device", "shape_kind", "once", "library"), text),
    **dict.fromkeys(("dtypes", "scope"), _texts),
    **dict.fromkeys(("thread", "size_class"), whole),
    **dict.fromkeys(("calls", "runs", "warm_calls", "bytes_in", "bytes_out", "flops"), number),
    **dict.fromkeys(("total_ns", "self_ns", "program_ns", "first_ns", "first_at_ns"), number),
    **dict.fromkeys(("min_ns", "max_ns", "run_sum_ns"), number),
    "run_sum_squares": checks.squares,
    "shape": ListOf(whole),
    "relay": checks.boolean,
    "histogram": ListOf(checks.bucket),
    "labels": open_object,
    "counters": checks.counters,
}


@collector_paused()
def read_contents(data: str | bytes, origin: str) -> Contents:
    """Checks everything now, so that no view fails later. `origin` names the data in errors."""
    try:
        if len(data) >= TYPED_FROM_BYTES and (document := _decoder().document(data)) is not None:
            with contextlib.suppress(BadValue):
                return _contents(document, origin, _decoder().records_of)
        return _contents(parse_json(data, origin), origin)
    except BadValue as error:
        raise ProfileFileError(f"{origin}: {error}. The profile is damaged.") from None
    except RecursionError:
        raise ProfileFileError(f"{origin}: its JSON is nested more than {checks.MAX_DEPTH} deep.") from None
    except MemoryError:
        raise ProfileFileError(f"{origin}: there is not enough memory to read it.") from None


@functools.cache
def _decoder() -> "Decoder":
    from opprof.model.file.typed import Decoder

    sections = [item.name for item in dataclasses.fields(Contents) if item.name not in ("records", "extra")]
    return Decoder(
        ["format", "version", *sections], {**_RECORD, "stack": ListOf(whole), "library_frame": whole}
    )


def _check_format(name: Any, version: Any, origin: str) -> None:
    if name != FORMAT:
        raise ProfileFileError(
            f'{origin}: it is JSON, but not an opprof profile: it lacks "format": "{FORMAT}".'
        )
    if version is None:
        raise BadValue("is missing", "version")
    if type(version) not in (int, float) or not 1 <= version <= checks.MAX_NUMBER:
        raise checks.unexpected(version, "a version number").inside("version")
    if version > VERSION:
        raise ProfileFileError(
            f"{origin}: its format is version {version}, newer than this opprof reads ({VERSION}). "
            "Upgrade opprof."
        )


def _threads(value: Any) -> tuple[Thread, ...]:
    threads = ListOf(object_of(Thread, _THREAD, "id"))(value)
    seen = set()
    for index, thread in enumerate(threads):
        if thread.id in seen:
            raise BadValue(f"repeats the id {thread.id}").inside(index)
        seen.add(thread.id)
    return threads


def _contents(
    document: dict[str, Any],
    origin: str,
    records_of: Callable[[Any, Sequence[Frame]], tuple[Record, ...]] | None = None,
) -> Contents:
    _check_format(document.pop("format", None), document.pop("version", None), origin)
    # Records point into the frames, wherever in the file those are.
    try:
        frames = () if document.get("frames") is None else _frames(document["frames"])
    except BadValue as error:
        raise error.inside("frames") from None

    def frame(value: Any) -> Frame:
        index = whole(value)
        if index >= len(frames):
            raise checks.unexpected(value, f"an index into the file's {len(frames)} frames")
        return frames[index]

    sections: dict[str, Check] = {
        "meta": open_object,
        "flags": open_object,
        "session": _session,
        "notes": _texts,
        "threads": _threads,
        "frames": lambda _: frames,
        "peek": ListOf(object_of(PeekRate, _PEEK, "device", "size_class")),
        "limits": check_limits,
        "timeline": check_timeline,
        "cache": check_cache,
        "memory": memory_check(frame),
        "group_by": text,
        "records": rows_of(
            Record, {**_RECORD, "stack": ListOf(frame), "library_frame": frame}, "name", "calls", "total_ns"
        ),
    }
    if records_of is not None:
        sections["records"] = lambda rows: records_of(rows, frames)
    check_gpu_time(document)
    contents = object_of(Contents, sections, "records")(document)
    if contents.timeline is not None:
        contents.timeline.check_records(len(contents.records))
    return with_libraries(contents)
