"""The memory report and the list of buffers, as lists of strings and as sheets."""

from collections.abc import Sequence

from opprof.analysis.memory.rows import COLUMNS, MemoryRow
from opprof.model import units
from opprof.model.memory import Buffer, Memory, Usage
from opprof.model.record import HOST_DEVICE
from opprof.render.text.marks import OTHER_LINES
from opprof.render.text.sheet import Sheet

NOTHING_ALLOCATED = "no allocation is recorded: there was none, or this profile is merged from several"
CUT_SHORT = "There were more allocations or tensors than opprof could keep, so some are missing."


def memory_lists(rows: Sequence[MemoryRow]) -> list[list[str]]:
    return [list(COLUMNS), *(list(map(str, row[: len(COLUMNS)])) for row in rows)]


def memory_sheets(
    memory: Memory, rows: Sequence[MemoryRow], sort_column: str, top: int | None
) -> list[Sheet]:
    notes = [CUT_SHORT] if memory.cut_short else []
    if not memory.buffers:
        return [_usage_sheet(memory, rows, sort_column, top, notes)]
    usage = [_usage_sheet(memory, rows, sort_column, top, [])] if memory.devices else []
    return [*usage, buffers_sheet(memory.buffers, top, notes)]


def peak_phrase(usage: Usage) -> str:
    place = "" if usage.device == HOST_DEVICE else f" on {usage.device}"
    time = "" if usage.peak_at_ns is None else f", {units.duration(usage.peak_at_ns)} after the start"
    return f"a peak of {units.size(usage.peak_bytes)}{place}{time}"


def _usage_sheet(
    memory: Memory, rows: Sequence[MemoryRow], sort_column: str, top: int | None, notes: Sequence[str]
) -> Sheet:
    shown = rows[:top]
    peaks = {usage.device: usage.peak_bytes for usage in memory.devices}
    columns = {
        "Name": [row.name for row in shown],
        "FileName": [(row.source or units.UNKNOWN) + OTHER_LINES * row.has_other_lines for row in shown],
        "Device": [row.device for row in shown],
        "AtPeak": [units.size(row.at_peak_bytes) for row in shown],
        "%": [
            units.percent(row.at_peak_bytes / peaks[row.device] if peaks[row.device] else None)
            for row in shown
        ],
        "BlocksAtPeak": [units.count(row.at_peak_blocks) for row in shown],
        "Allocated": [units.size(row.allocated_bytes) for row in shown],
        "Blocks": [units.count(row.allocated_blocks) for row in shown],
        "AtEnd": [units.size(row.at_end_bytes) for row in shown],
    }
    if peaks.keys() <= {HOST_DEVICE}:
        del columns["Device"]
    sentences = [
        f"{peak_phrase(usage)}; {units.size(usage.allocated_bytes)} allocated in all"
        for usage in memory.devices
    ]
    legend = ["What was allocated before the start, or by a rerun, is not counted."] if rows else []
    if any(row.has_other_lines for row in shown):
        legend.insert(0, f"{OTHER_LINES}  of several lines, the one that allocated most.")
    return Sheet(
        heading=[
            ("" if index else "Memory", words) for index, words in enumerate(sentences or [NOTHING_ALLOCATED])
        ],
        columns=columns,
        texts=("Name", "FileName", "Device"),
        required=("Name", "Device", "AtPeak", sort_column),
        sort_column=sort_column,
        optional=(("AtEnd",), ("BlocksAtPeak",)),
        legend=[*_hidden(len(rows) - len(shown), "row"), *legend],
        notes=notes,
    )


def buffers_sheet(buffers: Sequence[Buffer], top: int | None, notes: Sequence[str]) -> Sheet:
    """A buffer's number tells it from others of its name, here and in the map."""
    numbered = sorted(enumerate(buffers, 1), key=lambda entry: -entry[1].size)[:top]
    shown = [buffer for _, buffer in numbered]
    largest = [max(buffer.tensors, key=lambda tensor: tensor.size, default=None) for buffer in shown]
    tensors = units.counted(sum(len(buffer.tensors) for buffer in buffers), "tensor")
    total = units.size(sum(buffer.size for buffer in buffers))
    return Sheet(
        heading=[("Buffers", f"{total} in {units.counted(len(buffers), 'buffer')}, with {tensors}")],
        columns={
            "Buffer": [buffer_title(number, buffer) for number, buffer in numbered],
            "Size": [units.size(buffer.size) for buffer in shown],
            "Bytes": [units.count(buffer.size) for buffer in shown],
            "Tensors": [units.count(len(buffer.tensors)) for buffer in shown],
            "Largest": [units.size(None if tensor is None else tensor.size) for tensor in largest],
            "Its name": [units.UNKNOWN if tensor is None else tensor.name for tensor in largest],
        },
        texts=("Buffer", "Its name"),
        required=("Buffer", "Size"),
        legend=_hidden(len(buffers) - len(shown), "buffer"),
        notes=notes,
    )


def buffer_title(number: int, buffer: Buffer) -> str:
    return f"#{number} {buffer.name}".rstrip()


def _hidden(count: int, noun: str) -> list[str]:
    return [f"{units.counted(count, f'more {noun}')} not shown."] if count else []
