"""Each run's wall time for a comparison, with its budget and its samples. Imports are set aside."""

from collections.abc import Sequence
from typing import NamedTuple

from opprof.analysis.budget.shares import thread_time_ns
from opprof.analysis.budget.threads import process_budgets, thread_coverages
from opprof.model.budget import IMPORT, OPS, UNSAMPLED
from opprof.model.contents import Contents
from opprof.model.samples import Sample

# A run this nearly sampled counts as sampled. One of a few milliseconds may hold no sample at all.
_MOST_UNSAMPLED_SHARE = 0.02
_MOST_UNSAMPLED_NS = 10e6


class RunTime(NamedTuple):
    """Of a run's longest process, as the others ran beside it."""

    thread: int | None
    wall_ns: float
    budget: dict[str, float]
    samples: Sequence[Sample]


def run_times(old: Contents, new: Contents) -> tuple[list[RunTime], list[RunTime], bool] | None:
    """Each side's runs, and whether the imports are known and left out. `None` if a wall time is unknown."""
    old_runs, new_runs = _runs(old), _runs(new)
    if old_runs is None or new_runs is None:
        return None
    if (old.samples and new.samples) and all(map(_is_sampled, old_runs + new_runs)):
        return list(map(_without_imports, old_runs)), list(map(_without_imports, new_runs)), True
    return _unsampled(old, old_runs), _unsampled(new, new_runs), False


def _runs(contents: Contents) -> list[RunTime] | None:
    samples: dict[int | None, list[Sample]] = {}
    for sample in contents.samples.entries if contents.samples else ():
        samples.setdefault(sample.thread, []).append(sample)
    runs: dict[int | None, list[RunTime]] = {}
    for process, wall_ns, budget in process_budgets(contents, thread_coverages(contents)):
        if wall_ns is None:
            return None
        time = RunTime(
            process.thread, wall_ns, dict(budget or {UNSAMPLED: wall_ns}), samples.get(process.thread, [])
        )
        runs.setdefault(process.run, []).append(time)
    return [max(times, key=lambda time: time.wall_ns) for times in runs.values()] or None


def _is_sampled(run: RunTime) -> bool:
    return run.budget.get(UNSAMPLED, 0) <= max(_MOST_UNSAMPLED_NS, _MOST_UNSAMPLED_SHARE * run.wall_ns)


def _without_imports(run: RunTime) -> RunTime:
    """They stay in the budget, to be shown apart."""
    samples = [sample for sample in run.samples if sample.kind != IMPORT]
    return run._replace(wall_ns=max(0, run.wall_ns - run.budget.get(IMPORT, 0)), samples=samples)


def _unsampled(contents: Contents, runs: Sequence[RunTime]) -> list[RunTime]:
    """As an older opprof gives it: the wall time lacks the import of the array libraries, and no other."""
    imports_ns = {thread.id: thread.import_ns or 0 for thread in contents.threads}
    ops_ns: dict[int | None, float] = {}
    for record in contents.records:
        ops_ns[record.thread] = ops_ns.get(record.thread, 0) + thread_time_ns(record)
    times = []
    for run in runs:
        wall_ns = max(0, run.wall_ns - imports_ns.get(run.thread or 0, 0))
        own_ns = min(wall_ns, ops_ns.get(run.thread, 0))
        times.append(RunTime(run.thread, wall_ns, {OPS: own_ns, UNSAMPLED: wall_ns - own_ns}, ()))
    return times
