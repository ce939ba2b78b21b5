"""The memory report's rows: what each op and line allocated, and held at the peak."""

from collections.abc import Iterable
from typing import NamedTuple

from opprof.analysis.table.columns import title_named
from opprof.errors import UsageError
from opprof.model.contents import Contents
from opprof.model.memory import Memory, Usage

NO_OP = "(no op)"
GROUP_KEYS = ("op", "line")


class MemoryRow(NamedTuple):
    name: str
    source: str
    at_peak_bytes: int
    at_peak_blocks: int
    allocated_bytes: int
    allocated_blocks: int
    at_end_bytes: int
    device: str
    has_other_lines: bool = False


COLUMNS = ("Name", "FileName", "AtPeak", "BlocksAtPeak", "Allocated", "Blocks", "AtEnd", "Device")


def has_memory_report(contents: Contents) -> bool:
    return contents.memory is not None or bool(contents.flags.get("record_memory"))


def recorded_memory(contents: Contents) -> Memory:
    """Empty if it was recorded and nothing was allocated."""
    if not has_memory_report(contents):
        raise UsageError(
            "this profile has no record of memory. "
            "Record it with record_memory=1, --record-memory or PROFILER_RECORD_MEMORY=1."
        )
    return contents.memory or Memory()


def memory_column(sort_key: object) -> str:
    return title_named(sort_key, COLUMNS, "memory")


def memory_rows(devices: Iterable[Usage], sort_key: str = "AtPeak", by: str | None = None) -> list[MemoryRow]:
    """One for each op and line, or for each of either; largest first, and then by what they allocated."""
    position = COLUMNS.index(memory_column(sort_key))
    key = None if by is None else str(by).lower()
    if key is not None and key not in GROUP_KEYS:
        raise UsageError(f"cannot group the memory report by {by!r}; give one of {', '.join(GROUP_KEYS)}.")
    groups: dict[tuple[str, str, str], list[MemoryRow]] = {}
    for usage in devices:
        for site in usage.sites:
            row = MemoryRow(
                site.op or NO_OP,
                site.source or "",
                site.at_peak_bytes,
                site.at_peak_blocks,
                site.allocated_bytes,
                site.allocated_blocks,
                site.at_end_bytes,
                usage.device,
            )
            group = "" if key == "line" else row.name, "" if key == "op" else row.source, row.device
            groups.setdefault(group, []).append(row)
    return sorted(
        map(_summed, groups.values()), key=lambda row: (row[position], row.allocated_bytes), reverse=True
    )


def _summed(rows: list[MemoryRow]) -> MemoryRow:
    """It names all its ops, and the line that allocated most."""
    rows = sorted(rows, key=lambda row: -row.allocated_bytes)
    names = ", ".join(dict.fromkeys(row.name for row in rows))
    sums = [sum(column) for column in zip(*(row[2:-2] for row in rows), strict=True)]
    has_other_lines = any(row.source != rows[0].source for row in rows)
    return MemoryRow._make((names, rows[0].source, *sums, rows[0].device, has_other_lines))
