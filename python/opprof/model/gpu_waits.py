"""Why a traced GPU was idle. These are parts of `GpuTime`. See docs/reference/gpu-waits.md."""

from dataclasses import dataclass, field

from opprof.model.frozen import FrozenDict

# A shorter gap between two queued kernels is the GPU's own delay in starting the second.
BACK_TO_BACK_NS = 30_000


@dataclass(frozen=True)
class Activity:
    """A kernel, copy or API call by `name`, or just host code, with the op, scope and line around it."""

    time_ns: float
    name: str | None = None
    op: str | None = None
    scope: str | None = None
    source: str | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def host_phrase(self) -> str:
        """What the host was doing."""
        return " in ".join(filter(None, (self.name, self.op))) or "code outside ops"


@dataclass(frozen=True)
class StreamTime:
    """One stream, from the start of its first kernel or copy to the end of its last."""

    stream: str
    calls: int
    busy_ns: float
    idle_ns: float
    kernel_wait_ns: float
    other_wait_ns: float
    host_wait_ns: float | None = None  # Unknown if the file has no launch calls.
    extra: FrozenDict = field(default_factory=FrozenDict)


@dataclass(frozen=True)
class Gap:
    """A time in which nothing ran on any stream of the GPU."""

    start_ns: float  # After the GPU's first kernel or copy began.
    duration_ns: float
    next_name: str  # The kernel or copy that ended it.
    host: Activity | None = None  # What took most of it, if the GPU waited for the host.
    extra: FrozenDict = field(default_factory=FrozenDict)


@dataclass(frozen=True)
class Transfers:
    """The copies between the host's memory and the GPU's."""

    calls: int
    time_ns: float
    exposed_ns: float  # While nothing else ran.
    pageable_ns: float
    worst: Activity | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)
