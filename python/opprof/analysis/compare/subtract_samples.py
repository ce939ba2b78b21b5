"""The steady step's time outside ops, and its scopes: the long run's less the short run's."""

from collections import defaultdict
from collections.abc import Hashable

from opprof.analysis.budget.threads import run_budget, thread_coverages
from opprof.analysis.ranks.runs import by_run
from opprof.model.budget import IMPORT, UNSAMPLED
from opprof.model.contents import Contents
from opprof.model.processes import processes_of
from opprof.model.samples import Sample, ScopeTime

# The step has one thread, which stands for those that started the profiler.
STEP_THREAD = 1


def step_samples(long: Contents, short: Contents, steps: float) -> tuple[Sample, ...] | None:
    """`None` unless both were sampled throughout. Imports belong to the set-up, and are left out."""
    for contents in (long, short):
        _, budget = run_budget(contents, thread_coverages(contents))
        if budget is None or UNSAMPLED in budget:
            return None
    gains_ns: dict[Sample, float] = defaultdict(float)
    counts: dict[Sample, float] = defaultdict(float)
    for contents, sign in ((long, 1), (short, -1)):
        processes = processes_of(contents)
        main, runs = {process.thread for process in processes}, len(by_run(processes))
        for sample in contents.samples.entries if contents.samples else ():
            if sample.thread in main and sample.kind != IMPORT:
                key = sample._replace(thread=STEP_THREAD, ns=0, count=0)
                gains_ns[key] += sign * sample.ns / runs / steps
                counts[key] += sample.count
    # By chance some lines gain and others lose. Keeping only the gains would overstate each kind's sum.
    net_ns: dict[str, float] = defaultdict(float)
    gross_ns: dict[str, float] = defaultdict(float)
    for key, gain_ns in gains_ns.items():
        net_ns[key.kind] += gain_ns
        gross_ns[key.kind] += max(0, gain_ns)
    return tuple(
        key._replace(ns=gain_ns * net_ns[key.kind] / gross_ns[key.kind], count=counts[key])
        for key, gain_ns in gains_ns.items()
        if gain_ns > 0 and net_ns[key.kind] > 0
    )


def step_scopes(long: Contents, short: Contents, steps: float) -> tuple[ScopeTime, ...] | None:
    """Each scope's extra calls, at their mean time over both runs, as for an op."""
    if long.scopes is None or short.scopes is None:
        return None
    extra_calls: dict[Hashable, float] = defaultdict(float)
    times: dict[tuple[str, ...], list[ScopeTime]] = defaultdict(list)
    main = set()
    for contents, sign in ((long, 1), (short, -1)):
        processes = processes_of(contents)
        starters, runs = {process.thread for process in processes}, len(by_run(processes))
        for time in contents.scopes or ():
            extra_calls[time.path] += sign * time.calls / runs / steps
            times[time.path].append(time)
            main |= {time.path} if time.thread in starters else set()
    return tuple(
        ScopeTime(
            path,
            round(calls, 9),
            calls * sum(time.wall_ns for time in some) / sum(time.calls for time in some),
            STEP_THREAD if path in main else None,
        )
        for path, some in times.items()
        if (calls := extra_calls[path]) > 1e-9
    )
