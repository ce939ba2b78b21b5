"""`opprof diff --run`: two commands in turns."""

import math
import random
import sys
from functools import partial

import pytest
from made_runs import MS, command, made, row, words

from opprof import diff
from opprof.cli.launch.turns import Command, until_clear


def drifting_runs(generator, factor, order):
    """On a machine whose speed wanders by tens of percent, and which now and then stalls a run."""
    drift = 0

    def record(side):
        nonlocal drift
        order.append(side)
        drift += generator.gauss(0, 0.04)
        speed = math.exp(drift + generator.gauss(0, 0.05)) * (2 if generator.random() < 0.05 else 1)
        return made(row("a", 10, 50 * MS * speed * (factor if side else 1)), row("b", 10, 90 * MS * speed))

    return record


def test_a_slowdown_is_caught_through_drift_and_equal_programs_pass():
    generator, compare = random.Random(3), partial(diff, in_turns=True, fail_over="10%")
    failures = {
        factor: sum(
            bool(until_clear(drifting_runs(generator, factor, []), compare, lambda: False).regressions)
            for _ in range(40)
        )
        for factor in (1, 1.2)
    }
    assert (failures[1] <= 2, failures[1.2] >= 36) == (True, True), failures


def test_the_sides_take_turns_at_going_first_until_the_time_is_up():
    order = []
    record = drifting_runs(random.Random(1), 1, order)
    found = until_clear(record, partial(diff, in_turns=True), lambda: len(order) >= 8)
    assert order == [0, 1, 1, 0, 0, 1, 1, 0]
    assert found.notes[0].startswith("Some verdicts were still unclear after 4 runs of each")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.py 'x y'", ({}, [sys.executable], ["a.py", "x y"])),
        (
            "N=1 env/bin/python3.12 -X dev -u -m a -u",
            ({"N": "1"}, ["env/bin/python3.12", "-X", "dev", "-u"], ["-m", "a", "-u"]),
        ),
        ("opprof run --sync a.py N=1", ({}, [sys.executable], ["--sync", "a.py", "N=1"])),
    ],
)
def test_a_command_is_read_as_people_write_it(text, expected):
    assert Command.parse(text)[1:] == expected


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "work.py").write_text(
        "import sys\nfrom opprof import profiler\nprint('chatter')\n"
        "for _ in range(int(sys.argv[1])):\n    with profiler.op('step'):\n        pass\n"
    )


def test_two_real_commands_are_run_named_and_gated(program, capfd):
    status, output, _ = command(
        capfd, "diff", "--run", "work.py 2", "work.py 3", "--fail-over=0%", "--gate=calls"
    )
    assert "Old work.py 2 New work.py 3 Runs 3 old, 3 new, in turns Wall time" in words(output)
    assert (status, "step: calls +50%, from 2 to 3" in output, "chatter" in output) == (1, True, False)


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        (["--run", "work.py x", "work.py 1"], 1, "with base 10: 'x' opprof: 'work.py x' ended with status 1"),
        (["--run", "work.py 1"], 2, "two commands"),
        (["--run", "work.py 'x", "work.py"], 2, "no closing quotation"),
        (["--run", "cd a && work.py", "work.py"], 2, "No shell"),
        (["--run", "none/python work.py", "work.py"], 2, "cannot run none/python"),
        (["--run", "a.py", "b.py", "--time-limit", "soon"], 2, "number of seconds"),
        (["a", "b", "--time-limit", "5"], 2, "add --run"),
    ],
)
def test_what_goes_wrong_is_named(program, capfd, arguments, status, expected):
    found, _, errors = command(capfd, "diff", *arguments)
    assert (found, expected in words(errors)) == (status, True), errors
