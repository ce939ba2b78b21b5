"""Programs on SciPy, scikit-learn, pandas and others: how much of their time is explained, and at what cost.

The lines and the budget are those of a first run in a fresh process, with its compiling and lazy imports. The
slowdown is that of later runs, with the start and the stop.
"""

import statistics
from functools import partial
from typing import Any, NamedTuple

from harness import (
    BenchmarkError,
    Estimate,
    Row,
    call_in_fresh_process,
    figure_row,
    interleave,
    paired_ratio,
    ratio_row,
    scaled,
)
from whole_programs.stopwatch import NAMES, Program
from workloads import time_ns

from opprof import profiler

MOST_ERROR = 0.10
LEAST_EXPLAINED = 0.99
LEAST_IN_OPS, LEAST_MEDIAN_IN_OPS = 0.85, 0.95
MOST_SLOWDOWN, MOST_MEDIAN_SLOWDOWN = 1.10, 1.02
# The interpreter does this one's work, so it has no target for its time in ops.
INTERPRETED = ("row_apply",)


class Figures(NamedTuple):
    wall_s: float
    worst_error: float
    explained: float
    in_ops: float
    compiling: float
    slowdown: Any


def figures_of(name: str, rounds: int) -> Figures | str:
    try:
        program = Program(name).import_libraries()
    except ImportError as error:
        return f"{error.name} is not installed"
    with profiler.profile():
        stopwatch_ns = program.run()
    profile, profiled_result = profiler.result(), program.result
    ns_by_line = {
        int(line.source.rpartition(":")[2]): line.time_ns
        for line in profile.lines
        if line.source.startswith(f"{program.path}:")
    }

    def profiled() -> None:
        with profiler.profile():
            program.run()

    variants = {"opprof": partial(time_ns, profiled), "baseline": partial(time_ns, program.run)}
    slowdown = paired_ratio(interleave(variants, rounds), "opprof")
    program.run()
    if program.result != profiled_result:
        raise BenchmarkError(f"{name} gave {profiled_result} when profiled, and {program.result} when not")
    return Figures(
        profile.wall_ns / 1e9,
        program.worst_error(stopwatch_ns, ns_by_line),
        sum(line.time_ns for line in profile.lines) / profile.wall_ns,
        profile.budget["ops"] / (profile.wall_ns - profile.budget["import"]),
        sum(op.compile_ns or 0 for op in profile.ops) / profile.wall_ns,
        slowdown,
    )


def share_row(measure: str, share: float, least: float | None) -> Row:
    return figure_row(measure, share, ".1%", at_least=least)


def rows_of(name: str, found: Figures) -> list[Row]:
    compiling = f" (compiling takes {found.compiling:.0%})" if found.compiling else ""
    return [
        ratio_row(
            f"{name} ({found.wall_s:.1f} s): slowdown", Estimate(*found.slowdown), at_most=MOST_SLOWDOWN
        ),
        figure_row(f"{name}: worst statement", found.worst_error, ".1%", at_most=MOST_ERROR),
        share_row(f"{name}: with a kind and a line", found.explained, LEAST_EXPLAINED),
        share_row(f"{name}: in ops{compiling}", found.in_ops, None if name in INTERPRETED else LEAST_IN_OPS),
    ]


def measure(effort: float) -> list[Row]:
    rows, measured = [], {}
    for name in NAMES:
        found = call_in_fresh_process(__name__, "figures_of", name, scaled(4, effort))
        if isinstance(found, str):
            rows.append(Row(name, "skipped", verdict=found))
        else:
            measured[name] = Figures(*found)
            rows += rows_of(name, measured[name])
    slowdowns = Estimate.of([Estimate(*found.slowdown).median for found in measured.values()])
    in_ops = statistics.median(found.in_ops for name, found in measured.items() if name not in INTERPRETED)
    return [
        *rows,
        ratio_row("median slowdown", slowdowns, at_most=MOST_MEDIAN_SLOWDOWN),
        share_row("median in ops", in_ops, LEAST_MEDIAN_IN_OPS),
    ]
