"""A process, as a profile's `meta` describes it. A key with a value of the wrong type counts as missing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from opprof.model.contents import Contents
from opprof.model.file.checks import MAX_NUMBER
from opprof.model.file.schema import decode
from opprof.model.frozen import FrozenDict

MOST_RANKS = 1 << 20
# The key of `meta` that says which groups a profile was narrowed to.
SELECTION = "selection"

WORKERS_NOTE = (
    "The ops of this process's workers are not in this profile. "
    "To see all, record with -o FOLDER/ and run: opprof report FOLDER"
)


class Worker(NamedTuple):
    """A child process, whose profile its parent expects."""

    name: str | None
    pid: int | None
    rank: int | None
    terminated: bool


class Process(NamedTuple):
    """docs/reference/file-format.md describes the keys."""

    run: int | None
    rank: int | None
    world_size: int | None
    host: str | None
    pid: int | None
    parent_pid: int | None
    job: str | None
    worker: str | None
    workers: tuple[Worker, ...]
    started_at: float | None
    taken_at: float | None
    wall_ns: float | None
    task_ns: float | None
    is_cut_off: bool
    thread: int | None  # The one that started the profiler.

    @classmethod
    def of(cls, meta: Mapping[str, Any]) -> "Process":
        return cls(
            run=_whole(meta.get("run")),
            rank=_whole(meta.get("rank"), MOST_RANKS),
            world_size=_whole(meta.get("world_size"), MOST_RANKS),
            host=_text(meta.get("host")),
            pid=_whole(meta.get("pid")),
            parent_pid=_whole(meta.get("parent_pid")),
            job=_text(meta.get("job")),
            worker=_text(meta.get("worker")),
            workers=tuple(map(_worker, _objects(meta.get("workers")))),
            started_at=_number(meta.get("started_at")),
            taken_at=_number(meta.get("taken_at")),
            wall_ns=_number(meta.get("wall_ns")),
            task_ns=_number(meta.get("task_ns")),
            is_cut_off=meta.get("cut_off") is True,
            thread=_whole(meta.get("thread")),
        )


@dataclass(frozen=True)
class Absence:
    """A process that should have left a profile and did not. If `terminated`, its parent ended it."""

    run: int | None
    rank: int | None
    name: str | None = None
    pid: int | None = None
    terminated: bool = False


def process_metas(contents: Contents) -> list[Mapping[str, Any]]:
    """The `meta` of each process in a merged profile, or the profile's own."""
    if metas := _objects(contents.meta.get("processes")):
        return metas if all("thread" in meta for meta in metas) else _with_main_threads(metas, contents)
    return [{**contents.meta, "wall_ns": contents.session.wall_ns, "thread": _main_thread(contents)}]


def _with_main_threads(metas: list[Mapping[str, Any]], contents: Contents) -> list[Mapping[str, Any]]:
    """An older merge does not name them. Each has the wall time of its process."""
    ids: dict[float | None, int] = {t.wall_ns: t.id for t in reversed(contents.threads) if t.id and t.wall_ns}
    return [FrozenDict({"thread": ids.get(Process.of(meta).wall_ns), **meta}) for meta in metas]


def _main_thread(contents: Contents) -> int | None:
    """An older file does not name it, but only that thread was profiled for the whole session."""
    session = contents.session
    whole = (
        t.id for t in contents.threads if t.id and t.wall_ns is not None and t.wall_ns == session.wall_ns
    )
    return next(whole, None) if session.thread is None else session.thread


def processes_of(contents: Contents) -> list[Process]:
    return list(map(Process.of, process_metas(contents)))


def is_merged(contents: Contents) -> bool:
    return bool(_objects(contents.meta.get("processes")))


def with_meta(contents: Contents, tags: Mapping[str, Any]) -> Contents:
    """A tag of `None` takes the key out."""
    meta = {**contents.meta, **decode(FrozenDict, dict(tags))}
    return replace(
        contents, meta=FrozenDict({key: value for key, value in meta.items() if value is not None})
    )


def _worker(entry: Mapping[str, Any]) -> Worker:
    rank = _whole(entry.get("rank"), MOST_RANKS)
    return Worker(_text(entry.get("name")), _whole(entry.get("pid")), rank, entry.get("terminated") is True)


def _objects(value: Any) -> list[Mapping[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, tuple) else []


def _text(value: Any) -> str | None:
    return value if type(value) is str else None


def _whole(value: Any, most: int = MAX_NUMBER) -> int | None:
    return value if type(value) is int and 0 <= value <= most else None


def _number(value: Any) -> float | None:
    return value if type(value) in (int, float) and 0 <= value <= MAX_NUMBER else None
