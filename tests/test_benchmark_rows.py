"""A benchmark's row says its target, and whether the figure meets it."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def harness(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("harness")


@pytest.mark.parametrize(
    ("limits", "target", "verdict"),
    [
        ({}, "", ""),
        ({"at_most": 1.5}, "≤ 1.5×", "met"),
        ({"at_most": 1.05}, "≤ 1.05×", "missed (within noise)"),
        ({"at_least": 2}, "≥ 2×", "missed"),
        ({"at_least": 0.5, "at_most": 2}, "0.5× to 2×", "met"),
        ({"target": "about 1×", "at_most": 0.5}, "about 1×", "missed"),
    ],
)
def test_the_target_and_the_verdict_follow_from_the_limits(harness, limits, target, verdict):
    row = harness.ratio_row("slowdown", harness.Estimate.of([1.0, 1.1, 1.2]), **limits)
    assert row == ("slowdown", "1.100×", "1.000 to 1.200 (n=3)", "", target, verdict)


def test_a_single_figure_has_no_spread(harness):
    row = harness.figure_row("coverage", 0.899, ".1%", at_least=0.9)
    assert row == ("coverage", "89.9%", "", "", "≥ 90%", "missed")
