"""Each scope's wall time, and how much of it was ops and how much all else."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from opprof.analysis.budget.shares import budget_of, summed, thread_time_ns
from opprof.analysis.table.blocks import Path, with_outer
from opprof.model.budget import Scope
from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.samples import Sample, ScopeTime

# Ops can bear a scope's name without lying inside it, as a layer's backward pass does.
_MOST_OPS_SHARE = 1.02
_LEAST_GAP_SHARE = 0.1


@dataclass
class _InThread:
    """What one thread did in one scope."""

    times: list[ScopeTime] = field(default_factory=list)
    ops_ns: float = 0
    samples: list[Sample] = field(default_factory=list)

    def budget(self) -> FrozenDict | None:
        wall_ns = sum(time.wall_ns for time in self.times)
        if self.ops_ns > _MOST_OPS_SHARE * wall_ns:
            return None
        return budget_of(wall_ns, self.ops_ns, self.samples, fill=self._is_sampled_all_through(wall_ns))

    def _is_sampled_all_through(self, wall_ns: float) -> bool:
        """Whether chance explains what the samples lack. A suspended task's scope gets none."""
        rest_ns, sampled_ns = max(0, wall_ns - self.ops_ns), sum(sample.ns for sample in self.samples)
        period_ns = sampled_ns / max(1, sum(sample.count for sample in self.samples))
        return rest_ns - sampled_ns <= max(_LEAST_GAP_SHARE * rest_ns, 3 * math.sqrt(rest_ns * period_ns))


def scopes_of(contents: Contents) -> tuple[Scope, ...]:
    """Each scope comes before its inner ones, which are costliest first."""
    scopes: dict[Path, dict[int | None, _InThread]] = defaultdict(lambda: defaultdict(_InThread))
    for time in contents.scopes or ():
        scopes[time.path][time.thread].times.append(time)
    timed = list(scopes)
    for record in contents.records:
        for path in with_outer(record.scope):
            scopes[path][record.thread].ops_ns += thread_time_ns(record)
    for sample in contents.samples.entries if contents.samples else ():
        for path in with_outer(sample.scope):
            scopes[path][sample.thread].samples.append(sample)

    listed = scopes if contents.scopes is None else timed
    found = {path: _scope(path, list(scopes[path].values())) for path in listed}
    costs_ns = {
        path: scope.ops_ns if scope.wall_ns is None else scope.wall_ns for path, scope in found.items()
    }

    def tree_order(scope: Scope) -> list[tuple[float, str]]:
        return [(-costs_ns.get(path, 0), path[-1]) for path in with_outer(scope.path)]

    return tuple(sorted(found.values(), key=tree_order))


def _scope(path: Path, threads: Sequence[_InThread]) -> Scope:
    times = [time for thread in threads for time in thread.times]
    budgets = [thread.budget() for thread in threads if thread.times]
    known = [budget for budget in budgets if budget is not None]
    return Scope(
        path=path,
        calls=sum(time.calls for time in times) if times else None,
        wall_ns=sum(time.wall_ns for time in times) if times else None,
        ops_ns=sum(thread.ops_ns for thread in threads),
        budget=summed(known) if known and len(known) == len(budgets) else None,
        samples=sum(sample.count for thread in threads for sample in thread.samples),
    )
