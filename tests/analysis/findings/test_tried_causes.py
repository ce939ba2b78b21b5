"""The rules' own fixes under trial: each one's code is pasted in, and must stay within its `max_error`.

The rules see made-up times, so that load does not decide which findings there are. The trials are real.
"""

import time
import warnings
from dataclasses import replace

import numpy as np
import pytest
from cause_cases import CASES
from test_causes import result_of, timed

from made_limits import judged
from opprof import profiler
from opprof.analysis.findings import estimates_of
from tried_programs import AMPLE_TIME, relative_error, written

# These gain tenfold or more, so that they win on a busy machine too.
QUICK = ("sum of pairs", "append to a long array")
SLOW = (
    "append",
    "an inverse",
    "column means",
    "two lists",
    "byte order",
    "windows",
    "a chain over two lines",
    "sparse solves",
    "the least ten",
    "an order kept in a variable",
    "float16 on several lines",
    "two powers",
    "a prime length",
    "a minimum",
    "counts",
    "integers",
    "a transposed operand",
    "vstack of a reused row on an attribute",
)


def tried_case(case, folder, monkeypatch):
    def with_made_up_times(contents):
        records = tuple(timed(record, case.slow) for record in contents.records)
        return estimates_of(replace(contents, records=records, samples=None, limits=judged().contents.limits))

    for package in ("torch", "scipy", "pandas"):
        if package in case.source:
            pytest.importorskip(package)
    monkeypatch.setattr("opprof.trials.running.estimates_of", with_made_up_times)
    monkeypatch.setattr("opprof.trials.running.LEAST_SHARE_OF_OPS", 0)
    monkeypatch.setattr("opprof.trials.keeping.LEAST_SHARE_OF_COPYING", 0)
    for name, value in AMPLE_TIME.items():
        monkeypatch.setenv(name, value)
    code = compile(case.source, str(written(folder, case.source)), "exec")
    with profiler.profile(try_fixes=True), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        began = time.process_time()
        # A line's values are kept only once it has taken a millisecond.
        while time.process_time() - began < 0.15:
            exec(code, {})
    return profiler.result()


def errors(expected, actual):
    if isinstance(expected, tuple | list):
        return [error for pair in zip(expected, actual, strict=True) for error in errors(*pair)]
    return [relative_error(expected, actual) if np.any(np.asarray(expected)) else np.abs(actual).max()]


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)])
def test_a_findings_code_gives_the_result_within_its_error(name, tmp_path, monkeypatch):
    case = CASES[name]
    profile = tried_case(case, tmp_path, monkeypatch)
    trial = next(trial for trial in profile.contents.trials if trial.kind == case.kind)
    assert trial.outcome == "won" or (
        name not in QUICK and trial.reason in ("too small a gain", "the fix was slower")
    )
    measured = [finding for finding in profile.findings() if finding.measured]
    assert all(finding.edits for finding in measured) and (measured or trial.outcome == "lost")
    for finding in measured:
        if case.tolerance is not None:
            worst = max(errors(result_of(case.source), result_of(finding.pasted_into(case.source))))
            # `max_error` is for one run of the line, and a program may feed the result back.
            assert worst <= 10 * finding.max_error
