"""Joins the rules' estimates with what the trials measured."""

import sys
from collections.abc import Iterable
from dataclasses import replace

from opprof.analysis.budget.lines import lines_of
from opprof.model import units
from opprof.model.budget import OPS, Line
from opprof.model.contents import Contents
from opprof.model.finding import Finding
from opprof.model.trial import BROKEN, LOST, WON, Trial

# The kinds of a line's time that other code in its place could save.
_WORK = (OPS, "native", "python")

_Key = tuple[str, str, str | None]


def with_trials(estimates: Iterable[Finding], contents: Contents) -> list[Finding]:
    """The largest saving first. A trial that won stands even if its rule cannot read the source any more."""
    trials = _trials_by_key(contents)
    by_key = {}
    findings = []
    for estimate in estimates:
        trial = trials.get(key := key_of(estimate))
        if trial is not None and trial.outcome in (WON, LOST):
            by_key[key] = estimate
        elif not estimate.needs_trial:
            findings.append(estimate if trial is None else _unmeasured(estimate, trial))
    if won := [trial for trial in trials.values() if trial.outcome == WON and trial.program_ns]:
        lines = lines_of(contents)
        findings += filter(None, (_measured(trial, by_key.get(trial.key), lines) for trial in won))
    return sorted(findings, key=lambda finding: -finding.saving_ns)


def key_of(finding: Finding) -> _Key:
    """That of its trial."""
    return finding.kind, finding.op, finding.source


def is_ruled_out(estimate: Finding, contents: Contents) -> bool:
    """Whether its trial lost, or it needs one and has not won. While trials run, it may yet get its turn."""
    if (trial := _trials_by_key(contents).get(key_of(estimate))) is None:
        return estimate.needs_trial and contents.trials is None
    return trial.outcome == LOST or (estimate.needs_trial and trial.outcome != WON)


def work_ns(lines: Iterable[Line], source: str, first_line: int, last_line: int) -> float:
    """The time of a run of lines in the file of `source`."""
    file = source.rpartition(":")[0]
    return sum(
        float(line.budget.get(kind, 0))
        for line in lines
        if line.frame.file == file and first_line <= (line.frame.line or 0) <= last_line
        for kind in _WORK
    )


def _trials_by_key(contents: Contents) -> dict[_Key, Trial]:
    """Of several processes' trials of one finding, one that won is preferred, then one that lost."""
    ranked = sorted(contents.trials or (), key=lambda trial: (trial.outcome == WON, trial.outcome == LOST))
    return {trial.key: trial for trial in ranked}


def _unmeasured(estimate: Finding, trial: Trial) -> Finding:
    shown = replace(estimate, code=None, edits=()) if trial.outcome == BROKEN else estimate
    return replace(shown, untried=trial.reason)


def _measured(trial: Trial, estimate: Finding | None, lines: Iterable[Line]) -> Finding | None:
    if trial.source and trial.first_line and trial.last_line:
        program_ns = work_ns(lines, trial.source, trial.first_line, trial.last_line)
    else:
        program_ns = estimate.experiment.program_ns if estimate and estimate.experiment else 0
    if not (saving_ns := round(trial.saving_ns * program_ns / trial.program_ns)):
        return None
    return Finding(
        trial.kind,
        trial.op,
        trial.source,
        saving_ns,
        (estimate or trial).evidence,
        " ".join(filter(None, (trial.advice, _verdict(trial)))),
        trial.library_source,
        measured=True,
        code=trial.code,
        max_error=trial.max_error,
        edits=trial.edits,
    )


def _verdict(trial: Trial) -> str:
    times = trial.original_ns / max(1, trial.rewrite_ns)
    faster = f"{times:,.0f}× faster" if times >= 9.95 else f"{times:.2g}× faster"
    if trial.once_ns >= 0.01 * trial.saving_ns:
        faster += f" after {units.duration(trial.once_ns)} of setup"
    is_experiment = trial.first_line is None
    if is_experiment:
        faster += " on random values"
    if trial.changes == "meaning":
        sentence = f"This gives another result, and ran {faster}"
    elif trial.max_error is None:
        sentence = f"This ran {faster}" + ("" if is_experiment else "; the results were not compared")
    elif trial.max_error == 0:
        sentence = f"This gave the same bits, {faster}"
    elif trial.max_error <= sys.float_info.min:
        sentence = f"This gave the same values, {faster}"
    else:
        cause = " in another precision" if trial.changes == "precision" else ""
        sentence = (
            f"This ran {faster}{cause}, and the result differed by {trial.max_error:.1e} of its largest value"
        )
    return sentence + (":" if trial.code else ".")
