"""The memory report's rows: what each op and line allocated, and held at the peak."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from opprof.analysis.table.blocks import block_folder
from opprof.analysis.table.columns import title_named
from opprof.errors import UsageError
from opprof.model.contents import Contents
from opprof.model.memory import Memory, Site, Usage
from opprof.model.model_run import MODULE
from opprof.model.record import Record
from opprof.system.messages import how_to_record

NO_OP = "(no op)"
TENSOR_KEYS = ("kind", "scope", "block", "module")
GROUP_KEYS = ("op", "line", *TENSOR_KEYS)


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
    earlier_bytes: int = 0
    main_kind: str = ""  # The one that holds most at the peak.


COLUMNS = ("Name", "FileName", "AtPeak", "BlocksAtPeak", "Allocated", "Blocks", "AtEnd", "Device")


def has_memory_report(contents: Contents) -> bool:
    return contents.memory is not None or bool(contents.flags.get("record_memory"))


def recorded_memory(contents: Contents) -> Memory:
    """Empty if it was recorded and nothing was allocated."""
    if not has_memory_report(contents):
        raise UsageError(f"this profile has no record of memory. {how_to_record('record_memory')}")
    return contents.memory or Memory()


def memory_column(sort_key: object) -> str:
    return title_named(sort_key, COLUMNS, "memory")


def memory_rows(
    devices: Sequence[Usage],
    sort_key: str = "AtPeak",
    by: str | None = None,
    records: Sequence[Record] = (),
) -> list[MemoryRow]:
    """One for each op and line, or for each group; largest first, and then by what they allocated.

    `records` tell the classes of layers, and so which of them are one block.
    """
    position = COLUMNS.index(memory_column(sort_key))
    key = None if by is None else str(by).lower()
    if key is not None and key not in GROUP_KEYS:
        raise UsageError(f"cannot group the memory report by {by!r}; give one of {', '.join(GROUP_KEYS)}.")
    if key == "module" and not records:
        raise UsageError("only a whole profile knows its layers' classes; use 'opprof report --by module'.")
    name_of = site_namer(key, records)
    groups: dict[tuple[str, str | None, str], list[Site]] = {}
    for usage in devices:
        for site in usage.sites:
            # What came before the start has no op and no line.
            if site.earlier_bytes and not site.allocated_blocks and key not in TENSOR_KEYS:
                continue
            group = "" if key == "line" else name_of(site), site.source if key in (None, "line") else None
            groups.setdefault((*group, usage.device), []).append(site)
    rows = (_summed(sites, name_of, device) for (_, _, device), sites in groups.items())
    if key in TENSOR_KEYS and position == COLUMNS.index("AtPeak"):
        return sorted(
            rows, key=lambda r: (r.at_peak_bytes + r.earlier_bytes, r.allocated_bytes), reverse=True
        )
    return sorted(rows, key=lambda row: (row[position], row.allocated_bytes), reverse=True)


def has_tensors(memory: Memory) -> bool:
    return any(site.kind for usage in memory.devices for site in usage.sites)


def site_namer(key: str | None, records: Sequence[Record]) -> Callable[[Site], str]:
    if key == "kind":
        return lambda site: site.kind or "arrays"
    if key == "module":
        classes = {record.scope: str(record.labels[MODULE]) for record in records if MODULE in record.labels}
        return lambda site: classes.get(site.scope, "(no module)")
    if key in ("scope", "block"):
        folded = block_folder(records) if key == "block" else tuple
        return lambda site: "/".join(folded(site.scope)) or f"(no {key})"
    return lambda site: site.op or NO_OP


def _summed(sites: list[Site], name_of: Callable[[Site], str], device: str) -> MemoryRow:
    """It names all its ops, and the line that allocated most."""
    by_line: Counter[str] = Counter()
    by_kind: Counter[str] = Counter()
    for site in sites:
        if site.allocated_blocks:
            by_line[site.source or ""] += site.allocated_bytes
        by_kind[site.kind or "arrays"] += site.at_peak_bytes + site.earlier_bytes
    largest_first = sorted(sites, key=lambda site: -site.allocated_bytes)
    return MemoryRow(
        name=", ".join(dict.fromkeys(map(name_of, largest_first))),
        source=max(by_line, key=by_line.__getitem__, default=""),
        at_peak_bytes=sum(site.at_peak_bytes for site in sites),
        at_peak_blocks=sum(site.at_peak_blocks for site in sites),
        allocated_bytes=sum(site.allocated_bytes for site in sites),
        allocated_blocks=sum(site.allocated_blocks for site in sites),
        at_end_bytes=sum(site.at_end_bytes for site in sites),
        device=device,
        has_other_lines=len(by_line) > 1,
        earlier_bytes=sum(site.earlier_bytes for site in sites),
        main_kind=max(+by_kind, key=by_kind.__getitem__, default=""),
    )
