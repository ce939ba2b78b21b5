"""Everything that a profile file holds, section by section."""

from dataclasses import dataclass, field
from typing import Annotated

from opprof.model.cache import CacheModel
from opprof.model.file.checks import BadValue
from opprof.model.frozen import FrozenDict
from opprof.model.limits import Limits
from opprof.model.memory import Memory
from opprof.model.model_run import ModelRun
from opprof.model.record import Frame, Record
from opprof.model.samples import CheckedSamples, ScopeTime
from opprof.model.timeline import Timeline
from opprof.model.trial import Trial

FORMAT = "opprof"
VERSION = 1


@dataclass(frozen=True)
class Session:
    wall_ns: float | None = None
    clock_cost_ns: float | None = None
    lost: tuple[str, ...] = ()
    thread: int | None = None  # The one that started the profiler.
    extra: FrozenDict = field(default_factory=FrozenDict)


@dataclass(frozen=True)
class Thread:
    """One thread, or the sum of `count` threads that have ended."""

    id: int
    name: str | None = None
    os_id: int | None = None
    count: int = 1
    wall_ns: float | None = None
    extra_ns: float | None = None
    labels: FrozenDict = field(default_factory=FrozenDict)
    import_ns: float | None = None  # The part of `extra_ns` that the program would have spent too.
    extra: FrozenDict = field(default_factory=FrozenDict)


@dataclass(frozen=True)
class PeekRate:
    """How fast memcpy moves one size class's traffic, read and written bytes both counted."""

    device: str
    size_class: int
    bytes_per_second: float | None = None
    copy_bytes: float | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)


def _distinct(threads: tuple[Thread, ...]) -> tuple[Thread, ...]:
    firsts: dict[int, int] = {}
    for index, thread in enumerate(threads):
        if firsts.setdefault(thread.id, index) != index:
            raise BadValue(f"repeats the id {thread.id}").inside(index)
    return threads


@dataclass(frozen=True)
class Contents:
    records: tuple[Record, ...]
    meta: FrozenDict = field(default_factory=FrozenDict)
    flags: FrozenDict = field(default_factory=FrozenDict)
    session: Session = Session()
    notes: tuple[str, ...] = ()
    threads: Annotated[tuple[Thread, ...], _distinct] = ()
    # Kept whole and in order, because a section that we do not know may hold indices into it.
    frames: tuple[Frame, ...] = ()
    peek: tuple[PeekRate, ...] = ()
    limits: Limits | None = None
    timeline: Timeline | None = None
    cache: CacheModel | None = None
    memory: Memory | None = None
    group_by: str | None = None
    samples: CheckedSamples | None = None
    scopes: tuple[ScopeTime, ...] | None = None
    models: tuple[ModelRun, ...] | None = None
    trials: tuple[Trial, ...] | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def has_peek(self) -> bool:
        return bool(self.peek or self.flags.get("record_peek"))
