"""Loading a per-dispatch CSV against pandas, and a PyTorch trace against json.load, each in a fresh process.

At full effort the CSV has a million rows, and each trace has 1 GB, for which json.load needs about 5 GB.
"""

import json
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import (
    BenchmarkError,
    Estimate,
    Row,
    call_in_fresh_process,
    figure_row,
    interleave,
    paired_ratio,
    peak_resident_mib,
    ratio_row,
)
from readers.vendor_inputs import write_dispatches, write_trace

CSV_ROWS = 1_000_000
TRACE_BYTES = 10**9
# json.load takes a minute, and the margin over it is far wider than the noise.
CSV_ROUNDS, TRACE_ROUNDS = 8, 1
CSV_TIME_TARGET, CSV_MEMORY_TARGET = 2, 0.25
TRACE_MEMORY_TARGET_MIB = 200


def read_with(tool: str, path: str) -> dict[str, float]:
    """Imports are not timed, but they count in the peak memory."""
    if tool == "opprof":
        import opprof.readers.kernel_tables.tables
        import opprof.readers.traces.torch_trace  # noqa: F401
        from opprof import load
    elif tool == "pandas":
        import pandas

    total_ns = 0.0
    start_s = time.perf_counter()
    if tool == "opprof":
        total_ns = sum(op.share_ns for op in load(path).ops)
    elif tool == "pandas":
        frame = pandas.read_csv(path)
        durations = frame["End_Timestamp"] - frame["Start_Timestamp"]
        total_ns = int(durations.groupby(frame["Kernel_Name"]).agg(["count", "sum"])["sum"].sum())
    else:
        with open(path) as file:
            _held_until_timed = json.load(file)
    seconds = time.perf_counter() - start_s
    return {"seconds": seconds, "peak_mib": peak_resident_mib(), "total_ns": total_ns}


def compare(path: Path, baseline: str, rounds: int) -> tuple[Estimate, dict[str, dict[str, float]]]:
    """Our time over the baseline's, and each tool's last run."""
    last_runs = {}

    def seconds(tool: str) -> float:
        last_runs[tool] = call_in_fresh_process(__name__, "read_with", tool, str(path))
        return float(last_runs[tool]["seconds"])

    samples = interleave({tool: partial(seconds, tool) for tool in (baseline, "opprof")}, rounds)
    return paired_ratio(samples, "opprof", baseline), last_runs


def csv_rows(path: Path, rows: int) -> list[Row]:
    ratio, runs = compare(path, "pandas", CSV_ROUNDS)
    if runs["opprof"]["total_ns"] != runs["pandas"]["total_ns"]:
        raise BenchmarkError("opprof and pandas give different totals")
    ours_mib, theirs_mib = runs["opprof"]["peak_mib"], runs["pandas"]["peak_mib"]
    return [
        ratio_row(f"a CSV of {rows:,} dispatches: time over pandas's", ratio, at_most=CSV_TIME_TARGET),
        figure_row(
            f"  peak memory over pandas's ({ours_mib:.0f} of {theirs_mib:.0f} MiB)",
            ours_mib / theirs_mib,
            ".3f",
            "×",
            at_most=CSV_MEMORY_TARGET,
        ),
    ]


def trace_rows(path: Path, contents: str) -> list[Row]:
    ratio, runs = compare(path, "json", TRACE_ROUNDS)
    trace = f"a {path.stat().st_size / 1e9:.2f} GB trace of {contents}"
    return [
        ratio_row(f"{trace}: time over json.load's", ratio, at_most=1),
        figure_row(
            "  peak memory", runs["opprof"]["peak_mib"], ".0f", " MiB", at_most=TRACE_MEMORY_TARGET_MIB
        ),
    ]


def measure(effort: float) -> list[Row]:
    scale = min(1, effort)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        write_dispatches(path, int(CSV_ROWS * scale))
        rows = csv_rows(path, int(CSV_ROWS * scale))
        for contents, with_kernels in (("kernels", True), ("CPU ops", False)):
            write_trace(path, int(TRACE_BYTES * scale), with_kernels=with_kernels)
            rows += trace_rows(path, contents)
    return rows
