"""Code that is offered keeps the program's result, also where the obvious fix would not.

As in test_causes.py, the programs really run, and their times are made up.
"""

import numpy as np
import pytest
from tempting_cases import TEMPTING
from test_causes import profile_of, result_of


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
        return
    assert getattr(actual, "name", None) == getattr(expected, "name", None)
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    tolerance = 1e-4 if expected.dtype == np.float32 else 1e-10
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * np.nanmax(np.abs(expected)))


@pytest.mark.parametrize("name", TEMPTING)
def test_pasted_code_keeps_the_result(name, tmp_path):
    case = TEMPTING[name]
    profile, expected = profile_of(case, tmp_path / "program.py")
    findings = profile.findings()
    for finding in findings:
        if finding.code:
            assert_same(result_of(finding.pasted_into(case.source)), expected)
    assert case.kind is None or case.kind in [finding.kind for finding in findings]
    assert case.code is None or any(case.code in (finding.code or "") for finding in findings)


@pytest.mark.parametrize("name", ["an axis that is a parameter", "a call that did not run"])
def test_no_code_that_is_right_only_for_this_run(name, tmp_path):
    (finding,) = profile_of(TEMPTING[name], tmp_path / "program.py")[0].findings()
    assert finding.code is None
