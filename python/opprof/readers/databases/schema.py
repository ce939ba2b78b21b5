"""What is read from a database, as queries that each tool's schema supplies."""

from collections.abc import Sequence
from typing import NamedTuple

# What `Schema.kernel_totals` gives after a name and a device, over a column `d` of durations.
TOTALS = "count(*), sum(d), min(d), max(d)"


class Schema(NamedTuple):
    file_kind: str
    kernel_table: str
    # For each name and device, `TOTALS`. {where} stands for a condition on `d`.
    kernel_totals: str
    # Each with its kind. The columns: start, end, name, device, stream, process, correlation.
    device_work: Sequence[tuple[str, str]]
    # Each with its kind. The columns: start, end, name, process, thread, correlation.
    host_spans: Sequence[tuple[str, str]]
    gpu_names: str | None
    if_no_kernels: str
    notes: Sequence[str]
    has_timeline: bool = True
