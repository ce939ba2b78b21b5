"""The tiny NumPy add and the tiny PyTorch op, side by side with another release of opprof.

OPPROF_OTHER_PYTHON names a Python that has that release, and the same NumPy and PyTorch as this one.
"""

import importlib.util
import os
import statistics
import sys
from functools import partial

from harness import Row, interleave, paired_ratio, ratio_row, run_python, scaled

VARIABLE = "OPPROF_OTHER_PYTHON"

# Each process times both loops itself, so that what differs between two processes cancels.
ADDED_NS = """
import statistics, time, {library}
from opprof import profiler

def call_ns(x={library}.ones(8), y={library}.ones(8)):
    began_ns = time.perf_counter_ns()
    for _ in range({calls}):
        x + y
    return (time.perf_counter_ns() - began_ns) / {calls}

def added_ns():
    plain_ns = call_ns()
    with profiler.profile():
        return call_ns() - plain_ns

result = statistics.median(added_ns() for _ in range(15))
"""


def row(library: str, calls: int, other_python: str, effort: float) -> Row:
    code = ADDED_NS.format(library=library, calls=calls)
    pythons = {"this": sys.executable, "baseline": other_python}
    variants = {name: partial(run_python, code, python=python) for name, python in pythons.items()}
    samples = interleave(variants, scaled(6, effort))
    ratio = paired_ratio(samples, "this")
    this_ns, other_ns = (statistics.median(samples[name]) for name in pythons)
    measure = (
        f"{library}: time added to x + y ({this_ns:.0f} ns) over the other release's ({other_ns:.0f} ns)"
    )
    return ratio_row(measure, ratio, at_most=1)


def measure(effort: float) -> list[Row]:
    if not (other_python := os.environ.get(VARIABLE)):
        return [Row("last_release", "skipped", verdict=f"{VARIABLE} is not set")]
    calls = {"numpy": 50_000, "torch": 10_000}
    return [row(name, calls[name], other_python, effort) for name in calls if importlib.util.find_spec(name)]
