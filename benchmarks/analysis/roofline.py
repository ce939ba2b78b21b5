"""No op of the example programs may beat its limit: each line and size is held against its own."""

import os
from typing import Any

from harness import BenchmarkError, Row, call_in_fresh_process, figure_row, scaled
from workloads import PROGRAMS, program

from opprof import profiler
from opprof.analysis.roofline.evaluator import RooflineEvaluator

TARGET_SHARE = 1.1


def need_limits() -> None:
    """The harness only uses limits that are kept already. This lets the first child measure them."""
    if os.environ.get("OPPROF_LIMITS") == "cached":
        os.environ["OPPROF_LIMITS"] = "on"


def highest_share(name: str, runs: int) -> Any:
    points = []
    for _ in range(runs):
        with profiler.profile():
            program(name)()
        # An op's own roofline leaves out what beats the limit.
        contents = profiler.result().contents
        if contents.limits is not None:
            points += filter(None, map(RooflineEvaluator(contents.limits).point, contents.records))
    # An op that is bound by overhead is held against its own quickest call, which it cannot beat.
    rated = [(point.share, point.record.name) for point in points if point.bound != "overhead"]
    if not rated:
        raise BenchmarkError("no op has a limit")
    return max(rated)


def measure(effort: float) -> list[Row]:
    need_limits()
    rows = []
    for name in PROGRAMS:
        share, op = call_in_fresh_process(__name__, "highest_share", name, scaled(2, effort))
        rows.append(figure_row(f"{name}: nearest its limit, {op}", share, ".0%", at_most=TARGET_SHARE))
    return rows
