"""Finds changes that would save time. docs/findings.md gives each rule.

A wrong finding is worse than none, so each needs a cause that was recorded and a time that bears it out.
"""

from dataclasses import replace

from opprof.analysis.findings import large_results, loops, slow_kernels
from opprof.analysis.findings.sites import Lead, sites_of
from opprof.analysis.roofline.evaluator import shortfalls
from opprof.model.contents import Contents

LEAST_SHARE_OF_OP = 0.2
LEAST_SHARE_OF_PROFILE = 0.02
# Below this, one interrupt could be the whole of it.
LEAST_SAVING_NS = 200_000

# The same time is never offered twice: an earlier rule, which names a narrower cause, takes it.
_RULES = (
    loops.transfer,
    slow_kernels.objects,
    slow_kernels.blas,
    slow_kernels.power,
    slow_kernels.strided,
    loops.overhead,
    slow_kernels.upcast,
    large_results.temporaries,
    large_results.allocation,
)
# Limits that are too low make these savings too large. The others they only make smaller.
_GROW_WITH_LOW_LIMITS = ("temporaries", "allocation")


def leads_of(contents: Contents) -> list[Lead]:
    """The largest saving first."""
    sites = sites_of(contents)
    if not sites:
        return []
    profile_ns = sum(r.share_ns if r.program_ns is None else r.program_ns for r in contents.records)
    least_ns = max(LEAST_SAVING_NS, LEAST_SHARE_OF_PROFILE * profile_ns)
    leads: list[Lead] = []
    taken: set[int] = set()
    too_low = shortfalls(contents)
    for rule in _RULES:
        for lead in rule(sites):
            if lead.kind in _GROW_WITH_LOW_LIMITS:
                lead = replace(lead, saving_ns=lead.saving_ns / too_low.get(lead.sites[0].record.device, 1))
            is_worth_it = lead.saving_ns >= max(least_ns, LEAST_SHARE_OF_OP * lead.time_ns)
            if is_worth_it and taken.isdisjoint(map(id, lead.sites)):
                taken.update(map(id, lead.sites))
                leads.append(lead)
    return sorted(leads, key=lambda lead: -lead.saving_ns)
