"""What a merged profile must say about itself. Every view prints a profile's notes."""

from collections.abc import Iterable, Sequence

from opprof.analysis.ranks.runs import absences, by_run, early_ranks
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.kernels import GPU_TIMER, gpu_timer
from opprof.model.processes import WORKERS_NOTE, Absence, Process, process_metas, processes_of

# Notes with these beginnings are rewritten by each merge, which may have found the missing processes.
MERGED = "Merged from "
MISSING = "Missing: "
_EARLY = "Perhaps left from an earlier run: "

LEFT_OUT = "Left out, as it holds for "

_TIMING_FLAGS = ("warmup", "rerun", "sync", "flush_cache")


def merge_notes(parts: Sequence[Contents], processes: Sequence[Process]) -> list[str]:
    runs = by_run(processes)
    notes = []
    if len(processes) > 1:
        hosts = len({process.host for process in processes} - {None})
        notes.append(
            f"{MERGED}{len(processes):,} processes"
            + (f" in {len(runs):,} runs" if len(runs) > 1 else "")
            + (f" on {hosts:,} hosts" if hosts > 1 else "")
            + ". Counts and times are sums over them."
        )
    if absent := absences(processes):
        notes.append(_missing_note(absent, len(runs) > 1))
    for run, peers in runs.items():
        if early := early_ranks(peers):
            where = f" of run {run}" if len(runs) > 1 else ""
            notes.append(f"{_EARLY}{_ranks_phrase(early)}{where}, saved before another rank began.")
    notes += unlike_notes(parts, "The profiles", "may count the same time twice")
    return notes + _inherited(parts, has_workers=any(process.worker for process in processes))


def unlike_notes(parts: Sequence[Contents], subject: str, consequence: str) -> list[str]:
    """Says if the parts were timed differently, or hold different things, such as kernels and API calls."""
    notes = []
    if flags := _differing_flags(parts):
        notes.append(f"{subject} differ in {listed(flags)}, so their times are not of one kind.")
    kinds = {str(meta.get("imported", "recorded ops")) for part in parts for meta in process_metas(part)}
    if len(kinds) > 1:
        notes.append(f"The files are of several kinds, which {consequence}: {listed(sorted(kinds))}.")
    return notes


def _differing_flags(parts: Sequence[Contents]) -> list[str]:
    flags = [flag for flag in _TIMING_FLAGS if len({part.flags.get(flag) for part in parts} - {None}) > 1]
    # By the timer that was used: `auto` may stand for either.
    return [*flags, GPU_TIMER] if len(set(map(gpu_timer, parts)) - {None}) > 1 else flags


def _missing_note(absent: Sequence[Absence], name_runs: bool) -> str:
    unnamed: dict[int | None, list[int]] = {}
    phrases = []
    for absence in absent:
        if absence.name is None and absence.rank is not None:
            unnamed.setdefault(absence.run, []).append(absence.rank)
        else:
            phrases.append((_absence_phrase(absence), absence.run))
    phrases += [(_ranks_phrase(ranks), run) for run, ranks in unnamed.items()]
    who = listed([f"{phrase} of run {run}" if name_runs else phrase for phrase, run in phrases])
    if all(absence.terminated for absence in absent):
        cause = "The parent ended such a worker, perhaps before it had begun to work."
    else:
        cause = "Such a process was killed, is still running, or did not save here."
    return f"{MISSING}{who}. {cause}"


def _absence_phrase(absence: Absence) -> str:
    pid = None if absence.pid is None else f"pid {absence.pid}"
    if absence.rank is None:
        return f"{absence.name or 'a worker'} ({pid})"
    return f"rank {absence.rank} ({', '.join(filter(None, (absence.name, pid)))})"


def _ranks_phrase(ranks: Iterable[int]) -> str:
    """`rank 3`, or `ranks 0, 1 and 4-7`."""
    spans: list[list[int]] = []
    for rank in sorted(set(ranks)):
        if spans and spans[-1][-1] == rank - 1:
            spans[-1].append(rank)
        else:
            spans.append([rank])
    words = [word for s in spans for word in ([f"{s[0]}-{s[-1]}"] if len(s) > 2 else map(str, s))]
    return f"rank{'s' * (len(spans) > 1 or len(spans[0]) > 1)} {listed(words)}"


def listed(words: Sequence[str], most: int = 12) -> str:
    """As "a, b and c", or past `most` as "a, b and 3 more"."""
    return units.listed(words, most if len(words) > most else None)


def _inherited(parts: Sequence[Contents], has_workers: bool) -> list[str]:
    """Each of the parts' notes once. A note that only some parts have says which ranks those are."""
    holders: dict[str, list[Contents]] = {}
    for part in parts:
        for note in dict.fromkeys(part.notes):
            if not note.startswith((MERGED, MISSING, _EARLY)) and not (has_workers and note == WORKERS_NOTE):
                holders.setdefault(note, []).append(part)
    notes = []
    for note, some in holders.items():
        ranks = [process.rank for part in some for process in processes_of(part)]
        if len(some) == len(parts):
            notes.append(note)
        elif None in ranks:
            notes.append(f"In {len(some):,} of the {len(parts):,} profiles: {note}")
        else:
            notes.append(f"In {_ranks_phrase(rank for rank in ranks if rank is not None)}: {note}")
    return notes
