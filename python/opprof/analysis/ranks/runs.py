"""Sorts processes into runs, and finds those that left no profile."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from opprof.model.processes import Absence, Process


def number_runs(profiles: Sequence[Sequence[Process]]) -> list[dict[int | None, int]]:
    """For each profile, the new number, from 1, of each run in it.

    A process and its workers are one run. So are a launcher's ranks; a repeated rank begins the next run.
    """
    keys: list[Hashable] = [None] * len(profiles)
    times_seen: Counter[Hashable] = Counter()
    for job, members in _jobs(profiles).items():
        key = job
        if ranks := {p.rank for index in members for p in profiles[index] if _is_launched(p)}:
            size = max(p.world_size or 0 for index in members for p in profiles[index])
            turn = max(times_seen[size, rank] for rank in ranks)
            key = "ranks", size, turn
            for rank in ranks:
                times_seen[size, rank] = turn + 1
        for index in members:
            keys[index] = key

    numbers: dict[Hashable, int] = {}
    renumbered = []
    for index, processes in enumerate(profiles):
        runs = sorted({process.run for process in processes}, key=lambda run: run or 0)
        own_keys = [keys[index]] if len(runs) == 1 else [("within", index, run) for run in runs]
        renumbered.append(
            {run: numbers.setdefault(key, len(numbers) + 1) for run, key in zip(runs, own_keys, strict=True)}
        )
    return renumbered


def _jobs(profiles: Sequence[Sequence[Process]]) -> dict[Hashable, list[int]]:
    """Groups profiles by job, oldest first. A second profile of the same process begins another group."""
    jobs: dict[Hashable, list[int]] = {}
    times_seen: Counter[Hashable] = Counter()
    for index in sorted(range(len(profiles)), key=lambda index: profiles[index][0].started_at or 0):
        first = profiles[index][0]
        if all(process.run == first.run for process in profiles[index]):
            process = first.job, first.host, first.pid, first.rank
            key = ("alone", index) if first.job is None else ("job", first.job, times_seen[process])
            times_seen[process] += 1
            jobs.setdefault(key, []).append(index)
    return jobs


def _is_launched(process: Process) -> bool:
    return process.rank is not None and (process.parent_pid is None or (process.world_size or 0) > 1)


def by_run(processes: Iterable[Process]) -> dict[int | None, list[Process]]:
    runs: dict[int | None, list[Process]] = {}
    for process in processes:
        runs.setdefault(process.run, []).append(process)
    return runs


def absences(processes: Iterable[Process]) -> tuple[Absence, ...]:
    return tuple(absence for run, peers in by_run(processes).items() for absence in _absences(run, peers))


def _absences(run: int | None, processes: list[Process]) -> list[Absence]:
    pids = {process.pid for process in processes}
    found: dict[int | None, Absence] = {}
    for process in processes:
        if process.parent_pid is not None and process.parent_pid not in pids:
            rank = process.rank if (process.world_size or 0) > 1 else None
            found.setdefault(process.parent_pid, Absence(run, rank, "the main process", process.parent_pid))
        for worker in process.workers:
            if worker.pid is not None and worker.pid not in pids:
                found[worker.pid] = Absence(run, worker.rank, worker.name, worker.pid, worker.terminated)

    known_ranks = {process.rank for process in processes} | {absence.rank for absence in found.values()}
    size = max(max(process.world_size or 0, process.rank or 0) for process in processes)
    missing_ranks = [Absence(run, rank) for rank in range(size) if rank not in known_ranks]
    return sorted([*found.values(), *missing_ranks], key=lambda absence: absence.rank or 0)


def early_ranks(processes: Sequence[Process]) -> list[int]:
    """The ranks of one run that were saved before another began, as a file left from an earlier run is."""
    ranks = [p for p in processes if p.parent_pid is None and p.worker is None and (p.world_size or 0) > 1]
    last_start = max((process.started_at or 0 for process in ranks), default=0)
    return sorted(p.rank for p in ranks if p.rank is not None and p.taken_at and p.taken_at < last_start)
