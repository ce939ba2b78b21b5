"""The time to report on 10,000 rows, and to import opprof. Fresh processes, so that lazy imports count."""

import io
import time

from harness import BenchmarkError, Estimate, Row, call_in_fresh_process, run_python, scaled

from opprof import profiler

ROWS = 10_000
REPORT_TARGET_MS = 1000
IMPORT_TARGET_MS = 30

# Nothing else is imported first, so opprof pays for every module that NumPy has not loaded.
TIME_IMPORT_MS = """
import time
import numpy
start_ns = time.perf_counter_ns()
import opprof
from opprof import profiler
result = (time.perf_counter_ns() - start_ns) / 1e6
"""


def report_ms() -> float:
    with profiler.profile():
        for index in range(ROWS):
            with profiler.op(f"op{index}"):
                pass
    start_ns = time.perf_counter_ns()
    _header, *rows = profiler.result().report("TotalTime", file=io.StringIO())
    elapsed_ns = time.perf_counter_ns() - start_ns
    if len(rows) != ROWS:
        raise BenchmarkError(f"the report has {len(rows)} rows, not {ROWS}")
    return elapsed_ns / 1e6


def time_row(measure: str, samples_ms: list[float], target_ms: float) -> Row:
    time_ms = Estimate.of(samples_ms)
    return Row(
        measure,
        f"{time_ms.median:.1f} ms",
        time_ms.spread(".1f"),
        target=f"< {target_ms} ms",
        verdict=time_ms.verdict(at_most=target_ms),
    )


def measure(effort: float) -> list[Row]:
    reports_ms = [call_in_fresh_process(__name__, "report_ms") for _ in range(scaled(6, effort))]
    imports_ms = [run_python(TIME_IMPORT_MS) for _ in range(scaled(12, effort))]
    return [
        time_row(f"result() and report() on {ROWS:,} rows", reports_ms, REPORT_TARGET_MS),
        time_row("import opprof after NumPy", imports_ms, IMPORT_TARGET_MS),
    ]
