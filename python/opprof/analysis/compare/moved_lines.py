"""Finds an old profile's lines in a new one, which may be of another checkout, with lines added above."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from opprof.model.record import Record

T = TypeVar("T")


class _Line(NamedTuple):
    function: str | None
    text: str | None
    ops: set[str]


_Lines = dict[int, _Line]


def new_sources(old: Iterable[Record], new: Iterable[Record], by_text_only: bool = False) -> dict[str, str]:
    """For each old `file:line` that has a counterpart, the new one."""
    old_files, new_files = _files(old), _files(new)
    return {
        f"{old_file}:{old_line}": f"{new_file}:{new_line}"
        for old_file, new_file in _paired_files(old_files, new_files).items()
        for old_line, new_line in _paired_lines(
            old_files[old_file], new_files[new_file], by_text_only
        ).items()
    }


def _files(records: Iterable[Record]) -> dict[str, _Lines]:
    files: dict[str, _Lines] = {}
    for record in records:
        if record.stack and (frame := record.stack[0]).line is not None:
            lines = files.setdefault(frame.file, {})
            lines.setdefault(frame.line, _Line(frame.function, frame.text, set())).ops.add(record.name)
    return files


def _paired_files(old: Iterable[str], new: Iterable[str]) -> dict[str, str]:
    """By the longest end of a path that one file on each side has."""
    pairs: dict[str, str] = {}
    old_left, new_left = set(old), set(new)
    for length in range(max((path.count("/") for path in old_left), default=0) + 1, 0, -1):
        old_ends, new_ends = _by_end(old_left, length), _by_end(new_left, length)
        for end, paths in old_ends.items():
            if len(paths) == len(new_ends.get(end, ())) == 1:
                pairs[paths[0]] = new_ends[end][0]
        old_left -= pairs.keys()
        new_left -= set(pairs.values())
    # A script and its edited copy.
    if len(old_left) == len(new_left) == 1:
        pairs[old_left.pop()] = new_left.pop()
    return pairs


def _by_end(paths: set[str], length: int) -> dict[Hashable, list[str]]:
    return _grouped(paths, lambda path: tuple(path.split("/")[-length:]))


def _paired_lines(old: _Lines, new: _Lines, by_text_only: bool) -> dict[int, int]:
    """Lines pair up by their text, then by their ops, and last as replacements. It takes linear time."""
    pairs: dict[int, int] = {}

    def pair(
        olds: Sequence[int], news: Sequence[int], key: Callable[[_Line], Hashable], all_or_none: bool
    ) -> None:
        """Pairs the first line that has a key with the first on the other side, and so on."""
        new_groups = _grouped(news, lambda number: key(new[number]))
        for name, group in _grouped(olds, lambda number: key(old[number])).items():
            others = new_groups.get(name, [])
            if name is not None and (len(group) == len(others) or not all_or_none):
                pairs.update(zip(group, others, strict=False))

    def unpaired() -> list[tuple[list[int], list[int]]]:
        """The old lines and the new ones that come after the same pair."""
        olds, news = _after(old, pairs), _after(new, {number: number for number in pairs.values()})
        return [(numbers, news[anchor]) for anchor, numbers in olds.items() if anchor in news]

    pair(sorted(old), sorted(new), _text_key, all_or_none=True)
    if by_text_only:
        return pairs
    pair(
        sorted(old.keys() - pairs.keys()),
        sorted(new.keys() - set(pairs.values())),
        _ops_key,
        all_or_none=True,
    )
    for key in (_text_key, _ops_key):
        for olds, news in unpaired():
            pair(olds, news, key, all_or_none=False)
    for olds, news in unpaired():
        if len(olds) != len(news):
            olds = news = sorted(set(olds) & set(news))
        pairs |= {a: b for a, b in zip(olds, news, strict=True) if old[a].function == new[b].function}
    return pairs


def _text_key(line: _Line) -> Hashable:
    return (line.function, line.text) if line.text else None


def _ops_key(line: _Line) -> Hashable:
    return line.function, frozenset(line.ops)


def _after(lines: _Lines, anchors: Mapping[int, int]) -> dict[int | None, list[int]]:
    """The lines that are no anchor, by the last anchor above them."""
    found: dict[int | None, list[int]] = {}
    anchor = None
    for number in sorted(lines):
        if number in anchors:
            anchor = anchors[number]
        else:
            found.setdefault(anchor, []).append(number)
    return found


def _grouped(items: Iterable[T], key_of: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key_of(item), []).append(item)
    return groups
