"""Where the wall time went. A budget maps each kind of time to ns. `None` always means unknown."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from opprof.model.frozen import FrozenDict
from opprof.model.op import Op
from opprof.model.record import Frame

OPS, IMPORT, WAIT, PROFILER = "ops", "import", "wait", "profiler"
KINDS = (OPS, "native", "python", IMPORT, "gc", WAIT, "descheduled", PROFILER)
SAMPLED_KINDS = KINDS[1:]
# Time outside ops that the sampler did not see. Its amount is measured, and its kind is unknown.
UNSAMPLED = "unsampled"


@dataclass(frozen=True)
class ThreadCoverage:
    id: int
    name: str
    count: int
    wall_ns: float | None  # Less what extra runs and probes added. The budget sums to it.
    program_ns: float | None
    covered_ns: float | None = None  # What coverage is a share of. It may begin at the thread's first op.
    budget: FrozenDict | None = None
    samples: float = 0
    is_main: bool = False  # It started the profiler.

    @property
    def is_idle(self) -> bool:
        """Whether it ran no op, and is listed only because it was sampled."""
        return self.covered_ns is None and self.program_ns == 0 and self.budget is not None

    @property
    def coverage(self) -> float | None:
        if self.is_idle:
            return 0.0
        return self.program_ns / self.covered_ns if self.covered_ns and self.program_ns is not None else None


@dataclass(frozen=True)
class Line:
    """One of the user's lines. If `is_partial`, some of its time outside ops is unknown and left out."""

    frame: Frame
    time_ns: float
    budget: FrozenDict
    samples: float
    is_partial: bool
    library_source: str | None  # The line in a package that holds most of its sampled time.
    _ops_of: Callable[[], tuple[Op, ...]] = field(repr=False, compare=False)

    @property
    def source(self) -> str:
        return self.frame.source

    @property
    def text(self) -> str | None:
        return self.frame.text

    @property
    def function(self) -> str | None:
        return self.frame.function

    @cached_property
    def ops(self) -> tuple[Op, ...]:
        """Costliest first."""
        return self._ops_of()


@dataclass(frozen=True)
class Scope:
    """Its figures include its inner scopes', and are sums over threads."""

    path: tuple[str, ...]
    calls: float | None
    wall_ns: float | None
    ops_ns: float
    budget: FrozenDict | None
    samples: float

    @property
    def name(self) -> str:
        return "/".join(self.path)
