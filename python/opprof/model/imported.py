"""What marks a profile that was read from another tool's file, and its optional section `gpu_time`."""

from dataclasses import dataclass, field

from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.file.checks import BadValue
from opprof.model.file.schema import decode
from opprof.model.frozen import FrozenDict
from opprof.model.gpu_waits import Activity, Gap, StreamTime, Transfers
from opprof.model.record import Record

# The label that says what an imported record counts, and its values.
KIND = "kind"
KERNEL, COPY, API, RANGE = ROW_KINDS = ("kernel", "copy", "api", "range")
# The label that names the op which launched a kernel.
LAUNCHED_BY = "launched_by"
# The key in `meta` that says that bytes and operations were counted by the hardware, not modelled.
MEASURED_WORK = "measured_work"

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

    # Older files lack the rest, and a trace without launch calls lacks what concerns the host.
    calls: int | None = None
    long_gaps_ns: float | None = None
    host_wait_ns: float | None = None
    host_waits: int | None = None
    after_readback_ns: float | None = None
    host_activity: tuple[Activity, ...] = ()
    gaps: tuple[Gap, ...] = ()
    streams: tuple[StreamTime, ...] = ()
    transfers: Transfers | None = None
    worst_communication: Activity | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def name(self) -> str:
        return self.device if self.rank is None else f"rank {self.rank}, {self.device}"

    def share(self, time_ns: float | None) -> float:
        return (time_ns or 0) / self.span_ns if self.span_ns else 0

    def phrase(self, time_ns: float) -> str:
        """A time, with its share of the span."""
        return f"{units.duration(time_ns)} ({units.percent(self.share(time_ns))}%)"


def is_imported_row(record: Record) -> bool:
    """Whether its name is a vendor's full one, whose row is summed over devices."""
    return record.labels.get(KIND) in ROW_KINDS


def work_origin(contents: Contents) -> str:
    """Where the records' bytes and operations come from."""
    return "measured" if contents.meta.get(MEASURED_WORK) else "modelled"


def gpu_times(contents: Contents) -> tuple[GpuTime, ...]:
    entries = contents.extra.get(GPU_TIME)
    try:
        return () if entries is None else tuple(decode(tuple[GpuTime, ...], entries))
    except BadValue as error:
        raise error.inside(GPU_TIME) from None
