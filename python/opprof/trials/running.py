"""After the program: tries the fixes of each finding, the largest first, within one allowance of time."""

import ast
import contextlib
import os
import resource
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from opprof import _native
from opprof.analysis.budget.lines import lines_of
from opprof.analysis.budget.shares import thread_time_ns
from opprof.analysis.findings import estimates_of
from opprof.analysis.findings.search import LEAST_SAVING_NS, LEAST_SHARE_OF_PROFILE
from opprof.analysis.findings.sites import page_faults_of
from opprof.analysis.fixes.pasting import Paste, Unusable
from opprof.analysis.tried import is_ruled_out, key_of, work_ns
from opprof.model.contents import Contents
from opprof.model.finding import Finding
from opprof.model.rewrite import Experiment
from opprof.model.trial import BROKEN, LOST, UNTRIED, WON, Trial
from opprof.session.flags import seconds
from opprof.system.messages import warn
from opprof.trials.capture import Values
from opprof.trials.job import OUT_OF_TIME, Candidate, Failed, Job, Measured, Settings, Unit
from opprof.trials.keeping import Kept, current_settings, keeper
from opprof.trials.planning import Plan, plans_for
from opprof.trials.process import GRACE_S, Worker
from opprof.trials.progress import Progress
from opprof.trials.savings import Usage, saving_of

VARIABLE = "OPPROF_TRIAL_SECONDS"
LEAST_SECONDS = 10
LEAST_BYTES = 2 << 30
# As for estimates, a smaller saving is not worth the user's attention.
LEAST_SHARE_OF_OPS = LEAST_SHARE_OF_PROFILE
LEAST_FAULTS_A_RUN = 8
MOST_CALLS_A_RUN = 4  # Of one op, by one statement.

_NEEDS_PROGRAM = "only a run of the whole program could time this fix"
_NOT_NOW = (
    "No fix was tried. That is done once profiling has stopped, unless the process is being terminated."
)


def with_fixes_tried(contents: Contents, may_try: bool) -> Contents:
    if keeper.trials is None:
        if not may_try:
            return replace(contents, notes=(*contents.notes, _NOT_NOW))
        keeper.trials = _Run(contents, keeper.hand_over()).trials()
    return replace(contents, trials=keeper.trials)


class _Untried(Exception):
    """The text is a clause that says why."""


class _Run:
    def __init__(self, contents: Contents, kept: Sequence[Kept]) -> None:
        self._until = time.monotonic() + _allowance_s(contents)
        self._contents, self._kept = contents, kept
        self._lines = lines_of(contents)
        self._least_ns = max(LEAST_SAVING_NS, LEAST_SHARE_OF_OPS * sum(map(thread_time_ns, contents.records)))
        self._worker = Worker()
        self._left = 0
        self._is_interrupted = False

    def trials(self) -> tuple[Trial, ...]:
        """A finding that loses gives way to its line's next cause, which is tried in a further round."""
        trials: list[Trial] = []
        with contextlib.closing(self._worker):
            while findings := self._findings_after(trials):
                trials += (latest := list(self._round(findings)))
                so_far = replace(self._contents, trials=tuple(latest))
                if not any(is_ruled_out(finding, so_far) for finding in findings):
                    break
        return tuple(trials)

    def _findings_after(self, trials: Sequence[Trial]) -> list[Finding]:
        tried = {trial.key for trial in trials}
        estimates = estimates_of(replace(self._contents, trials=tuple(trials)))
        findings = [finding for finding in estimates if key_of(finding) not in tried]
        return sorted(findings, key=lambda finding: (finding.needs_trial, -finding.saving_ns))

    def _round(self, findings: Sequence[Finding]) -> Iterator[Trial]:
        self._left = total = sum(map(_has_fix, findings))
        with contextlib.closing(Progress(total)) as progress:
            for finding in findings:
                trial = Trial(finding.kind, finding.op, UNTRIED, finding.source)
                try:
                    if not _has_fix(finding):
                        raise _Untried(_NEEDS_PROGRAM if finding.code else "there is no code for this fix")
                    if self._is_interrupted:
                        raise KeyboardInterrupt
                    progress.show(total - self._left, finding.source or finding.op)
                    trial = self._tried(finding, trial)
                except _Untried as reason:
                    trial = replace(trial, reason=f"Not measured: {reason}.")
                except Exception as error:  # The run cannot be had again, so its profile must not be lost.
                    trial = replace(trial, reason=f"Not measured: opprof failed with {error!r}.")
                except KeyboardInterrupt:
                    self._is_interrupted = True
                    trial = replace(trial, reason="Not measured: the trials were interrupted.")
                self._left -= _has_fix(finding)
                yield trial

    def _tried(self, finding: Finding, trial: Trial) -> Trial:
        if finding.experiment is not None:
            plans, usages, outcomes = self._run_experiment(finding, finding.experiment)
        else:
            plans, usages, outcomes = self._run_rewrites(finding)
        won = []
        for plan, usage, outcome in zip(plans, usages, outcomes, strict=True):
            has_once = bool(plan.candidate.once or plan.candidate.after)
            saving = saving_of(outcome, usage, has_once) if isinstance(outcome, Measured) else None
            if isinstance(outcome, Measured) and saving and saving.saving_ns >= self._least_ns:
                won.append(
                    replace(
                        trial,
                        outcome=WON,
                        library_source=finding.library_source,
                        evidence=finding.evidence,
                        advice=plan.advice or finding.advice,
                        code=plan.paste.code or None,
                        edits=plan.paste.edits,
                        first_line=plan.first_line,
                        last_line=plan.last_line,
                        program_ns=usage.time_ns,
                        changes=plan.candidate.changes,
                        max_error=outcome.max_error,
                        **{name: round(time_ns) for name, time_ns in saving._asdict().items()},
                    )
                )
        if won:
            # A fix that keeps the result comes before a faster one that does not.
            order = ("meaning", "precision", "rounding")
            return max(won, key=lambda it: (order.index(it.changes), bool(it.edits), it.saving_ns))
        # The estimate is for the first candidate.
        if isinstance(first := outcomes[0], Failed) and first.is_broken:
            return replace(trial, outcome=BROKEN, reason=f"Not measured: {first.reason}.")
        if isinstance(first, Failed) and not first.is_refuted:
            raise _Untried(first.reason)
        return replace(
            trial, outcome=LOST, reason=first.reason if isinstance(first, Failed) else "too small a gain"
        )

    def _run_experiment(
        self, finding: Finding, experiment: Experiment
    ) -> tuple[list[Plan], list[Usage], list[Measured | Failed]]:
        unit = Unit(experiment.original, experiment.rewrite)
        candidate = Candidate((unit,), experiment.changes, setup=experiment.setup)
        plan = Plan(candidate, Paste(finding.code or "", finding.edits), finding.advice)
        # A script sets up its own autocast and gradients.
        now = current_settings()
        settings = Settings(now.pool_threads, now.torch_threads)
        (outcome,) = self._run([candidate], Values(), b"", settings, calls=1, fresh_pages=False)
        if isinstance(outcome, Measured) and (outcome.max_error or 0) <= sys.float_info.min:
            # Equal results on random values do not show that the program's would be equal.
            outcome = replace(outcome, max_error=None)
        return [plan], [Usage(experiment.program_ns, 1, None, is_exact=True)], [outcome]

    def _run_rewrites(self, finding: Finding) -> tuple[list[Plan], list[Usage], list[Measured | Failed]]:
        file, _, line = (finding.source or "").rpartition(":")
        if (source := keeper.source(file)) is None:
            raise _Untried("the file cannot be read, or has changed")
        kept = self._kept_for(finding, file, int(line))
        calls = self._calls_of(finding)
        plans, reasons = [], []
        for rewrite in finding.rewrites:
            try:
                plans += plans_for(rewrite, source, kept, calls)
            except Unusable as reason:
                reasons.append(str(reason))
        if not plans:
            raise _Untried(reasons[0])
        usages = [self._usage(finding.source or "", plan, calls) for plan in plans]
        fresh_pages = any(usage.faults is None or usage.faults >= LEAST_FAULTS_A_RUN for usage in usages)
        candidates = [plan.candidate for plan in plans]
        values = kept.capture.values.named_in("\n".join(candidate.all_code for candidate in candidates))
        memory = kept.capture.memory
        return plans, usages, self._run(candidates, values, memory, kept.settings, calls, fresh_pages)

    def _kept_for(self, finding: Finding, file: str, line: int) -> Kept:
        """The finding's own statement, or else the first of those that its fixes replace."""
        first = min(rewrite.first_line for rewrite in finding.rewrites)
        last = max(rewrite.last_line for rewrite in finding.rewrites)
        inside = [
            it for it in self._kept if it.file == file and first <= it.last_line and it.first_line <= last
        ]
        if not inside:
            raise _Untried("the line's values were not kept, as other lines were costlier")
        return min(inside, key=lambda kept: (not kept.first_line <= line <= kept.last_line, kept.first_line))

    def _calls_of(self, finding: Finding) -> float:
        """How often the line ran. It may call an op several times, so this goes by its rarest."""
        calls: dict[str, float] = {}
        for record in self._contents.records:
            if record.source == finding.source:
                calls[record.name] = calls.get(record.name, 0) + record.calls
        # A far rarer op is in a branch, or outside a comprehension.
        least = calls.get(finding.op, 0) / MOST_CALLS_A_RUN
        return max(1, min((count for count in calls.values() if count >= least), default=1))

    def _usage(self, source: str, plan: Plan, calls: float) -> Usage:
        first, last = plan.first_line or 0, plan.last_line or 0
        sources = {f"{source.rpartition(':')[0]}:{line}" for line in range(first, last + 1)}
        counted = [
            record
            for record in self._contents.records
            if record.source in sources and record.counters.get("page_fault_calls")
        ]
        faults = sum(map(page_faults_of, counted)) / calls if counted else None
        return Usage(work_ns(self._lines, source, first, last), calls, faults)

    def _run(
        self,
        candidates: Sequence[Candidate],
        values: Values,
        memory: object,
        settings: Settings,
        calls: float,
        fresh_pages: bool,
    ) -> list[Measured | Failed]:
        if (left_s := self._until - time.monotonic()) <= 0:
            raise _Untried(OUT_OF_TIME)
        job = Job(
            tuple(candidates),
            values,
            settings,
            _loaded_modules(candidates, values),
            calls,
            fresh_pages,
            seconds=left_s / self._left,
            # One that hangs leaves time for the others.
            most_seconds=left_s if self._left == 1 else 0.7 * left_s,
            most_bytes=_most_bytes(sum(span.size for span in values.spans)),
        )
        return self._worker.run(job, memory)


def _has_fix(finding: Finding) -> bool:
    return bool(finding.experiment or finding.rewrites)


def _allowance_s(contents: Contents) -> float:
    """The copies that were made meanwhile count, and so does the time to end the last trial."""
    allowed_s = max(LEAST_SECONDS, (contents.session.wall_ns or 0) / 1e9)
    if text := os.environ.get(VARIABLE):
        try:
            allowed_s = seconds(text)
        except ValueError as advice:
            warn(f'{VARIABLE} is "{text}"; {advice}. It is left out.')
    return allowed_s - keeper.spent_ns / 1e9 - 2 * GRACE_S


def _most_bytes(kept_bytes: int) -> int:
    """Both sides' results are alive at once, with a few copies of the values."""
    program_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
    wanted_bytes = max(LEAST_BYTES, 2 * program_bytes) + 5 * kept_bytes
    return min(wanted_bytes, (_native.available_memory_bytes() or wanted_bytes) * 3 // 4)


def _loaded_modules(candidates: Sequence[Candidate], values: Values) -> tuple[str, ...]:
    """Any other is imported in the trial, and its time is charged to the fix."""
    names = {name for needed in values.modules.values() for name in needed}
    for candidate in candidates:
        for node in ast.walk(ast.parse(f"{candidate.imports}\n{candidate.setup or ''}")):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names.update([node.module or "", *(f"{node.module}.{alias.name}" for alias in node.names)])
    return tuple(sorted(name for name in names if name in sys.modules))
