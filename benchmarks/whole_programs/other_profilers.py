"""The overhead of cProfile, line_profiler and py-spy on a workload.

Every sample, the baseline's too, is timed inside a fresh process: line_profiler rewrites the code that it
watches, and py-spy needs a child. Starting and stopping these tools is not timed, which favours them.
"""

import cProfile
import importlib.util
import inspect
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import workloads
from harness import BenchmarkError, Row, call_in_fresh_process, interleave, paired_ratio, ratio_row

PY_SPY = "py-spy --native"


def time_here_ns(workload: str, tool: str | None) -> int:
    work = workloads.by_name(workload)
    if tool == "cProfile":
        with cProfile.Profile():
            return workloads.time_ns(work)
    if tool == "line_profiler":
        from line_profiler import LineProfiler

        module = sys.modules.get(workload, workloads)
        functions = [function for _, function in inspect.getmembers(module, inspect.isfunction)]
        with LineProfiler(*functions):
            return workloads.time_ns(work)
    return workloads.time_ns(work)


def time_in_child_ns(workload: str, tool: str | None) -> float:
    if tool == "line_profiler" and importlib.util.find_spec(tool) is None:
        raise BenchmarkError("not installed")
    return float(call_in_fresh_process(__name__, "time_here_ns", workload, tool))


def time_under_py_spy_ns(workload: str) -> float:
    executable = shutil.which("py-spy", path=os.path.dirname(sys.executable)) or shutil.which("py-spy")
    if executable is None:
        raise BenchmarkError("not installed")
    with tempfile.TemporaryDirectory() as folder:
        stacks = Path(folder, "stacks.txt")
        launcher = [executable, "record", "--native", "--format", "raw", "--output", str(stacks), "--"]
        time_ns = call_in_fresh_process(__name__, "time_here_ns", workload, None, launcher=launcher)
        if not stacks.exists() or "time_ns (" not in stacks.read_text():
            raise BenchmarkError("it took no sample of the workload")
    return float(time_ns)


def rows(workload: str, label: str, rounds: int) -> list[Row]:
    skipped: dict[str, str] = {}

    def optional(tool: str, sample: Callable[[], float]) -> float:
        if tool not in skipped:
            try:
                return sample()
            except BenchmarkError as error:
                skipped[tool] = str(error).strip().splitlines()[-1]
        return float("nan")

    variants = {
        PY_SPY: partial(optional, PY_SPY, partial(time_under_py_spy_ns, workload)),
        "baseline": partial(time_in_child_ns, workload, None),
        "cProfile": partial(time_in_child_ns, workload, "cProfile"),
        "line_profiler": partial(
            optional, "line_profiler", partial(time_in_child_ns, workload, "line_profiler")
        ),
    }
    samples = interleave(variants, rounds)
    return [
        Row(f"{label}: {tool}", "skipped", verdict=skipped[tool])
        if tool in skipped
        else ratio_row(f"{label}: {tool}", paired_ratio(samples, tool))
        for tool in ("cProfile", "line_profiler", PY_SPY)
    ]
