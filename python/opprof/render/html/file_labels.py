"""Short names for files: each path's last steps, as many as tell it from the others."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from opprof.model.contents import Contents
from opprof.model.record import Frame

NO_LINE = "(no line)"
# The line's number, and any remark or mark after it.
_AFTER_FILE = re.compile(r"(:\d+)?\+?( \(.*\))?$")


class FileLabels:
    def __init__(self, files: Iterable[str]) -> None:
        self._labels: dict[str, str] = {}
        pending, steps = {file: file.split("/") for file in files}, 1
        while pending:
            ends = {file: "/".join(parts[-steps:]) for file, parts in pending.items()}
            uses = Counter(ends.values())
            self._labels |= {file: end for file, end in ends.items() if uses[end] == 1}
            pending = {file: parts for file, parts in pending.items() if file not in self._labels}
            steps += 1

    @classmethod
    def of(cls, contents: Contents) -> "FileLabels":
        """Lines inside packages are named from the package on, so they need no label."""
        sites = [
            site for usage in (contents.memory.devices if contents.memory else ()) for site in usage.sites
        ]
        stacks = [part.stack for part in contents.records] + [site.stack for site in sites]
        stacks += [sample.stack for sample in (contents.samples.entries if contents.samples else ())]
        return cls(frame.file for stack in stacks for frame in stack)

    def file(self, path: str) -> str:
        return self._labels.get(path, path)

    def line(self, frame: Frame) -> str:
        return self.file(frame.file) + ("" if frame.line is None else f":{frame.line}")

    def first_line(self, stack: Sequence[Frame]) -> str:
        return self.line(stack[0]) if stack else NO_LINE

    def cell(self, text: str) -> str:
        """For a table's cell that begins with a path."""
        path = path_in(text)
        return self.file(path) + text[len(path) :]


def path_in(cell: str) -> str:
    return _AFTER_FILE.sub("", cell, count=1)
