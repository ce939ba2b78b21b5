"""The `timeline` section: one event for each call, in columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from opprof.model.file.bulk import whole_numbers
from opprof.model.file.checks import BadValue, ListOf, number, object_of, open_object, text, whole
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

    def events(self) -> Iterator[tuple[int, int, int]]:
        """Each one's record, start and duration."""
        return zip(self.records, self.start_ns, self.duration_ns, strict=True)


@dataclass(frozen=True)
class Timeline:
    tracks: tuple[Track, ...] = ()
    dropped: float = 0
    began_at_unix_ns: int | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def event_count(self) -> int:
        return sum(len(track.records) for track in self.tracks)

    def to_json(self) -> dict[str, Any]:
        return {**_known(self), "tracks": list(map(_known, self.tracks))}

    def check_records(self, count: int) -> None:
        for index, track in enumerate(self.tracks):
            if max(track.records, default=-1) >= count:
                problem = BadValue(f"point past the file's {count} records")
                raise problem.inside("records").inside(index).inside("tracks").inside("timeline")


def _known(part: Track | Timeline) -> dict[str, Any]:
    return {
        key: value for key, value in vars(part).items() if value is not None and key != "extra"
    } | part.extra


_COLUMNS = ("records", "start_ns", "duration_ns")
_track_fields = object_of(
    Track,
    {
        **dict.fromkeys(_COLUMNS, whole_numbers),
        **dict.fromkeys(("thread", "os_id", "stream", "offset_ns"), whole),
        **dict.fromkeys(("name", "device"), text),
        "labels": open_object,
    },
    *_COLUMNS,
)


def _track(value: Any) -> Track:
    track = _track_fields(value)
    if len({len(getattr(track, column)) for column in _COLUMNS}) > 1:
        raise BadValue("has columns of different lengths")
    return track


check_timeline = object_of(Timeline, {"tracks": ListOf(_track), "dropped": number, "began_at_unix_ns": whole})
