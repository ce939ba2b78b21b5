"""How often `opprof diff` calls equal programs slower, and how often it catches a slowdown of 20 %."""

import math
import random
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness import THREAD_VARIABLES, Row, scaled

import opprof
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

# The exponential is slowed by giving it more elements.
PROGRAM = """
import sys
import numpy as np
a, m, e = np.ones(20_000), np.ones((96, 96)), np.ones(int(20_000 * float(sys.argv[1])))
for _ in range(500):
    np.exp(e); m @ m; a + a; a * 2; a.sum(); np.sqrt(a)
"""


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
    return any(row.verdict == "slower" for row in (found.total, *found.rows))


def _is_slower(found: opprof.Diff, name: str) -> bool:
    return any(row.verdict == "slower" for row in found.rows if row.name == name)


def _rate_row(measure: str, hits: Sequence[bool], is_alarm: bool, has_target: bool = True) -> Row:
    rate = sum(hits) / len(hits)
    is_met = rate < MOST_FALSE_ALARMS if is_alarm else rate >= LEAST_CAUGHT
    target = ("< 5 %" if is_alarm else "≥ 95 %", "met" if is_met else "missed") if has_target else ()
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
    """Each try is of new processes: two equal sides and a slowed one, run in turns or one after another."""
    variables = [f"{name}=1" for name in THREAD_VARIABLES]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        program, saved = Path(folder, "program.py"), Path(folder, "run.json")
        program.write_text(PROGRAM)

        def run(factor: float) -> opprof.Profile:
            options = ["--quiet", "-o", str(saved), str(program), str(factor)]
            subprocess.run(["env", *variables, sys.executable, "-m", "opprof", "run", *options], check=True)
            return opprof.load(saved)

        for name, order in (("in turns", [0, 1, 2] * RUNS), ("side after side", sorted([0, 1, 2] * RUNS))):
            alarms, caught = [], []
            for _ in range(tries):
                sides: list[list[opprof.Profile]] = [[], [], []]
                for side in order:
                    sides[side].append(run(SLOWDOWN if side == 2 else 1))
                alarms.append(_is_any_slower(opprof.diff(sides[0], sides[1])))
                caught.append(_is_slower(opprof.diff(sides[1], sides[2]), "exp"))
            rows.append(_rate_row(f"real runs, {name}: false alarms", alarms, True, has_target=False))
            rows.append(_rate_row(f"real runs, {name}: caught", caught, False, has_target=False))
    return rows


def measure(effort: float) -> list[Row]:
    return made_up_rows(scaled(1000, effort)) + real_rows(scaled(20, effort))
