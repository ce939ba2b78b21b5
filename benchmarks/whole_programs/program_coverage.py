"""The share of each example program's wall time that its ops explain, on a first run in a fresh process."""

import statistics

from harness import Estimate, Row, call_in_fresh_process, scaled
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
        rows.append(
            Row(
                f"coverage: {name}",
                f"{coverage.median:.1%}",
                coverage.spread(".1%"),
                target=f"≥ {TARGET_EACH:.0%}",
                verdict=coverage.verdict(at_least=TARGET_EACH),
            )
        )
    median = statistics.median(medians)
    verdict = "met" if median >= TARGET_MEDIAN else "missed"
    return [*rows, Row("coverage: median", f"{median:.1%}", target=f"≥ {TARGET_MEDIAN:.0%}", verdict=verdict)]
