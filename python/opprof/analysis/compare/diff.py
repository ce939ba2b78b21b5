"""Compares two sets of runs: their wall time and its budget, and their ops row by row."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from opprof.analysis.categories.assignment import categorised
from opprof.analysis.compare.common_ground import common_ground
from opprof.analysis.compare.merge_notes import LEFT_OUT, MERGED, listed, unlike_notes
from opprof.analysis.compare.moved_lines import new_sources
from opprof.analysis.compare.token_speeds import Runs, model_speeds, part_name, token_time
from opprof.analysis.compare.verdicts import SPEEDS_RISK, TOTAL_RISK, WALL_RISK, Verdicts, may_wait_for_gil
from opprof.analysis.compare.wall_time import RunTime, run_times
from opprof.analysis.configurations import TEST, Part, paired_parts
from opprof.analysis.graphs import GRAPH
from opprof.analysis.ranks.runs import by_run
from opprof.analysis.table.grouping import group_namer, grouped, records_to_group
from opprof.analysis.table.selection import KEYS_OF_SAMPLES, as_record
from opprof.analysis.traits import is_unmodelled, traffic_bytes
from opprof.model.about import about_of
from opprof.model.budget import IMPORT, OPS, SAMPLED_KINDS
from opprof.model.changes import Change, Changes, PartChanges, Side, Verdict, change_of
from opprof.model.contents import Contents
from opprof.model.processes import processes_of
from opprof.model.record import Record

TOTAL, WALL = "total", "wall time"


@dataclass(frozen=True)
class _Pairing:
    """How any of the old side's records are matched with the new side's, row by row."""

    by: str
    moved: Mapping[str, str]  # By line, where each old line now stands.
    old_runs: Runs
    new_runs: Runs

    def rows(self, old: Contents, new: Contents) -> list[Change]:
        new_groups = _groups(new, self.by)
        rows = []
        for old_name, records in _groups(old, self.by).items():
            name = self.moved.get(old_name, old_name)
            # Another line may stand where a removed one did.
            has_line = bool(records[0].stack and records[0].stack[0].line)
            is_gone = self.by == "line" and has_line and old_name not in self.moved
            rows.append(self._row(name, old_name, records, [] if is_gone else new_groups.pop(name, [])))
        rows += [self._row(name, name, [], records) for name, records in new_groups.items()]
        return [row for row in rows if row.old.calls or row.new.calls]

    def _row(self, name: str, old_name: str, before: Sequence[Record], after: Sequence[Record]) -> Change:
        old, new = _side(before, self.old_runs), _side(after, self.new_runs)
        verdict: Verdict = "too noisy" if old.calls and new.calls else "added" if new.calls else "removed"
        has_moved = old_name.rpartition("/")[2] != name.rpartition("/")[2]
        return Change(
            name,
            old,
            new,
            verdict,
            change_of(old.call_ns, new.call_ns),
            old_name=old_name if has_moved else None,
            total_change=change_of(old.total_ns, new.total_ns),
        )


def compared(old: Contents, new: Contents, by: str = "op", in_turns: bool = False) -> Changes:
    """Each side is a merged profile, so that its records say which run they are of."""
    by = str(grouped(old, by).group_by)
    grouped(new, by)  # Refuses a key that only the old side has.
    old, new, narrowing_notes = common_ground(categorised(old), categorised(new), by)
    old_runs, new_runs = (list(by_run(processes_of(contents))) for contents in (old, new))
    verdicts = Verdicts(in_turns)
    moved = new_sources(old.records, new.records) if by == "line" else {}
    pairing = _Pairing(by, moved, old_runs, new_runs)
    rows = pairing.rows(old, new)

    wall, budget, outside = None, [], []
    if (times := run_times(old, new)) is not None:
        old_times, new_times, is_sampled = times
        sides = [_timed([run.wall_ns for run in runs]) for runs in (old_times, new_times)]
        wall = verdicts.of_whole(_whole(WALL, *sides), WALL_RISK)
        budget = _time_rows([run.budget for run in old_times], [run.budget for run in new_times])
        outside = [kind for kind in budget if kind.name not in (OPS, IMPORT)]
        if is_sampled and by in KEYS_OF_SAMPLES:
            outside = _sampled_rows(
                old_times, new_times, group_namer(new, by), moved if by == "line" else None
            )
        outside = [row for row in outside if row.old.mean_ns or row.new.mean_ns]

    judged = verdicts.of_rows(rows + outside)
    total = _whole(
        TOTAL, _side(old.records, old_runs, is_total=True), _side(new.records, new_runs, is_total=True)
    )
    changes = Changes(
        by,
        verdicts.of_whole(total, TOTAL_RISK),
        largest_first(judged[: len(rows)]),
        len(old_runs),
        len(new_runs),
        (),
        wall=wall,
        budget=tuple(budget),
        outside=largest_first(judged[len(rows) :]),
        in_turns=in_turns,
        parts=_parts(old, new, pairing, verdicts),
        about=_about(old, new),
    )
    return replace(changes, notes=(*narrowing_notes, *_notes(old, new, changes)))


def largest_first(rows: Iterable[Change]) -> tuple[Change, ...]:
    return tuple(sorted(rows, key=lambda row: -abs(row.delta_ns)))


def _about(old: Contents, new: Contents) -> tuple[tuple[str, tuple[str, ...], tuple[str, ...]], ...]:
    before, after = about_of(old), about_of(new)
    return tuple(
        (title, tuple(before.get(title, ())), tuple(after.get(title, ()))) for title in after | before
    )


def _parts(old: Contents, new: Contents, pairing: _Pairing, verdicts: Verdicts) -> tuple[PartChanges, ...]:
    has_phases = any(r.name == GRAPH and "phase" in r.labels for side in (old, new) for r in side.records)
    parts = model_speeds(old, new)
    for key, (before, after) in (paired_parts(old, new) if has_phases else {}).items():
        phase, settings = key[0], part_name(key, before, after)
        name = ": ".join(filter(None, (phase, settings)))
        time = token_time(name, before, after, pairing.old_runs, pairing.new_runs)
        rows = pairing.rows(_narrowed(old, before), _narrowed(new, after))
        parts.append(PartChanges(phase, settings, time, tuple(rows)))
    risk = SPEEDS_RISK / max(1, sum(part.token_time is not None for part in parts))
    judged = iter(verdicts.of_rows([row for part in parts for row in part.rows]))
    return tuple(
        replace(
            part,
            token_time=part.token_time and verdicts.of_whole(part.token_time, risk),
            rows=largest_first([next(judged) for _ in part.rows]),
        )
        for part in parts
    )


def _narrowed(whole: Contents, part: Part | None) -> Contents:
    return replace(whole, records=part.contents.records if part else ())


def _groups(contents: Contents, by: str) -> dict[str, list[Record]]:
    name_of = group_namer(contents, by)
    groups: dict[str, list[Record]] = {}
    for record in records_to_group(contents, by):
        groups.setdefault(name_of(record), []).append(record)
    return groups


def _side(records: Sequence[Record], runs: Runs, is_total: bool = False) -> Side:
    """A row's bytes are those of its calls that have any, as in the report."""
    index_of = {run: index for index, run in enumerate(runs)}
    calls, times_ns, traffic = ([0.0] * len(runs) for _ in range(3))
    has_bytes = not records and not is_total
    gil_ns = 0.0
    for record in records:
        index = index_of.get(record.labels.get("run"), 0)
        calls[index] += record.calls
        times_ns[index] += record.share_ns
        gil_ns += record.counters.get("gil_ns", 0)
        if (record.bytes_in is not None or record.bytes_out is not None) and not is_unmodelled(record):
            has_bytes = True
            traffic[index] += traffic_bytes(record)
    return Side(tuple(calls), tuple(times_ns), tuple(traffic) if has_bytes else None, gil_ns / len(runs))


def _whole(name: str, old: Side, new: Side) -> Change:
    change = change_of(old.total_ns, new.total_ns)
    return Change(name, old, new, "too noisy", change, total_change=change)


def _timed(times_ns: Sequence[float], is_sampled: bool = False) -> Side:
    return Side((0,) * len(times_ns), tuple(times_ns), None, 0, is_sampled)


def _time_rows(
    old: Sequence[Mapping[str, float]], new: Sequence[Mapping[str, float]], is_sampled: bool = False
) -> list[Change]:
    """From each run's times by name."""
    rows = []
    for name in dict.fromkeys(name for run in (*old, *new) for name in run):
        sampled = is_sampled or name in SAMPLED_KINDS
        rows.append(
            _whole(name, *(_timed([run.get(name, 0) for run in runs], sampled) for runs in (old, new)))
        )
    return rows


def _sampled_rows(
    old: Sequence[RunTime],
    new: Sequence[RunTime],
    name_of: Callable[[Record], str],
    moved: Mapping[str, str] | None,
) -> list[Change]:
    """`moved` is given if the rows are lines. It holds only those that ran ops."""
    old_samples, new_samples = ([list(map(as_record, run.samples)) for run in runs] for runs in (old, new))
    if moved is not None:
        pooled = ([sample for run in runs for sample in run] for runs in (old_samples, new_samples))
        moved = {**new_sources(next(pooled), next(pooled), by_text_only=True), **moved}

    def by_name(samples: Sequence[Record], renamed: Mapping[str, str]) -> dict[str, float]:
        times_ns: dict[str, float] = {}
        for sample in samples:
            name = renamed.get(name_of(sample), name_of(sample))
            times_ns[name] = times_ns.get(name, 0) + sample.total_ns
        return times_ns

    old_times = [by_name(run, moved or {}) for run in old_samples]
    return _time_rows(old_times, [by_name(run, {}) for run in new_samples], is_sampled=True)


def _notes(old: Contents, new: Contents, changes: Changes) -> tuple[str, ...]:
    notes = []
    if changes.old_runs == changes.new_runs == 1:
        notes.append(
            "Each side is only one run, so the noise is unknown and no time gets a verdict. "
            "Calls and bytes are exact. Record several runs with: opprof run --repeat 5"
        )
    elif 1 in (changes.old_runs, changes.new_runs):
        lone = "old" if changes.old_runs == 1 else "new"
        notes.append(f"The {lone} side is only one run. It is taken to be as noisy as the other side.")
    if changes.wall is not None and all(kind.name != IMPORT for kind in changes.budget):
        notes.append("The two sides were not both sampled, so their wall times may include imports.")
    has_tests = [any(r.name == GRAPH and TEST in r.labels for r in side.records) for side in (old, new)]
    if changes.token_times and has_tests[0] != has_tests[1]:
        notes.append(
            f"The {'new' if has_tests[0] else 'old'} side has no tests of llama-bench told apart, so its "
            "speeds include any warm-up. Record both in the same way, with this opprof."
        )
    old_hosts, new_hosts = ({process.host for process in processes_of(side)} - {None} for side in (old, new))
    if old_hosts and new_hosts and old_hosts != new_hosts:
        notes.append("The two sides ran on different hosts, which may account for a change in time.")
    notes += unlike_notes((old, new), "The two sides", "may not compare")
    if names := [row.name for row in (changes.total, *changes.rows) if may_wait_for_gil(row)]:
        notes.append(f"Times that may include waiting for the GIL get no verdict: {listed(names)}.")
    for name, side in (("old", old), ("new", new)):
        notes += [
            f"On the {name} side: {note}" for note in side.notes if not note.startswith((MERGED, LEFT_OUT))
        ]
    return tuple(notes)
