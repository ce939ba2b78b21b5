"""The `timeline` section: one event for each call, in columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated

from opprof.model.file.checks import BadValue
from opprof.model.frozen import FrozenDict
from opprof.model.record import HOST_DEVICE


@dataclass(frozen=True)
class Track:
    """One thread's calls on the host, or on one of a device's streams, in the order that they ended."""

    records: tuple[int, ...]  # Indices into the profile's.
    start_ns: tuple[int, ...]
    duration_ns: tuple[int, ...]
    thread: int | None = None
    os_id: int | None = None
    name: str | None = None
    device: str = HOST_DEVICE
    stream: int | None = None
    offset_ns: int = 0  # From the timeline's start to this track's.
    labels: FrozenDict = field(default_factory=FrozenDict)
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def is_whole_stream(self) -> bool:
        """Whether it has every thread's kernels on a stream, at the times that the driver gave."""
        return self.device != HOST_DEVICE and self.os_id == 0

    def events(self) -> Iterator[tuple[int, int, int]]:
        """Each one's record, start and duration."""
        return zip(self.records, self.start_ns, self.duration_ns, strict=True)


def _whole_events(track: Track) -> Track:
    if not len(track.records) == len(track.start_ns) == len(track.duration_ns):
        raise BadValue("has columns of different lengths")
    return track


@dataclass(frozen=True)
class Timeline:
    tracks: tuple[Annotated[Track, _whole_events], ...] = ()
    dropped: float = 0
    began_at_unix_ns: int | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def event_count(self) -> int:
        return sum(len(track.records) for track in self.tracks)

    def check_records(self, count: int) -> None:
        for index, track in enumerate(self.tracks):
            if max(track.records, default=-1) >= count:
                problem = BadValue(f"point past the file's {count} records")
                raise problem.inside("timeline", "tracks", index, "records")
