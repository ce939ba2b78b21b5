"""The sections `samples` and `scopes`: the time outside ops, and each scope's wall time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from opprof.model.file.checks import BadValue
from opprof.model.frozen import EMPTY, FrozenDict
from opprof.model.record import Frame


class Sample(NamedTuple):
    """`count` samples that found a thread doing the same thing, and the time that they stand for."""

    thread: int
    kind: str
    ns: float
    count: float = 0  # type: ignore[assignment]  # The file's key hides `tuple.count`.
    stack: tuple[Frame, ...] = ()
    library_frame: Frame | None = None
    scope: tuple[str, ...] = ()
    extra: FrozenDict = EMPTY


@dataclass(frozen=True)
class SampledThread:
    thread: int
    ops_ns: float | None = None  # Measured: the thread's own time in ops that had ended.
    is_part: bool = False  # A selection kept only some of its samples.
    ran_ns: float | None = None  # On a CPU.
    queued_ns: float | None = None  # Ready to run, with no CPU.
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def share_without_cpu(self) -> float:
        return self.queued_ns / (self.queued_ns + self.ran_ns) if self.queued_ns and self.ran_ns else 0


@dataclass(frozen=True)
class SpanTrack:
    """One thread's runs of like samples, on the timeline's clock. Ops may lie inside a span."""

    thread: int
    entries: tuple[int, ...]  # Indices into the section's.
    start_ns: tuple[int, ...]
    duration_ns: tuple[int, ...]
    offset_ns: int = 0  # From the timeline's start to this track's.
    labels: FrozenDict = field(default_factory=FrozenDict)
    extra: FrozenDict = field(default_factory=FrozenDict)

    def spans(self) -> Iterator[tuple[int, int, int]]:
        """Each one's entry, start and duration."""
        return zip(self.entries, self.start_ns, self.duration_ns, strict=True)


@dataclass(frozen=True)
class Samples:
    entries: tuple[Sample, ...] = ()
    threads: tuple[SampledThread, ...] = ()
    rate: float | None = None
    spans: tuple[SpanTrack, ...] = ()
    dropped_spans: float = 0
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def threads_by_id(self) -> dict[int, SampledThread]:
        """All that were sampled, even if no sample fell outside their ops, or `threads` lacks them."""
        listed = {entry.thread: entry for entry in self.threads}
        unlisted = dict.fromkeys(it.thread for it in self.entries if it.thread not in listed)
        return listed | {thread: SampledThread(thread) for thread in unlisted}


def _with_whole_spans(samples: Samples) -> Samples:
    for index, track in enumerate(samples.spans):
        if not len(track.entries) == len(track.start_ns) == len(track.duration_ns):
            raise BadValue("has columns of different lengths").inside("spans", index)
        if max(track.entries, default=-1) >= len(samples.entries):
            problem = BadValue(f"point past the section's {len(samples.entries)} entries")
            raise problem.inside("spans", index, "entries")
    return samples


CheckedSamples = Annotated[Samples, _with_whole_spans]


@dataclass(frozen=True)
class ScopeTime:
    """One thread's measured time inside a scope, its inner scopes included."""

    path: tuple[str, ...]
    calls: float
    wall_ns: float
    thread: int | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)
