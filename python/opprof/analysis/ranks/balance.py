"""How a job's time is spread over its ranks, and which rank holds the others up."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from opprof.analysis.categories.assignment import category_of
from opprof.analysis.compare.merge import MAIN, merged
from opprof.analysis.ranks.runs import absences, by_run
from opprof.analysis.ranks.straggler import find_straggler
from opprof.errors import UsageError
from opprof.model.contents import Contents
from opprof.model.op import sum_if_known
from opprof.model.processes import Process, is_merged, processes_of
from opprof.model.ranks import Rank, Ranks, Spread
from opprof.model.record import Record

_COLLECTIVE = ("collective", "barrier")
_NO_RANK = "(no rank)"


def with_rank_labels(contents: Contents, key: str = "rank") -> Contents:
    """One process's profile has its rank in `meta` only."""
    is_needed = str(key).lower() == "rank" and "rank" in contents.meta and not is_merged(contents)
    return merged([contents]) if is_needed else contents


def ranks_of(contents: Contents) -> Ranks:
    contents = with_rank_labels(contents)
    processes = processes_of(contents)
    records = _records_by_rank(contents)
    owners: dict[int | str, list[Process]] = defaultdict(list)
    for process in processes:
        owners[MAIN if process.rank is None else process.rank].append(process)
    ranks = {rank for rank in owners if rank != MAIN} | records.keys()
    if not any(isinstance(rank, int) for rank in ranks):
        raise UsageError(
            "cannot group by rank: no profile here has one. Record each process with -o FOLDER/, "
            "and give the folder."
        )
    split = {rank: _split(records.get(rank, [])) for rank in ranks}
    has_collectives = any(collectives for _, collectives in split.values())
    rows = tuple(
        _rank(rank, owners.get(rank, []), *split[rank], has_collectives)
        for rank in sorted(ranks, key=lambda rank: (isinstance(rank, str), rank))
    )
    peers = [row for row in rows if isinstance(row.rank, int)]
    # A cut-off file holds only some of its rank's time, which would look like a lag or a lead.
    peers = [row for row in peers if not any(process.is_cut_off for process in owners.get(row.rank, ()))]
    return Ranks(
        ranks=rows,
        compute=_spread(peers, lambda row: row.compute_ns),
        collectives=_spread(peers, lambda row: row.collective_ns),
        straggler=find_straggler(peers, {rank: compute for rank, (compute, _) in split.items()}, owners),
        missing=absences(processes),
        runs=len(by_run(processes)),
        notes=contents.notes,
    )


def _records_by_rank(contents: Contents) -> dict[int | str, list[Record]]:
    of_threads: dict[int | None, Any] = {thread.id: thread.labels.get("rank") for thread in contents.threads}
    by_label: dict[Any, list[Record]] = defaultdict(list)
    for record in contents.records:
        by_label[record.labels.get("rank", of_threads.get(record.thread))].append(record)
    ranks: dict[int | str, list[Record]] = defaultdict(list)
    for label, records in by_label.items():
        text = _NO_RANK if label is None else str(label)
        ranks[int(text) if text.isascii() and text.isdigit() and len(text) < 19 else text] += records
    return dict(ranks)


def _split(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    halves: tuple[list[Record], list[Record]] = [], []
    for record in records:
        halves[category_of(record) in _COLLECTIVE].append(record)
    return halves


def _rank(
    rank: int | str,
    processes: Sequence[Process],
    compute: Sequence[Record],
    collectives: Sequence[Record],
    has_collectives: bool,
) -> Rank:
    # A rank's own workers are part of it, and add nothing to its wall time.
    pids = {(process.run, process.pid) for process in processes}
    heads = [p for p in processes if p.parent_pid is None or (p.run, p.parent_pid) not in pids]
    hosts, workers = ({getattr(head, name) for head in heads} for name in ("host", "worker"))
    return Rank(
        rank=rank,
        host=hosts.pop() if len(hosts) == 1 else None,
        worker=workers.pop() if len(workers) == 1 else None,
        runs=max(1, len({process.run for process in processes})),
        calls=sum(record.calls for half in (compute, collectives) for record in half),
        compute_ns=sum(record.share_ns for record in compute),
        collective_ns=sum(record.share_ns for record in collectives) if has_collectives else None,
        task_ns=sum_if_known([head.task_ns for head in heads] or [None]),
        wall_ns=sum_if_known([head.wall_ns for head in heads] or [None]),
    )


def _spread(ranks: Sequence[Rank], time_ns_of: Callable[[Rank], float | None]) -> Spread | None:
    times_ns = [time_ns / rank.runs for rank in ranks if (time_ns := time_ns_of(rank)) is not None]
    return Spread(min(times_ns), statistics.median(times_ns), max(times_ns)) if times_ns else None
