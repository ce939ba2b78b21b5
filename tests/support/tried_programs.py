"""Runs a program under `try_fixes`, with the test's own fixes in place of the rules'."""

import os
import runpy
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import numpy as np

from opprof import profiler
from opprof.model.finding import Finding
from opprof.model.rewrite import Experiment, Rewrite

# So that a loaded machine cannot run a trial out of time.
AMPLE_TIME = {"OPPROF_TRIAL_SECONDS": "600"}


def written(folder, text, name="program.py"):
    """opprof reads a source file only if it is older than the process."""
    path = Path(folder) / name
    path.write_text(textwrap.dedent(text))
    os.utime(path, (0, 0))
    return path


def fix(code, lines=1, **more):
    """Its lines are counted from the one that is marked."""
    return Rewrite(0, lines - 1, code, **more)


@dataclass
class Tried:
    path: Path
    variables: dict
    profile: object
    findings: dict
    trials: dict

    def pasted(self, kind):
        """The variables of the program with one fix pasted into it."""
        text = self.findings[kind].pasted_into(self.path.read_text())
        return runpy.run_path(str(written(self.path.parent, text, f"{kind}_pasted.py")))


def tried(folder, text, fixes, environment=AMPLE_TIME):
    """`fixes` maps a kind to rewrites or an experiment, for the line that ends in `# kind`."""
    path = written(folder, text)
    marks = {line.rpartition("# ")[2]: at for at, line in enumerate(path.read_text().split("\n"), 1)}

    def estimates_of(contents):
        for kind, given in fixes.items():
            line = marks[kind]
            source = f"{path}:{line}"
            records = [record for record in contents.records if record.source == source]
            op = max(records, key=lambda record: record.calls).name if records else "none"
            finding = Finding(kind, op, source, 1000, "Evidence.", "Advice.")
            if isinstance(given, Experiment):
                yield replace(finding, experiment=given)
            else:
                moved = [
                    replace(it, first_line=it.first_line + line, last_line=it.last_line + line)
                    for it in given
                ]
                yield replace(finding, rewrites=tuple(moved))

    with (
        mock.patch("opprof.trials.running.estimates_of", estimates_of),
        mock.patch("opprof.analysis.findings.estimates_of", estimates_of),
        mock.patch("opprof.trials.running.LEAST_SHARE_OF_OPS", 0),
        mock.patch("opprof.trials.keeping.LEAST_SHARE_OF_COPYING", 0),
        mock.patch.dict(os.environ, environment),
    ):
        with profiler.profile(try_fixes=True):
            variables = runpy.run_path(str(path))
        profile = profiler.result()
        findings = {finding.kind: finding for finding in profile.findings()}
    return Tried(path, variables, profile, findings, {trial.kind: trial for trial in profile.contents.trials})


def relative_error(expected, actual):
    expected, actual = (np.asarray(it.detach() if hasattr(it, "detach") else it) for it in (expected, actual))
    assert expected.shape == actual.shape
    wide = np.result_type(expected, actual, np.float64)
    return float(np.abs(expected.astype(wide) - actual.astype(wide)).max() / np.abs(expected).max())
