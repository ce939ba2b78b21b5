"""How often `opprof diff` calls equal programs slower, and how often it catches a slowdown of 20 %."""

import math
import random
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness import THREAD_VARIABLES, Row, scaled

import opprof
from opprof.cli import make_parsers
from opprof.cli.launch.turns import Command, compare_in_turns
from opprof.model.contents import Contents
from opprof.model.record import Record

RUNS = 5
NOISE = 0.05
SLOWDOWN = 1.2
MOST_FALSE_ALARMS = 1 / 20
LEAST_CAUGHT = 19 / 20

# The number of ops; the part of the variance that a run's ops share; whether other ops are noisier or calmer.
MADE_UP = {
    "1 op": (1, 0, False),
    "5 ops": (5, 0, False),
    "20 ops": (20, 0, False),
    "100 ops": (100, 0, False),
    "20 ops, half of the noise shared": (20, 0.5, False),
    "20 ops, all of the noise shared": (20, 1, False),
    "20 ops, the others with 1 to 25 % noise": (20, 0, True),
}

# The first argument gives the exponential more elements, and the second adds steps.
PROGRAM = """
import sys
import numpy as np
a, m, e = np.ones(20_000), np.ones((96, 96)), np.ones(int(20_000 * float(sys.argv[1])))
for _ in range(int(500 * float(sys.argv[2]))):
    np.exp(e); m @ m; a + a; a * 2; a.sum(); np.sqrt(a)
    sum(range(1000))
"""
LEAST_CAUGHT_IN_TURNS = 0.9


def _made_up_runs(
    generator: random.Random, times_ns: Sequence[float], noises: Sequence[float], shared: float
) -> list[opprof.Profile]:
    runs = []
    for _ in range(RUNS):
        of_run = math.sqrt(shared) * generator.gauss(0, 1)
        records = [
            Record(
                f"op{at}",
                100,
                ns * math.exp(noise * (of_run + math.sqrt(1 - shared) * generator.gauss(0, 1))),
            )
            for at, (ns, noise) in enumerate(zip(times_ns, noises, strict=True))
        ]
        runs.append(opprof.Profile(Contents(tuple(records))))
    return runs


def _is_any_slower(found: opprof.Diff) -> bool:
    return any(
        row.verdict == "slower"
        for row in filter(None, (found.wall, found.total, *found.rows, *found.outside))
    )


def _is_slower(found: opprof.Diff, name: str) -> bool:
    return any(row.verdict == "slower" for row in found.rows if row.name == name)


def _rate_row(measure: str, hits: Sequence[bool], is_alarm: bool, least: float | None = LEAST_CAUGHT) -> Row:
    rate = sum(hits) / len(hits)
    target: tuple[str, ...] = ()
    if least is not None:
        is_met = rate <= MOST_FALSE_ALARMS if is_alarm else rate >= least
        target = "≤ 5 %" if is_alarm else f"≥ {100 * least:.0f} %", "met" if is_met else "missed"
    return Row(measure, f"{100 * rate:.1f} %", f"{sum(hits)} of {len(hits)}", "", *target)


def made_up_rows(tries: int) -> list[Row]:
    rows = []
    for name, (ops, shared, is_mixed) in MADE_UP.items():
        generator = random.Random(name)
        alarms, caught = [], []
        for _ in range(tries):
            times_ns = [10 ** generator.uniform(6, 8) for _ in range(ops)]
            noises = [NOISE, *(NOISE * 5 ** (is_mixed * generator.uniform(-1, 1)) for _ in range(ops - 1))]
            old, same, slowed = (
                _made_up_runs(generator, [factor * times_ns[0], *times_ns[1:]], noises, shared)
                for factor in (1, 1, SLOWDOWN)
            )
            alarms.append(_is_any_slower(opprof.diff(old, same)))
            caught.append(_is_slower(opprof.diff(old, slowed), "op0"))
        rows += [
            _rate_row(f"{name}: false alarms", alarms, True),
            _rate_row(f"{name}: caught", caught, False),
        ]
    return rows


def real_rows(tries: int) -> list[Row]:
    """Each try is of new processes: in turns as `opprof diff --run` makes them, or five saved runs a side."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.py")
        program.write_text(PROGRAM)
        start = " ".join([*(f"{name}=1" for name in THREAD_VARIABLES), str(program)])
        plain, one_op, all_ops = f"{start} 1 1", f"{start} {SLOWDOWN} 1", f"{start} 1 {SLOWDOWN}"
        args = make_parsers()[1]["diff"].parse_args([])

        def in_turns(new: str) -> opprof.Diff:
            return compare_in_turns(plain, new, args, opprof.diff)

        def saved(new: str) -> opprof.Diff:
            return opprof.diff(
                *([Command.parse(text).record(args) for _ in range(RUNS)] for text in (plain, new))
            )

        rows = []
        for name, compare, least in (("in turns", in_turns, LEAST_CAUGHT_IN_TURNS), ("saved", saved, None)):
            equal, op, whole = ([compare(new) for _ in range(tries)] for new in (plain, one_op, all_ops))
            pairs = statistics.median(found.old_runs for found in equal + op + whole)
            rows += [
                _rate_row(f"real runs, {name}: false alarms", list(map(_is_any_slower, equal)), True, least),
                _rate_row(
                    f"real runs, {name}: one op caught", [_is_slower(f, "exp") for f in op], False, least
                ),
                _rate_row(
                    f"real runs, {name}: all ops caught", list(map(_is_any_slower, whole)), False, least
                ),
                Row(f"real runs, {name}: runs a side, median", f"{pairs:g}", "", ""),
            ]
    return rows


def measure(effort: float) -> list[Row]:
    return made_up_rows(scaled(1000, effort)) + real_rows(scaled(20, effort))
