"""`opprof run --repeat`."""

import pytest
from made_runs import calls_by

import opprof
from profiling import run_python

PROGRAM = """
import os, sys
from opprof import profiler
print(os.getpid(), sys.argv[1:], flush=True)
with profiler.op("work", flops=1):
    pass
with open("runs", "a") as runs:
    runs.write("x")
    sys.exit(7 if runs.tell() == 3 else 0)
"""


@pytest.fixture(autouse=True)
def beside_the_program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "program.py").write_text(PROGRAM)


def repeated(*arguments, **options):
    return run_python("-m", "opprof", "run", "--repeat", *arguments, **options)


def test_each_run_is_a_process_and_one_file_holds_them_apart():
    done = repeated(2, "--rerun", 3, "--record-shape", "-o", "runs.json", "-m", "program", "--", "-o")
    assert (done.returncode, done.stderr.count("TotalTime"), done.stdout.count("['--', '-o']")) == (0, 1, 2)
    profile = opprof.load("runs.json")
    assert calls_by(profile, "run") == {("work", 1): 1, ("work", 2): 1}
    assert (profile.flags["rerun"], profile.flags["record_shape"]) == (3, 1)
    assert [str(meta["pid"]) for meta in profile.meta["processes"]] == [
        line.split()[0] for line in done.stdout.splitlines()
    ]
    assert opprof.diff(profile, profile).old_runs == 2


def test_a_failed_run_ends_it_and_keeps_those_before(tmp_path):
    done = repeated(5, "--quiet", "-o", "run.%p.json", "program.py")
    assert (done.returncode, done.stderr) == (
        7,
        "opprof: run 3 of 5 ended with status 7. The 2 before it are kept.\n",
    )
    pids = [line.split()[0] for line in done.stdout.splitlines()]
    assert {path.name for path in tmp_path.glob("*.json")} == {f"run.{pid}.json" for pid in pids[:2]}


@pytest.mark.parametrize(
    ("count", "variables", "message"),
    [(0, {}, "from 1 to"), (2, {"RANK": "0", "WORLD_SIZE": "2"}, "Run the launcher")],
)
def test_a_mistake_is_refused_before_any_run(count, variables, message):
    done = repeated(count, "program.py", env=variables)
    assert (done.returncode, done.stdout, message in done.stderr) == (2, "", True)
