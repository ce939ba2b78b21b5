"""What is read from a database, as queries that each tool's schema supplies."""

from collections.abc import Sequence
from typing import NamedTuple


class KernelTable(NamedTuple):
    """A stored table of kernels, with `start` and `end`, and columns that point to a name and a device."""

    table: str
    name_id: str
    device_id: str
    names: str  # A query for each `id` and its name.
    devices: str | None = None  # The same for a device's number, if that is not its id.


class Schema(NamedTuple):
    file_kind: str
    kernel_tables: Sequence[KernelTable]
    # Each with its kind. The columns: start, end, name, device, stream, process, correlation.
    device_work: Sequence[tuple[str, str]]
    # Each with its kind. The columns: start, end, name, process, thread, correlation.
    host_spans: Sequence[tuple[str, str]]
    gpu_names: str | None
    if_no_kernels: str
    notes: Sequence[str]
    has_timeline: bool = True


def name_of(value: object) -> str:
    return "(unnamed)" if value is None or value == "" else str(value)
