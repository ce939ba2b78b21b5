"""Tokens a second on two sides, for each phase of llama.cpp's configurations and of PyTorch's generation."""

from collections.abc import Sequence
from dataclasses import replace

from opprof.analysis.configurations import TEST, Part, PartKey, settings_phrase
from opprof.analysis.graphs import graph_totals
from opprof.analysis.model_figures import generation_of
from opprof.model.changes import Change, PartChanges, Side, Verdict, change_of
from opprof.model.contents import Contents
from opprof.model.model_run import Generation, ModelRun
from opprof.model.processes import processes_of
from opprof.model.record import Record

Runs = Sequence[int | None]


def part_name(key: PartKey, old: Part | None, new: Part | None) -> str:
    """Its settings, with the test, and with those that the two sides have set differently."""
    shown = dict(key[1])
    before, after = (part.settings for part in (old or new, new or old) if part is not None)
    phrases = []
    for name, value in after.items():
        if before.get(name, value) != value:
            phrases.append(" against ".join(settings_phrase([(name, v)]) for v in (before[name], value)))
        elif name in shown or name == TEST:
            phrases.append(settings_phrase([(name, value)]))
    return ", ".join(phrases)


def token_time(
    name: str, old: Part | None, new: Part | None, old_runs: Runs, new_runs: Runs
) -> Change | None:
    """The time for each token, in each run that has the part. None if neither side has one."""
    totals = [graph_totals(part.contents) for part in (old, new) if part is not None]
    # An older profile has only the time inside graphs.
    by_bench = all(some is not None and some.bench_ns is not None for some in totals)
    return _change(name, _token_times(old, old_runs, by_bench), _token_times(new, new_runs, by_bench))


def model_speeds(old: Contents, new: Contents) -> list[PartChanges]:
    """Those that both sides have. An older profile has none, though its program generated too."""
    parts = []
    for stage, rate in (("prefill", "prefill_tokens_per_second"), ("decode", "decode_tokens_per_second")):
        sides = [
            [1e9 / speed for run in _generations(side) if (speed := getattr(run, rate))]
            for side in (old, new)
        ]
        if all(sides):
            parts.append(PartChanges(stage, "", _change(stage, *sides), ()))
    return parts


def _generations(contents: Contents) -> list[Generation]:
    """One for each run."""
    run_of = {process.thread: process.run for process in processes_of(contents)}
    models: dict[int | None, list[ModelRun]] = {}
    for model in contents.models or ():
        models.setdefault(run_of.get(model.thread), []).append(model)
    return list(
        filter(None, (generation_of(replace(contents, models=tuple(some))) for some in models.values()))
    )


def _change(name: str, *sides: Sequence[float]) -> Change | None:
    if not any(sides):
        return None
    verdict: Verdict = "too noisy" if all(sides) else "added" if sides[1] else "removed"
    before, after = (Side((0,) * len(times or [0]), tuple(times or [0]), None, 0) for times in sides)
    change = change_of(before.total_ns, after.total_ns)
    return Change(name, before, after, verdict, change, total_change=change)


def _token_times(part: Part | None, runs: Runs, by_bench: bool) -> list[float]:
    if part is None:
        return []
    records: dict[object, list[Record]] = {run: [] for run in runs}
    for record in part.contents.records:
        records.get(record.labels.get("run"), records[runs[0]]).append(record)
    times_ns = []
    for some in records.values():
        totals = graph_totals(replace(part.contents, records=tuple(some)))
        if totals and (rate := (totals if by_bench else replace(totals, bench_ns=None)).tokens_per_second):
            times_ns.append(1e9 / rate)
    return times_ns
