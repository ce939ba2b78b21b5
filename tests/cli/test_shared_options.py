"""An option means the same in every command, and none loses a run."""

import csv
import json
import re
from pathlib import Path

import pytest

from opprof import load
from opprof.cli import main
from session_helpers import counts, opprof_run, write_program

TWO_LINES = "x + x\nfor _ in range(3): x * x"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names_and_counts(path):
    return [(row["Name"], row["Count"]) for row in csv.DictReader(Path(path).read_text().splitlines())]


def write_phases(name, forward_calls, backward_calls):
    records = [
        {"name": "mm", "calls": calls, "total_ns": 1000 * calls, "labels": {"phase": phase}}
        for phase, calls in (("forward", forward_calls), ("backward", backward_calls))
    ]
    Path(name).write_text(json.dumps({"format": "opprof", "version": 1, "records": records}))
    return name


@pytest.mark.parametrize(("repeat", "calls"), [((), "3"), (("--repeat", 2), "6")])
def test_the_file_of_a_run_is_grouped_and_sorted(tmp_path, repeat, calls):
    done = opprof_run(
        *repeat, "--by", "line", "--sort", "Count", "-o", "t.csv", write_program(tmp_path, TWO_LINES)
    )
    assert done.returncode == 0, done.stderr
    name, count = names_and_counts("t.csv")[0]
    assert (name.endswith("program.py:5"), count) == (True, calls)


def test_options_that_the_profile_refuses_do_not_lose_it(tmp_path):
    options = ["--by", "colour", "--phase", "backward", "--sort", "Headroom", "-o", "t.csv"]
    done = opprof_run(*options, write_program(tmp_path, TWO_LINES), env={"OPPROF_LIMITS": "off"})
    assert done.returncode == 1
    assert re.findall(r"(--\w+) is left out", done.stderr) == ["--phase", "--by", "--sort"]
    assert "TotalTime" in done.stderr
    assert ("multiply", "3") in names_and_counts("t.csv")


def test_a_run_takes_category_rules_and_saves_every_record(tmp_path):
    Path("rules.toml").write_text('[[rule]]\ncategory = "mine"\nnames = "multiply"\n')
    program = write_program(tmp_path, TWO_LINES + "\nos.chdir('/')")
    done = opprof_run("--categories", "rules.toml", "--by", "category", "-o", "run.json", program)
    assert (done.returncode, "mine" in done.stderr) == (0, True)
    assert counts(load("run.json"))["multiply"] == 3


def test_phase_is_honoured_by_every_command_that_takes_it(capsys):
    short, long = write_phases("short.json", 1, 10), write_phases("long.json", 1, 30)
    assert main(["merge", short, long, "--phase", "backward", "-o", "sum.json"]) == 0
    assert counts(load("sum.json")) == {"mm": 40}
    assert (
        main(["subtract", write_phases("both.json", 5, 30), short, "--phase", "forward", "-o", "step.json"])
        == 0
    )
    assert counts(load("step.json")) == {"mm": 4}
    gate = ["diff", short, long, "--fail-over", "0%", "--phase"]
    assert (main([*gate, "forward"]), main([*gate, "backward"])) == (0, 1)
    for command in ("report", "findings", "roofline"):
        assert main([command, short, "--phase", "lunch"]) == 2
        assert "give one of forward, backward" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["report", "findings", "roofline", "merge", "allocs"])
def test_a_wrong_option_points_at_its_commands_help(command, capsys):
    assert main([command, "run.json", "--to", "3"]) == 2
    assert f"See 'opprof {command} --help'" in capsys.readouterr().err


def test_an_exported_trace_is_not_taken_for_a_profile(tmp_path, capsys):
    assert opprof_run("--quiet", "-o", "run.trace.json", write_program(tmp_path, TWO_LINES)).returncode == 0
    assert main(["report", "run.trace.json"]) == 1
    assert "Open it in Perfetto" in capsys.readouterr().err
