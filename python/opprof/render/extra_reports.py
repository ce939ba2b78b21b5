"""The cache and memory reports of a profile, which `report` prints under its table if they were recorded."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TextIO

from opprof.analysis.cache import CHECK_TIMES, FIGURE_TITLES, has_cache_report, make_cache_view
from opprof.analysis.memory.rows import (
    COLUMNS,
    GROUP_KEYS,
    TENSOR_KEYS,
    has_tensors,
    memory_column,
    memory_rows,
    recorded_memory,
)
from opprof.analysis.memory.unfollowed import unfollowed_notes
from opprof.analysis.table.columns import SORT_COLUMNS
from opprof.analysis.table.view import View, checked_top
from opprof.model.contents import Contents
from opprof.model.op import Op
from opprof.render.text.cache_table import cache_rows, cache_sheet
from opprof.render.text.gpu_waits import gpu_wait_sheets
from opprof.render.text.memory_table import memory_lists, memory_sheets
from opprof.render.text.model_figures import step_sheets
from opprof.render.text.screen import screen_of, stream_for
from opprof.render.text.sheet import Sheet, sheet_to_terminal


def report_cache(
    contents: Contents, ops: Sequence[Op], sort_key: str, top: int | None, file: TextIO | None
) -> list[list[str]]:
    view = make_cache_view(contents, ops, sort_key)
    width = screen_of(stream_for(file)).width
    print_sheets([cache_sheet(view, checked_top(top), width)], file)
    return cache_rows(view)


def report_memory(
    contents: Contents, sort_key: str, by: str | None, top: int | None, file: TextIO | None
) -> list[list[str]]:
    memory = recorded_memory(contents)
    rows = memory_rows(memory.devices, sort_key, by, contents.records)
    notes = unfollowed_notes(contents)
    print_sheets(memory_sheets(memory, rows, memory_column(sort_key), checked_top(top), by, notes), file)
    return memory_lists(rows, by)


def plot_memory(contents: Contents, path: str | os.PathLike[str]) -> None:
    from opprof.render.plots.memory_course import draw_course

    draw_course(recorded_memory(contents).devices, path)


def recorded_sheets(view: View, top: int | None, width: int | None = None) -> list[Sheet]:
    """Those that the profile has, sorted and grouped as the view is where they can be."""
    contents, key = view.contents, view.sort_key
    # Why the GPU waits is beside the point of a table that is about the machine's limits.
    sheets = [] if SORT_COLUMNS[view.sort_column].needs_limits else gpu_wait_sheets(contents, top)
    if has_cache_report(contents) and contents.records:
        cache_key = key if key in ("Name", "FileName", *FIGURE_TITLES) else CHECK_TIMES
        sheets.append(cache_sheet(make_cache_view(contents, view.ops, cache_key), top, width))
    if not view.is_brief:
        sheets += step_sheets(contents, top)
    return sheets + _memory_sheets(view, top)


def _memory_sheets(view: View, top: int | None) -> list[Sheet]:
    contents, notes = view.contents, unfollowed_notes(view.contents)
    if contents.memory is None and not notes:
        return []
    memory = recorded_memory(contents)
    keys = [key for key in GROUP_KEYS if key != "kind" and (has_tensors(memory) or key not in TENSOR_KEYS)]
    by = contents.group_by if contents.group_by in keys else None
    column = view.sort_key if view.sort_key in COLUMNS else "AtPeak"
    rows = memory_rows(memory.devices, column, by, contents.records)
    sheets = memory_sheets(memory, rows, column, top, by, notes)
    if contents.group_by != by and memory.devices:
        limit = f"This table can be grouped only by {', by '.join(keys[:-1])} or by {keys[-1]}."
        at = int(has_tensors(memory))
        sheets[at] = replace(sheets[at], legend=[*sheets[at].legend, limit])
    return sheets


def print_sheets(sheets: Sequence[Sheet], file: TextIO | None) -> None:
    stream = stream_for(file)
    stream.write("\n".join(sheet_to_terminal(sheet, screen_of(stream)) for sheet in sheets))
