"""The steady step, held against its formula and against one real step."""

import csv

import numpy as np
import pytest
from made_runs import calls_by, command, made, row

import opprof
from opprof import Profile, UsageError, merge, subtract
from profiling import op_named, profiled
from samples import sample

SHORT = made(
    row("gemm", 10, 1000),
    row("init", 1, 500),
    row("gone", 2, 20),
    row("fewer", 5, 50),
    row("<barrier packet>", 1, 9),
)
LONG = made(
    row("gemm", 16, 1340),
    row("init", 1, 400),
    row("new", 3, 60),
    row("fewer", 4, 40),
    row("<barrier packet>", 9, 90),
)


def test_the_formula_and_the_ops_that_do_not_fit_it():
    step = subtract(LONG, SHORT)
    assert [(op.name, op.calls, op.total_ns) for op in step.ops] == [
        ("gemm", 6, 6 * 2340 / 26),
        ("new", 3, 60),
    ]
    odd = {"only_in_long": ("new",), "only_in_short": ("gone",), "fewer_calls": ("fewer",), "steps": 1}
    assert step.meta["steady_step"] == odd
    assert [note.rpartition(": ")[2] for note in step.notes[1:]] == ["new.", "gone.", "fewer."]
    assert (step.ops[0].min_ns, step.ops[0].bytes_in, step.coverage) == (None, None, None)
    assert Profile.from_json(step.to_json()) == step


def test_several_steps_and_several_runs_give_one_step():
    gemm = op_named(subtract([LONG] * 3, merge(SHORT, SHORT), steps=4), "gemm")
    assert (gemm.calls, gemm.total_ns) == (
        1.5,
        pytest.approx(1.5 * (3 * 1340 + 2 * 1000) / (3 * 16 + 2 * 10)),
    )


def test_a_large_call_in_the_set_up_stays_out_of_the_step():
    def run(steps):
        return made(row("add", 1, 10**9, size_class=30), row("add", steps, 100 * steps, size_class=8))

    assert subtract(run(3), run(2)).total_ns == 100


def test_a_live_step_has_the_calls_and_bytes_of_one_step_alone():
    x = np.ones((20, 20))

    def step():
        np.tanh(x @ x) + x

    def run(steps):
        np.ones(100_000) + 1
        for _ in range(steps):
            step()

    def exact(profile):
        return {op.name: (op.calls, op.bytes_in, op.bytes_out, op.flops, op.source) for op in profile.ops}

    assert exact(subtract(profiled(lambda: run(5)), profiled(lambda: run(2)), steps=3)) == exact(
        profiled(step)
    )


def test_a_real_kernel_table_less_a_smaller_copy_of_itself(tmp_path):
    path = sample("rocprof/v1_blas.stats.csv")
    with open(path, newline="") as file:
        rows = list(csv.DictReader(file))
    expected_ns = 0
    with open(tmp_path / "short.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for cells in rows:
            calls, time_ns = int(cells["Calls"]), int(cells["TotalDurationNs"])
            half, part_ns = -(-calls // 2), time_ns * 2 // 3
            writer.writerow(cells | {"Calls": half, "TotalDurationNs": part_ns, "AverageNs": part_ns // half})
            expected_ns += (
                ("barrier" not in cells["Name"]) * (calls - half) * (time_ns + part_ns) / (calls + half)
            )
    assert subtract(path, tmp_path / "short.csv").total_ns == pytest.approx(expected_ns, rel=1e-12)


def test_runs_in_the_wrong_order_and_bad_steps_are_refused():
    with pytest.raises(UsageError, match="Give the long run first"):
        subtract(made(row("a", 1)), made(row("a", 2)))
    for steps in (0, -1, True, "2", float("nan")):
        with pytest.raises(UsageError, match="steps is"):
            subtract(LONG, SHORT, steps=steps)


def test_the_command_reports_the_odd_ops_also_when_it_saves(tmp_path, capsys):
    paths = [tmp_path / name for name in ("long.json", "short.json", "step.json")]
    LONG.save(paths[0])
    SHORT.save(paths[1])
    assert "Only in the short run, and left out: gone." in command(capsys, "subtract", *paths[:2])[1]
    status, _, errors = command(capsys, "subtract", *paths[:2], "--steps", "3", "-o", paths[2])
    assert (status, calls_by(opprof.load(paths[2]))) == (0, {"gemm": 2, "new": 1})
    assert "Fewer calls in the long run, and left out: fewer." in errors
