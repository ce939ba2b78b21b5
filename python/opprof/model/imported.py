"""What marks a profile that was read from another tool's file, and its optional section `gpu_time`."""

from dataclasses import dataclass, field
from typing import Any

from opprof.model.contents import Contents
from opprof.model.file.checks import BadValue, Check, ListOf, number, object_of, text, whole
from opprof.model.frozen import FrozenDict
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
    extra: FrozenDict = field(default_factory=FrozenDict)


_GPU_TIME: dict[str, Check] = {
    "device": text,
    **dict.fromkeys(
        ("span_ns", "busy_ns", "idle_ns", "communication_ns", "exposed_communication_ns"), number
    ),
}
_gpu_times = ListOf(object_of(GpuTime, {**_GPU_TIME, "rank": whole}, *_GPU_TIME))


def is_imported_row(record: Record) -> bool:
    """Whether its name is a vendor's full one, whose row is summed over devices."""
    return record.labels.get(KIND) in ROW_KINDS


def check_gpu_time(document: dict[str, Any]) -> None:
    try:
        if document.get(GPU_TIME) is not None:
            _gpu_times(document[GPU_TIME])
    except BadValue as error:
        raise error.inside(GPU_TIME) from None


def gpu_times(contents: Contents) -> tuple[GpuTime, ...]:
    entries = contents.extra.get(GPU_TIME) or ()
    return _gpu_times([{key: entry.get(key) for key in (*_GPU_TIME, "rank")} for entry in entries])
