"""How long a GPU was busy, idle, and in communication that nothing overlapped."""

from array import array
from dataclasses import dataclass, field

import numpy as np

from opprof.model.frozen import FrozenDict

_BLOCK = 1 << 16


@dataclass(eq=False)
class Intervals:
    """Starts and ends need not stay in pairs: the time that they cover depends only on the two sets."""

    starts_ns: "array[int]" = field(default_factory=lambda: array("q"))
    ends_ns: "array[int]" = field(default_factory=lambda: array("q"))

    def covered_ns(self) -> int:
        """Sorts in place, and needs no further memory."""
        if not self.starts_ns:
            return 0
        starts, ends = np.frombuffer(self.starts_ns, np.int64), np.frombuffer(self.ends_ns, np.int64)
        starts.sort()
        ends.sort()
        gaps_ns = 0
        for at in range(0, len(starts), _BLOCK):
            gaps_ns += int((starts[1:][at : at + _BLOCK] - ends[:-1][at : at + _BLOCK]).clip(0).sum())
        return int(ends[-1]) - int(starts[0]) - gaps_ns


@dataclass
class GpuActivity:
    work: Intervals = field(default_factory=Intervals)
    communication: Intervals = field(default_factory=Intervals)

    def finish(self, device: str) -> FrozenDict:
        """An entry of the section `gpu_time`. It uses the intervals up."""
        work_ns, communication_ns = self.work.covered_ns(), self.communication.covered_ns()
        everything = self.work
        everything.starts_ns += self.communication.starts_ns
        everything.ends_ns += self.communication.ends_ns
        busy_ns = everything.covered_ns()
        span_ns = everything.ends_ns[-1] - everything.starts_ns[0] if everything.starts_ns else 0
        return FrozenDict(
            device=device,
            span_ns=span_ns,
            busy_ns=busy_ns,
            idle_ns=span_ns - busy_ns,
            communication_ns=communication_ns,
            exposed_communication_ns=busy_ns - work_ns,
        )
