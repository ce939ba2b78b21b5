"""Sorts more tuples than memory should hold, through a temporary file that has no name."""

import heapq
import marshal
import os
import tempfile
from collections.abc import Iterator
from typing import IO, Any

_RUN_LENGTH = 1 << 17
_BLOCK_LENGTH = 1 << 9


class SortedSpool:
    def __init__(self) -> None:
        self._waiting: list[Any] = []
        self._file: IO[bytes] | None = None
        # Each sorted run, as the offsets and sizes of its blocks.
        self._runs: list[list[tuple[int, int]]] = []
        self._last: Any = None

    def __enter__(self) -> "SortedSpool":
        return self

    def __exit__(self, *error: object) -> None:
        if self._file is not None:
            self._file.close()

    def append(self, item: Any) -> None:
        self._waiting.append(item)
        if len(self._waiting) >= _RUN_LENGTH:
            self._write_run()

    def __iter__(self) -> Iterator[Any]:
        self._waiting.sort()
        if self._file is None:
            return iter(self._waiting)
        self._file.flush()
        return heapq.merge(*(_read_run(self._file, run) for run in self._runs), self._waiting)

    def _write_run(self) -> None:
        items, self._waiting = sorted(self._waiting), []
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        # Input that is in order already stays one run, which needs no merging.
        if not self._runs or items[0] < self._last:
            self._runs.append([])
        self._last = items[-1]
        for start in range(0, len(items), _BLOCK_LENGTH):
            offset = self._file.tell()
            self._runs[-1].append(
                (offset, self._file.write(marshal.dumps(items[start : start + _BLOCK_LENGTH], 2)))
            )


def _read_run(file: IO[bytes], blocks: list[tuple[int, int]]) -> Iterator[Any]:
    for offset, size_bytes in blocks:
        yield from marshal.loads(os.pread(file.fileno(), size_bytes, offset))
