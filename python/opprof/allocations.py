"""`Allocations`, the buffers of a native engine with the tensors in them, and `load_allocations`."""

import os
from dataclasses import dataclass, replace
from typing import TextIO

from opprof.analysis.memory.rows import memory_column, memory_rows
from opprof.analysis.table.view import checked_top
from opprof.model.memory import Buffer, Memory
from opprof.readers.llama_cpp.allocations import read_allocations
from opprof.render.extra_reports import print_sheets
from opprof.render.text.memory_table import memory_sheets

__all__ = ["Allocations", "load_allocations"]


@dataclass(frozen=True)
class Allocations:
    """docs/reference/memory.md is the reference."""

    memory: Memory
    notes: tuple[str, ...] = ()

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        """In the order in which they first appear. Each has `name`, `size` and `tensors`."""
        return self.memory.buffers

    def report(
        self,
        sort_key: str = "AtPeak",
        *,
        by: str | None = None,
        top: int | None = None,
        file: TextIO | None = None,
    ) -> None:
        """Prints the buffers, and the allocations of each op and line if the source has them."""
        *sheets, last = memory_sheets(
            self.memory,
            memory_rows(self.memory.devices, sort_key, by),
            memory_column(sort_key),
            checked_top(top),
            by,
        )
        print_sheets([*sheets, replace(last, notes=[*last.notes, *self.notes])], file)

    def plot(self, path: str | os.PathLike[str], *, over_time: bool = False) -> None:
        """Draws the map of the buffers. With `over_time`, or no buffers, it draws memory over time."""
        from opprof.render.plots.memory_course import draw_course
        from opprof.render.plots.memory_map import draw_map

        if self.buffers and not over_time:
            draw_map(self.buffers, path)
        else:
            draw_course(self.memory.devices, path)


def load_allocations(path: str | os.PathLike[str]) -> Allocations:
    """Reads llama.cpp's allocation CSV, or a profile recorded with `record_memory`.

    Views and repeated tensors are dropped. Raises `ProfileFileError` if it cannot.
    """
    return Allocations(*read_allocations(os.fsdecode(path)))
