"""Pools the profiles of several processes or runs.

Every record stays as it was measured, and gains labels that name its process. So whatever is worked out from
records (extremes, quantiles, first executions, coverage, what is unknown) stays true.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from itertools import chain, count
from typing import Any

from opprof.analysis.compare.merge_notes import LEFT_OUT, listed, merge_notes
from opprof.analysis.compare.merge_sections import merged_model_runs, merged_samples, merged_scopes
from opprof.analysis.ranks.runs import number_runs
from opprof.analysis.timelines import merged_timeline
from opprof.model.cache import CacheModel
from opprof.model.contents import Contents, PeekRate, Session, Thread
from opprof.model.frozen import EMPTY, FrozenDict
from opprof.model.imported import GPU_TIME
from opprof.model.kernels import merged_timer
from opprof.model.limits import Limits
from opprof.model.processes import SELECTION, Process, is_merged, process_metas
from opprof.model.record import Record, records_from

MAIN = "main"

_POOLED_SECTIONS = {"records", "meta", "flags", "session", "notes", "threads", "frames", "group_by", "extra"}
# These keys of `meta` describe one process, so they are not shared even if all processes agree.
_PER_PROCESS_KEYS = {"processes", "run", "wall_ns", "thread", "task_ns", "workers"}
_SECTION_WORDS = {"models": "the model's steps, speeds and some findings"}
_THREAD, _LABELS = Record._fields.index("thread"), Record._fields.index("labels")


def merged(parts: Sequence[Contents]) -> Contents:
    """`parts` may be merged profiles themselves, and must not be empty."""
    metas_by_part = list(map(process_metas, parts))
    processes_by_part = [list(map(Process.of, metas)) for metas in metas_by_part]
    run_numbers = number_runs(processes_by_part)
    has_runs = any(number > 1 for numbers in run_numbers for number in numbers.values())
    has_ranks = any(process.rank is not None for process in chain.from_iterable(processes_by_part))

    records: list[Record] = []
    threads: list[Thread] = []
    metas: list[FrozenDict] = []
    labels: list[FrozenDict] = []
    ids_by_part = []
    thread_ids = count(1)
    for part, own_metas, own, numbers in zip(
        parts, metas_by_part, processes_by_part, run_numbers, strict=True
    ):
        tags = {} if is_merged(part) else _tags(own[0], has_ranks)
        labeller = _Labeller(tags, numbers if has_runs else {})
        labels.append(labeller.labels(EMPTY) if len(numbers) == 1 else EMPTY)
        old_ids = [thread.id for thread in part.threads] + [record.thread for record in part.records]
        old_ids += [time.thread for time in part.scopes or ()]
        new_ids = {old: None if old is None else next(thread_ids) for old in dict.fromkeys(old_ids)}
        records += _moved_records(part, new_ids, labeller)
        threads += [_moved_thread(thread, new_ids[thread.id] or 0, labeller) for thread in part.threads]
        ids_by_part.append(new_ids)
        metas += [
            FrozenDict(meta, run=numbers[process.run], thread=new_ids.get(process.thread), **_selection(part))
            for meta, process in zip(own_metas, own, strict=True)
        ]

    processes = list(map(Process.of, metas))
    flags = _common_items([part.flags for part in parts])
    peek = _peek(parts, processes)
    if not peek:
        flags.pop("record_peek", None)
    meta = {
        key: value
        for key, value in _common_items([part.meta for part in parts]).items()
        if key not in _PER_PROCESS_KEYS
    }
    timeline = merged_timeline(parts, labels)
    pooled = Contents(
        records=tuple(records),
        meta=FrozenDict(meta, processes=tuple(metas)),
        flags=FrozenDict(flags),
        session=_session(parts),
        threads=tuple(threads),
        frames=tuple(dict.fromkeys(chain.from_iterable(part.frames for part in parts))),
        peek=peek,
        limits=shared_limits(parts),
        cache=shared_cache(parts),
        timeline=timeline,
        samples=merged_samples(parts, ids_by_part, labels, timeline.began_at_unix_ns if timeline else None),
        scopes=merged_scopes(parts, ids_by_part),
        models=merged_model_runs(parts, ids_by_part),
        trials=tuple(trial for part in parts for trial in part.trials or ()) or None,
        extra=FrozenDict(EMPTY if has_runs else _gpu_time(parts), **merged_timer(parts)),
    )
    return replace(pooled, notes=(*merge_notes(parts, processes), *left_out_notes(parts, pooled)))


def _selection(part: Contents) -> dict[str, Any]:
    return {SELECTION: part.meta[SELECTION]} if SELECTION in part.meta else {}


def _tags(process: Process, has_ranks: bool) -> dict[str, Any]:
    tags = {name: getattr(process, name) for name in ("host", "rank", "world_size", "worker")}
    if process.rank is None and has_ranks and process.job is not None:
        tags["rank"] = MAIN
    return {name: value for name, value in tags.items() if value is not None}


class _Labeller:
    """Adds one profile's tags to labels, and gives its runs their new numbers."""

    def __init__(self, tags: dict[str, Any], run_numbers: Mapping[Any, int]) -> None:
        self.tags = tags
        self._run_numbers = run_numbers
        self._made: dict[tuple[FrozenDict, int], FrozenDict] = {}

    def labels(self, own: FrozenDict, threads: FrozenDict = EMPTY) -> FrozenDict:
        """A label that the record or its thread has already is kept."""
        if (key := (own, id(threads))) not in self._made:
            labels = {name: value for name, value in self.tags.items() if name not in threads} | own
            if numbers := self._run_numbers:
                labels["run"] = numbers.get(own.get("run")) or next(iter(numbers.values()))
            self._made[key] = FrozenDict(labels)
        return self._made[key]


def _moved_records(
    part: Contents, new_ids: Mapping[Any, int | None], labeller: _Labeller
) -> tuple[Record, ...]:
    if not part.records:
        return ()
    of_threads: dict[int | None, FrozenDict] = {thread.id: thread.labels for thread in part.threads}
    unlabelled = {thread: labeller.labels(EMPTY, of_threads.get(thread, EMPTY)) for thread in new_ids}
    # A column at a time: `_replace` on each record would take five times as long.
    columns: list[Any] = list(zip(*part.records, strict=True))
    columns[_LABELS] = [
        labeller.labels(own, of_threads.get(thread, EMPTY)) if own else unlabelled[thread]
        for own, thread in zip(columns[_LABELS], columns[_THREAD], strict=True)
    ]
    columns[_THREAD] = list(map(new_ids.__getitem__, columns[_THREAD]))
    return records_from(zip(*columns, strict=True))


def _moved_thread(thread: Thread, new_id: int, labeller: _Labeller) -> Thread:
    labels = labeller.labels(thread.labels)
    # The name includes the rank but not the run, because a later merge renumbers the runs.
    rank = labeller.tags.get("rank")
    name = thread.name if rank in (None, MAIN) else f"{thread.name or 'a thread'} of rank {rank}"
    return replace(thread, id=new_id, name=name, labels=labels)


def _common_items(mappings: Sequence[FrozenDict]) -> dict[str, Any]:
    return {key: value for key, value in mappings[0].items() if all(m.get(key) == value for m in mappings)}


def _session(parts: Sequence[Contents]) -> Session:
    """Processes that ran side by side have no one wall time. Each one's is in `meta`."""
    costs_ns = {part.session.clock_cost_ns for part in parts}
    return Session(
        clock_cost_ns=costs_ns.pop() if len(costs_ns) == 1 else None,
        lost=tuple(dict.fromkeys(chain.from_iterable(part.session.lost for part in parts))),
    )


def _peek(parts: Sequence[Contents], processes: Sequence[Process]) -> tuple[PeekRate, ...]:
    """On one host, keeps the best rate that any process measured, as they may have slowed each other."""
    hosts = {process.host for process in processes}
    if len(processes) > 1 and (len(hosts) > 1 or None in hosts):
        return ()
    rates = sorted((rate for part in parts for rate in part.peek), key=lambda r: r.bytes_per_second or 0)
    return tuple({(rate.device, rate.size_class): rate for rate in rates}.values())


def _gpu_time(parts: Sequence[Contents]) -> FrozenDict:
    """For the parts of one run. Busy and idle times cannot be summed, so each rank keeps its own."""
    entries = [
        FrozenDict(entry, rank=Process.of(part.meta).rank) if entry.get("rank") is None else entry
        for part in parts
        for entry in part.extra.get(GPU_TIME) or ()
    ]
    is_told_apart = len(parts) == 1 or all(entry["rank"] is not None for entry in entries)
    return FrozenDict({GPU_TIME: tuple(entries)}) if entries and is_told_apart else EMPTY


def shared_limits(parts: Sequence[Contents]) -> Limits | None:
    """One machine's limits hold for a profile without any only if it ran on the same host."""
    known = [part for part in parts if part.limits is not None]
    hosts = {part.meta.get("host") for part in known} - {None}
    machines = {part.limits.machine for part in known if part.limits is not None}
    if len(machines) != 1 or any(p.limits is None and p.meta.get("host") not in hosts for p in parts):
        return None
    return min((part.limits for part in known if part.limits is not None), key=lambda limits: limits.busy)


def shared_cache(parts: Sequence[Contents]) -> CacheModel | None:
    """The records' cache counters can be summed only if they are of one model."""
    return parts[0].cache if all(part.cache == parts[0].cache for part in parts) else None


def left_out_notes(
    parts: Sequence[Contents], result: Contents, extent: str = "one process or machine"
) -> list[str]:
    """Names the sections that `result` lacks. An unknown one is dropped, as it may index the records."""
    optional = [item.name for item in fields(Contents) if item.name not in _POOLED_SECTIONS]
    names = {name for name in optional if any(getattr(p, name) for p in parts) and not getattr(result, name)}
    names.update(*(part.extra.keys() - result.extra.keys() for part in parts))
    if not names:
        return []
    return [f"{LEFT_OUT}{extent} only: {listed([_SECTION_WORDS.get(name, name) for name in sorted(names)])}."]
