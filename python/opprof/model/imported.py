"""What marks a profile that was read from another tool's file, and its optional section `gpu_time`."""

from dataclasses import dataclass

from opprof.model.contents import Contents
from opprof.model.file.checks import BadValue
from opprof.model.file.schema import decode
from opprof.model.frozen import EMPTY, FrozenDict
from opprof.model.record import Record

# The label that says what an imported record counts, and its values.
KIND = "kind"
KERNEL, COPY, API, RANGE = ROW_KINDS = ("kernel", "copy", "api", "range")

GPU_TIME = "gpu_time"


@dataclass(frozen=True)
class GpuTime:
    """One GPU, from the start of its first kernel or copy to the end of its last."""

    device: str
    span_ns: float
    busy_ns: float
    idle_ns: float
    communication_ns: float
    exposed_communication_ns: float  # While no other kernel or copy ran.
    rank: int | None = None  # In a merged profile.
    extra: FrozenDict = EMPTY


def is_imported_row(record: Record) -> bool:
    """Whether its name is a vendor's full one, whose row is summed over devices."""
    return record.labels.get(KIND) in ROW_KINDS


def gpu_times(contents: Contents) -> tuple[GpuTime, ...]:
    entries = contents.extra.get(GPU_TIME)
    try:
        return () if entries is None else tuple(decode(tuple[GpuTime, ...], entries))
    except BadValue as error:
        raise error.inside(GPU_TIME) from None
