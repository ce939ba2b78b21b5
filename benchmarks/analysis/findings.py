"""Each finding against the truth: its line, its stated saving, and silence once its advice is followed."""

import importlib.util
import linecache
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

from analysis.finding_programs import CASES
from analysis.roofline import need_limits
from harness import (
    Estimate,
    Row,
    call_in_fresh_process,
    format_ns,
    interleave,
    paired_ratio,
    ratio_row,
    run_python,
    scaled,
)
from workloads import time_ns

from opprof import profiler


def findings_of(work: Callable[[], object]) -> list[Any]:
    with profiler.profile():
        work()
    # The harness allows BLAS one thread, which is rightly found to be too few.
    return [finding for finding in profiler.result().findings() if finding.kind != "threads"]


def is_marked(source: str) -> bool:
    file, _, line = source.rpartition(":")
    return linecache.getline(file, int(line)).rstrip().endswith("# here")


def try_case(name: str, rounds: int) -> dict[str, Any]:
    kind, make = CASES[name]
    slow, fixed = make()
    slow(), fixed()
    found = findings_of(slow)
    samples = interleave({"slow": partial(time_ns, slow), "fixed": partial(time_ns, fixed)}, rounds)
    return {
        "stated_ns": sum(f.saving_ns for f in found if f.kind == kind and is_marked(f.source)),
        "wrong": [f.kind for f in found if f.kind != kind or not is_marked(f.source)],
        "left": [finding.kind for finding in findings_of(fixed)],
        "real_ns": [a - b for a, b in zip(samples["slow"], samples["fixed"], strict=True)],
    }


def case_row(name: str, effort: float) -> Row:
    result = call_in_fresh_process(__name__, "try_case", name, scaled(6, effort))
    real = format_ns(statistics.median(result["real_ns"]))
    label = f"{CASES[name][0]}, {name}: the real saving of {real}, over the stated"
    if not result["stated_ns"]:
        return Row(label, "not found", target="0.5× to 2×", verdict="missed")
    ratio = Estimate.of([real_ns / result["stated_ns"] for real_ns in result["real_ns"]])
    verdict = ratio.verdict(0.5, 2)
    if result["wrong"] or result["left"]:
        verdict = f"missed: also found {result['wrong']}; after the fix {result['left']}"
    return Row(label, f"{ratio.median:.2f}×", ratio.spread(".2f"), target="0.5× to 2×", verdict=verdict)


def example_row(effort: float) -> Row:
    """Each run is a fresh process, as a user's is: the heap's past decides how many page faults it meets."""
    code = "from workloads import *; result = time_ns(program({!r}))".format
    variants = {name: partial(run_python, code(name)) for name in ("black_scholes", "black_scholes_tuned")}
    samples = interleave(variants, scaled(6, effort))
    before, after = (format_ns(statistics.median(times_ns)) for times_ns in samples.values())
    speed_up = paired_ratio(samples, "black_scholes", "black_scholes_tuned")
    return ratio_row(f"black_scholes with its findings followed, {before} to {after}: speed-up", speed_up)


def measure(effort: float) -> list[Row]:
    need_limits()
    has_torch = importlib.util.find_spec("torch") is not None
    names = [name for name in CASES if has_torch or not name.startswith("torch_")]
    return [*(case_row(name, effort) for name in names), example_row(effort)]
