"""The memory report and the list of buffers, as lists of strings and as sheets."""

from collections.abc import Sequence
from dataclasses import replace

from opprof.analysis.memory.rows import COLUMNS, TENSOR_KEYS, MemoryRow, has_tensors, memory_rows
from opprof.model import units
from opprof.model.memory import Buffer, Memory, Usage
from opprof.model.record import HOST_DEVICE
from opprof.render.text.marks import OTHER_LINES
from opprof.render.text.sheet import Sheet, titled

NOTHING_ALLOCATED = "no allocation is recorded: there was none, or this profile is merged from several"
EARLIER = "Earlier"
CUT_SHORT = "There were more allocations or tensors than opprof could keep, so some are missing."


def memory_lists(rows: Sequence[MemoryRow], by: str | None = None) -> list[list[str]]:
    has_earlier = str(by).lower() in TENSOR_KEYS
    body = ([*map(str, row[: len(COLUMNS)]), *[str(row.earlier_bytes)] * has_earlier] for row in rows)
    return [[*COLUMNS, *[EARLIER] * has_earlier], *body]


def memory_sheets(
    memory: Memory,
    rows: Sequence[MemoryRow],
    sort_column: str,
    top: int | None,
    by: str | None = None,
    notes: Sequence[str] = (),
) -> list[Sheet]:
    """Where there are tensors, their kinds come first."""
    key = str(by).lower()
    sheets = (
        [_usage_sheet(memory, rows, sort_column, top, key)] if memory.devices or not memory.buffers else []
    )
    if has_tensors(memory) and key != "kind":
        kinds = memory_rows(memory.devices, sort_column, "kind")
        heading = [("Memory", f"by {'op and line' if by is None else key}")]
        first = _usage_sheet(memory, kinds, sort_column, None, "kind")
        # What both legends say is said once, under the second.
        first = replace(first, legend=[words for words in first.legend if words not in sheets[0].legend])
        sheets = [first, replace(sheets[0], heading=heading)]
    if memory.buffers:
        sheets.append(_buffers_sheet(memory.buffers, top))
    return [*sheets[:-1], replace(sheets[-1], notes=[*[CUT_SHORT] * bool(memory.cut_short), *notes])]


def peak_phrase(usage: Usage) -> str:
    place = "" if usage.device == HOST_DEVICE else f" on {usage.device}"
    time = "" if usage.peak_at_ns is None else f", {units.duration(usage.peak_at_ns)} after the start"
    return f"a peak of {units.size(usage.peak_bytes)}{place}{time}"


def _usage_sheet(
    memory: Memory, rows: Sequence[MemoryRow], sort_column: str, top: int | None, key: str
) -> Sheet:
    shown = rows[:top]
    peaks = {usage.device: usage.peak_bytes for usage in memory.devices}
    columns = {
        "Name": [row.name for row in shown],
        "FileName": [(row.source or units.UNKNOWN) + OTHER_LINES * row.has_other_lines for row in shown],
        "Mostly": [row.main_kind for row in shown],
        "Device": [row.device for row in shown],
        "AtPeak": [units.size(row.at_peak_bytes) for row in shown],
        "%": [
            units.percent(row.at_peak_bytes / peaks[row.device] if peaks[row.device] else None)
            for row in shown
        ],
        EARLIER: [units.size(row.earlier_bytes) if row.earlier_bytes else "" for row in shown],
        "BlocksAtPeak": [units.count(row.at_peak_blocks) for row in shown],
        "Allocated": [units.size(row.allocated_bytes) for row in shown],
        "Blocks": [units.count(row.allocated_blocks) for row in shown],
        "AtEnd": [units.size(row.at_end_bytes) for row in shown],
    }
    if peaks.keys() <= {HOST_DEVICE}:
        del columns["Device"]
    if key == "kind" or not has_tensors(memory):
        del columns["Mostly"]
    if key in TENSOR_KEYS:
        del columns["FileName"]
    if key not in TENSOR_KEYS or not any(columns[EARLIER]):
        del columns[EARLIER]
    sentences = [
        f"{peak_phrase(usage)}; {units.size(usage.allocated_bytes)} allocated in all"
        for usage in memory.devices
    ]
    legend = ["What was allocated before the start, or by a rerun, is not counted."] if rows else []
    if EARLIER in columns:
        legend = [f"{EARLIER} is no part of the peak: it came before the start, or is mapped from a file."]
    if "FileName" in columns and any(row.has_other_lines for row in shown):
        legend.insert(0, f"{OTHER_LINES}  of several lines, the one that allocated most.")
    return Sheet(
        heading=titled("Memory", sentences or [NOTHING_ALLOCATED]),
        columns=columns,
        texts=[title for title in ("Name", "FileName", "Mostly", "Device") if title in columns],
        required=("Name", "Device", "AtPeak", EARLIER, sort_column),
        has_paths=key in ("scope", "block"),
        sort_column=sort_column,
        optional=(*[("Blocks",)] * ("Mostly" in columns), ("AtEnd",), ("BlocksAtPeak",)),
        legend=[*_hidden(len(rows) - len(shown), "row"), *legend],
    )


def _buffers_sheet(buffers: Sequence[Buffer], top: int | None) -> Sheet:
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
    )


def buffer_title(number: int, buffer: Buffer) -> str:
    return f"#{number} {buffer.name}".rstrip()


def _hidden(count: int, noun: str) -> list[str]:
    return [f"{units.counted(count, f'more {noun}')} not shown."] if count else []
