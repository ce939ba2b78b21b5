"""Finds an old profile's lines in a new one, which may be of another checkout, with lines added above."""

import difflib
from collections.abc import Iterable

from opprof.model.record import Record

# Each line's function and ops.
_Lines = dict[int, tuple[str | None, set[str]]]


def new_sources(old: Iterable[Record], new: Iterable[Record]) -> dict[str, str]:
    """For each old `file:line` that has a counterpart, the new one."""
    old_files, new_files = _files(old), _files(new)
    return {
        f"{old_file}:{old_line}": f"{new_file}:{new_line}"
        for old_file, new_file in _paired_files(old_files, new_files).items()
        for old_line, new_line in _paired_lines(old_files[old_file], new_files[new_file]).items()
    }


def _files(records: Iterable[Record]) -> dict[str, _Lines]:
    files: dict[str, _Lines] = {}
    for record in records:
        if record.stack and (frame := record.stack[0]).line is not None:
            files.setdefault(frame.file, {}).setdefault(frame.line, (frame.function, set()))[1].add(
                record.name
            )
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


def _by_end(paths: set[str], length: int) -> dict[str, list[str]]:
    ends: dict[str, list[str]] = {}
    for path in paths:
        ends.setdefault("/".join(path.split("/")[-length:]), []).append(path)
    return ends


def _paired_lines(old: _Lines, new: _Lines) -> dict[int, int]:
    """Lines pair up in order if they run the same ops in the same function, or if each replaces the other."""
    old_numbers, new_numbers = sorted(old), sorted(new)
    matcher = difflib.SequenceMatcher(
        a=[(old[line][0], *sorted(old[line][1])) for line in old_numbers],
        b=[(new[line][0], *sorted(new[line][1])) for line in new_numbers],
        autojunk=False,
    )
    pairs: dict[int, int] = {}
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        olds, news = old_numbers[old_start:old_end], new_numbers[new_start:new_end]
        if len(olds) != len(news):
            olds = news = sorted(set(olds) & set(news))
        pairs |= {a: b for a, b in zip(olds, news, strict=True) if old[a][0] == new[b][0]}
    return pairs
