import pytest


@pytest.fixture(autouse=True)
def _a_rule_that_fails_fails_the_test(monkeypatch):
    monkeypatch.setattr("opprof.analysis.findings.warn", pytest.fail)
