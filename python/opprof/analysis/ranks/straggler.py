"""Names the rank that holds the others up, if one does."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from opprof.model.processes import Process
from opprof.model.ranks import Evidence, OpExcess, Rank, Straggler
from opprof.model.record import Record

# A straggler is behind by this share of a typical rank's time, and by more than scheduling can explain.
LEAST_LAG_SHARE = 0.2
LEAST_LAG_NS = 1e6
LEAST_WALL_LAG_NS = 100e6
OPS_BLAMED = 3


def find_straggler(
    ranks: Sequence[Rank],
    compute: Mapping[int | str, Sequence[Record]],
    processes: Mapping[int | str, Sequence[Process]],
) -> Straggler | None:
    # Leave out a process that ran no op and no task, such as a multiprocessing manager.
    if len(working := [rank for rank in ranks if rank.calls or rank.task_ns]) > 1:
        ranks = working
    if len(ranks) < 2:
        return None
    typical_ns = statistics.median(
        max(rank.compute_ns + (rank.collective_ns or 0), rank.task_ns or 0) / rank.runs for rank in ranks
    )
    found = [_outlier(ranks, "compute", [rank.compute_ns for rank in ranks])]
    found.append(_outlier(ranks, "tasks", [rank.task_ns for rank in ranks]))
    # Whatever delays a rank, in ops or not, the others wait for it in the next collective.
    found.append(_outlier(ranks, "collectives", [rank.collective_ns or None for rank in ranks]))
    least_ns = max(LEAST_LAG_NS, LEAST_LAG_SHARE * typical_ns)
    late = [straggler for straggler in found if straggler is not None and _lag_ns(straggler) >= least_ns]
    if not any(found[1:]):
        late += _ended_last(ranks, processes)
    if not late:
        return None
    worst = max(late, key=_lag_ns)
    # Prefer compute as the evidence if it explains half of the lag, as it can name the ops.
    reported = next(s for s in late if s.rank == worst.rank and _lag_ns(s) >= _lag_ns(worst) / 2)
    return replace(reported, ops=_blamed_ops(reported, ranks, compute))


def _outlier(ranks: Sequence[Rank], evidence: Evidence, sums_ns: Sequence[float | None]) -> Straggler | None:
    times_ns = {rank.rank: ns / rank.runs for rank, ns in zip(ranks, sums_ns, strict=True) if ns is not None}
    if len(times_ns) < len(ranks):
        return None
    rank = (min if evidence == "collectives" else max)(times_ns, key=times_ns.__getitem__)
    own_ns = times_ns.pop(rank)
    return Straggler(int(rank), evidence, own_ns, statistics.median(times_ns.values()))


def _lag_ns(straggler: Straggler) -> float:
    return abs(straggler.own_ns - straggler.others_ns)


def _ended_last(ranks: Sequence[Rank], processes: Mapping[int | str, Sequence[Process]]) -> list[Straggler]:
    """The longest wall time counts only if it ended late too: a pool's first worker merely began early."""
    longest = _outlier(ranks, "wall", [rank.wall_ns for rank in ranks])
    if longest is None:
        return []
    ends_s = {rank.rank: max((p.taken_at or 0 for p in processes[rank.rank]), default=0) for rank in ranks}
    late_ns = (ends_s.pop(longest.rank) - statistics.median(ends_s.values())) * 1e9
    least_ns = max(LEAST_WALL_LAG_NS, LEAST_LAG_SHARE * longest.others_ns)
    return [longest] if min(late_ns, _lag_ns(longest)) >= least_ns else []


def _blamed_ops(
    straggler: Straggler, ranks: Sequence[Rank], compute: Mapping[int | str, Sequence[Record]]
) -> tuple[OpExcess, ...]:
    """The ops and lines that each account for a tenth of the straggler's lag or more."""
    excess_ns: dict[tuple[str, str | None], float] = defaultdict(float)
    for rank in ranks:
        weight = (1 if rank.rank == straggler.rank else -1 / (len(ranks) - 1)) / rank.runs
        for record in compute[rank.rank]:
            excess_ns[record.name, record.source] += weight * record.share_ns
    worst = sorted(excess_ns.items(), key=lambda item: -item[1])[:OPS_BLAMED]
    return tuple(OpExcess(*key, time_ns) for key, time_ns in worst if time_ns >= _lag_ns(straggler) / 10)
