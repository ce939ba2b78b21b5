"""Tells a benchmark's size from its other arguments, and so joins points into series."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from opprof.model.sweep import Point, Series

_SETTING = re.compile(r"(real|manual|process)_time|(iterations|repeats|min_time|min_warmup_time):.*")
_THREADS = re.compile(r"threads:([0-9]+)")
_NUMBER = re.compile(r"(?:.*:)?([0-9]{1,20})")
_SIZE_NAME = re.compile(r"log2|size|bytes", re.IGNORECASE)
_COMM_SCOPE = re.compile(r"(Comm|NUMA|DUPLEX)_.*GPU", re.IGNORECASE)
_GPU_TO_GPU = re.compile(r"GPU(To|Wr|Rd)?GPU", re.IGNORECASE)


class _Run(NamedTuple):
    point: Point
    pattern: str
    arguments: tuple[str, ...]
    threads: tuple[str, ...]


def series_of(points: Sequence[Point]) -> list[Series]:
    runs = [_parse(point) for point in points]
    families: dict[tuple[str, int], list[_Run]] = {}
    for run in runs:
        if run.point.bytes is not None:
            families.setdefault((run.pattern, len(run.arguments)), []).append(run)
    size_places = {key: _size_place(family) for key, family in families.items()}

    grouped: dict[tuple[str, tuple[str, ...]], list[Point]] = {}
    for run in runs:
        place = size_places.get((run.pattern, len(run.arguments)))
        # With no size to go by, nothing tells an id from a parameter.
        ids = () if place is None else run.arguments[:place] + run.arguments[place + 1 :]
        grouped.setdefault((run.pattern, ids + run.threads), []).append(run.point)
    return [
        Series(
            "/".join((pattern, *ids)),
            pattern,
            ids,
            _label(pattern, ids),
            tuple(sorted(found, key=lambda point: point.bytes or 0)),
        )
        for (pattern, ids), found in grouped.items()
    ]


def _parse(point: Point) -> _Run:
    pattern, *parts = point.name.split("/")
    parts = [part for part in parts if not _SETTING.fullmatch(part)]
    threads = tuple(part for part in parts[-1:] if _THREADS.fullmatch(part))
    return _Run(point, pattern, tuple(parts[: len(parts) - len(threads)]), threads)


def _size_place(family: Sequence[_Run]) -> int | None:
    """The size comes last in Comm|Scope's new files and first in its old ones, so the evidence decides."""

    def evidence(place: int) -> tuple[bool, bool, int, int]:
        pairs = [(run.arguments[place], run.point.bytes or 0) for run in family]
        # A benchmark may move a multiple of its argument, and the size's steps are then its own.
        sizes: dict[tuple[str, tuple[str, ...]], int] = {}
        steady = all(
            abs(sizes.setdefault((argument, run.threads), size) - size) <= size / 10
            for run, (argument, size) in zip(family, pairs, strict=True)
        )
        varies = len({argument for argument, _ in pairs}) > 1 and len({size for _, size in pairs}) > 1
        numbers = [int(found[1]) for argument, _ in pairs if (found := _NUMBER.fullmatch(argument))]
        return (
            all(_spells(argument, size) for argument, size in pairs),
            bool(_SIZE_NAME.search(pairs[0][0])) or (steady and varies),
            max(numbers, default=-1),
            place,
        )

    place = max(range(len(family[0].arguments)), key=evidence, default=None)
    if place is not None and evidence(place)[2] < 0:
        # Its arguments are all words, so each is an id: a place past the end takes none of them out.
        return len(family[0].arguments)
    return place


def _spells(argument: str, size_bytes: int) -> bool:
    found = _NUMBER.fullmatch(argument)
    return found is not None and size_bytes in (int(found[1]), 1 << min(int(found[1]), 128))


def _label(pattern: str, ids: tuple[str, ...]) -> str:
    if len(ids) == 2 and all(map(str.isdecimal, ids)) and _COMM_SCOPE.match(pattern):
        if not _GPU_TO_GPU.search(pattern):
            return f"NUMA {ids[0]}, GPU {ids[1]}"
        return f"GPU {ids[0]} to " + ("itself" if ids[0] == ids[1] else ids[1])
    if len(ids) == 2 and all(re.fullmatch(r"cpu|(cuda|hip):[0-9]+", place) for place in ids):
        return f"{ids[0]} to " + ("itself" if ids[0] == ids[1] else ids[1])
    return ", ".join(_THREADS.sub(lambda n: f"{n[1]} thread{'s' * (n[1] != '1')}", part) for part in ids)
