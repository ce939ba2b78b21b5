"""The two sources of a budget: the ops' measured time, and samples that share out the rest."""

from collections.abc import Iterable

from opprof.model.budget import KINDS, OPS, PROFILER, UNSAMPLED
from opprof.model.frozen import FrozenDict
from opprof.model.record import HOST_DEVICE, Record
from opprof.model.samples import Sample

# The sampler's clock and the wall time differ by about a sample. A longer gap means that it was off.
_MOST_GAP_SHARE = 0.01
_MOST_GAP_NS = 5e6


def thread_time_ns(record: Record) -> float:
    """How long the record's calls kept their thread, or their own time where the file does not say."""
    if record.device != HOST_DEVICE and "host_ns" in record.counters:
        return record.counters["host_ns"] + record.counters.get("compile_ns", 0)
    # A host op is compiled outside the op, where the sampler sees it.
    return record.share_ns if record.program_ns is None else record.program_ns


def is_within_a_sample(gap_ns: float, wall_ns: float) -> bool:
    return abs(gap_ns) <= max(_MOST_GAP_NS, _MOST_GAP_SHARE * wall_ns)


def by_kind(samples: Iterable[Sample]) -> dict[str, float]:
    """With every kind, as a kind that no sample found took no time to speak of."""
    times_ns: dict[str, float] = dict.fromkeys(KINDS, 0)
    for sample in samples:
        times_ns[sample.kind] = times_ns.get(sample.kind, 0) + sample.ns
    return times_ns


def budget_of(wall_ns: float, ops_ns: float, samples: Iterable[Sample], fill: bool = False) -> FrozenDict:
    """It sums to `wall_ns`. With `fill`, the samples stand for all of the time outside ops, however few."""
    # Coroutines' ops can overlap, and so add up to more than the wall time.
    ops_ns = min(ops_ns, wall_ns)
    rest_ns = wall_ns - ops_ns
    times_ns = by_kind(samples)
    if not (sampled_ns := sum(times_ns.values())):
        return FrozenDict({OPS: ops_ns, UNSAMPLED: rest_ns})
    if fill or sampled_ns > rest_ns:
        times_ns = {kind: time_ns * rest_ns / sampled_ns for kind, time_ns in times_ns.items()}
    elif not is_within_a_sample(gap_ns := rest_ns - sampled_ns, wall_ns):
        times_ns[UNSAMPLED] = gap_ns
    else:
        times_ns[PROFILER] += gap_ns
    times_ns[OPS] += ops_ns
    return FrozenDict(times_ns)


def summed(budgets: Iterable[FrozenDict]) -> FrozenDict:
    times_ns: dict[str, float] = {}
    for budget in budgets:
        for kind, time_ns in budget.items():
            times_ns[kind] = times_ns.get(kind, 0) + time_ns
    return FrozenDict(sorted(times_ns.items(), key=lambda item: item[0] == UNSAMPLED))
