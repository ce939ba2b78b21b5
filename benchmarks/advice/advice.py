"""Whether findings name the cause of a slow program, and whether the saving that they state is real.

Each run is a fork of one process that has imported the libraries, so that each begins with the same heap.
The real saving is that of the finding's own code, pasted in, or else that of the program's fixed twin.
Run this file with programs' names, or none, to see each one's findings.
"""

import importlib
import multiprocessing
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

from advice.registry import Program, programs_in
from harness import THREAD_VARIABLES, Row, interleave, scaled

SETS = {"tuned on": ("slow_programs", "sound_programs"), "held out": ("held_out_programs",)}
LEAST_TRIAL_ALLOWANCE_S = 10


class Run(NamedTuple):
    findings: list[Any]
    program_s: float
    report_s: float  # From the program's end to the findings.


class Outcome(NamedTuple):
    program: Program
    estimated: Run
    tried: Run
    is_named: bool
    real_over_estimated: float | None
    real_over_measured: float | None


def in_fork(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def source_of(program: Program) -> str:
    return Path(__file__).with_name(f"{program.module}.py").read_text()


def seconds_of(source: str, name: str) -> float:
    names: dict[str, Any] = {}
    exec(source, names)
    began_s = time.perf_counter()
    names[name]()
    return time.perf_counter() - began_s


def profiled(program: Program, try_fixes: bool) -> Run:
    from opprof import profiler

    function = getattr(importlib.import_module(f"advice.{program.module}"), program.name)
    profiler.flags.try_fixes = try_fixes
    profiler.start()
    began_s = time.perf_counter()
    function()
    ended_s = time.perf_counter()
    profiler.stop()
    findings = list(profiler.result().findings())
    return Run(findings, ended_s - began_s, time.perf_counter() - ended_s)


def naming(program: Program, run: Run) -> Any:
    """The largest finding, if it has the program's cause and one of its slow lines."""
    for finding in run.findings[:1]:
        file, _, line = (finding.source or ":").rpartition(":")
        if finding.kind in program.kinds and Path(file).stem == program.module:
            return finding if "# here" in source_of(program).splitlines()[int(line) - 1] else None
    return None


def real_saving_ns(program: Program, finding: Any, rounds: int, known: dict[tuple[str, str], float]) -> float:
    source = source_of(program)
    fixed = (
        (finding.pasted_into(source), program.name) if finding.edits else (source, f"{program.name}_fixed")
    )
    if fixed not in known:
        times_s = interleave(
            {
                "slow": lambda: in_fork(seconds_of, source, program.name),
                "fixed": lambda: in_fork(seconds_of, *fixed),
            },
            rounds,
        )
        known[fixed] = 1e9 * statistics.median(map(float.__sub__, times_s["slow"], times_s["fixed"]))
    return known[fixed]


def judge(program: Program, rounds: int) -> Outcome:
    estimated, tried = (in_fork(profiled, program, try_fixes) for try_fixes in (False, True))
    estimate, trial = naming(program, estimated), naming(program, tried)
    known: dict[tuple[str, str], float] = {}
    ratios = [
        real_saving_ns(program, finding, rounds, known) / finding.saving_ns if finding else None
        for finding in (estimate, trial if trial and trial.measured else None)
    ]
    return Outcome(program, estimated, tried, trial is not None, *ratios)


def share_row(measure: str, hits: list[bool], least: float) -> Row:
    verdict = "met" if hits and sum(hits) >= least * len(hits) else "missed"
    return Row(measure, f"{sum(hits)} of {len(hits)}", target=f"{least:.0%}", verdict=verdict)


def none_row(measure: str, hits: list[bool]) -> Row:
    return Row(measure, f"{sum(hits)} of {len(hits)}", target="0", verdict="missed" if any(hits) else "met")


def rows_of(name: str, outcomes: list[Outcome]) -> list[Row]:
    slow = [it for it in outcomes if it.program.kinds]
    sound = [it for it in outcomes if not it.program.kinds]
    measured = [it.real_over_measured for it in slow if it.real_over_measured is not None]
    estimated = [it.real_over_estimated for it in slow if it.real_over_estimated is not None]
    added_s = [
        (it.tried.program_s + it.tried.report_s - it.estimated.program_s - it.estimated.report_s, it)
        for it in outcomes
    ]
    is_bounded = all(s < max(LEAST_TRIAL_ALLOWANCE_S, it.estimated.program_s) for s, it in added_s)
    return [
        share_row(f"{name}: line and cause named", [it.is_named for it in slow], 0.85),
        share_row(f"{name}: measured savings within 1.5×", [1 / 1.5 <= it <= 1.5 for it in measured], 0.9),
        none_row(f"{name}: measured fixes that slow the program", [it < 0 for it in measured]),
        share_row(f"{name}: estimates within 2×", [0.5 <= it <= 2 for it in estimated], 0.8),
        none_row(f"{name}: sound programs with a finding, tried", [bool(it.tried.findings) for it in sound]),
        none_row(f"{name}: the same, estimated", [bool(it.estimated.findings) for it in sound]),
        Row(
            f"{name}: most time that trials add",
            f"{max(seconds for seconds, _ in added_s):.1f} s",
            target=f"{LEAST_TRIAL_ALLOWANCE_S} s",
            verdict="met" if is_bounded else "missed",
        ),
    ]


def describe(outcome: Outcome) -> str:
    lines = [
        f"{outcome.program.name}: {outcome.estimated.program_s:.2f} s, {outcome.program.kinds or 'sound'}"
    ]
    for title, run, ratio in (
        ("estimated", outcome.estimated, outcome.real_over_estimated),
        ("tried", outcome.tried, outcome.real_over_measured),
    ):
        found = [
            f"{it.kind} at {Path(it.source or it.op).name}, {it.saving_ns / 1e6:.0f} ms"
            for it in run.findings
        ]
        lines.append(f"  {title}: {'; '.join(found) or 'none'}" + (f"; real ×{ratio:.2f}" if ratio else ""))
    return "\n".join(lines)


def outcomes_by_set(rounds: int, names: list[str]) -> dict[str, list[Outcome]]:
    # As users run them: with too few threads for its machine, a sound program would earn a finding.
    for variable in THREAD_VARIABLES:
        os.environ.pop(variable, None)
    from opprof.machine import limits

    limits()  # Measures them, the first time.
    warnings.simplefilter("ignore")
    found: dict[str, list[Outcome]] = {}
    for name, modules in SETS.items():
        for program in (it for module in modules for it in programs_in(module)):
            if not names or program.name in names:
                found.setdefault(name, []).append(judge(program, rounds))
                print(describe(found[name][-1]), file=sys.stderr, flush=True)
    return found


def measure(effort: float) -> list[Row]:
    return [row for item in outcomes_by_set(scaled(4, effort), []).items() for row in rows_of(*item)]


if __name__ == "__main__":
    for item in outcomes_by_set(2, sys.argv[1:]).items():
        print(*(f"{row.measure}: {row.figure}" for row in rows_of(*item)), sep="\n")
