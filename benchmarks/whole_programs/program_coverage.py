"""The share of each example program's wall time that its ops explain, on a first run in a fresh process."""

import statistics

from harness import Estimate, Row, call_in_fresh_process, figure_row, scaled
from workloads import PROGRAMS, program

from opprof import profiler

TARGET_EACH = 0.90
TARGET_MEDIAN = 0.95


def coverage_of(name: str) -> float | None:
    main = program(name)
    with profiler.profile():
        main()
    return profiler.result().coverage


def measure(effort: float) -> list[Row]:
    rows = []
    medians = []
    for name in PROGRAMS:
        coverage = Estimate.of(
            [call_in_fresh_process(__name__, "coverage_of", name) for _ in range(scaled(2, effort))]
        )
        medians.append(coverage.median)
        rows.append(figure_row(f"coverage: {name}", coverage, ".1%", at_least=TARGET_EACH))
    return [*rows, figure_row("coverage: median", statistics.median(medians), ".1%", at_least=TARGET_MEDIAN)]
