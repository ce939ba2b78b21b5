"""`opprof run`, held against what `python` does with the same program."""

import os
import re
import signal
import subprocess
import sys
import zipapp

import pytest

from opprof import load
from profiling import DEFAULT_SIGNALS, op_named, run_python
from session_helpers import PATIENCE_S, counts, opprof_run, table_counts, write_program

LOOKS_AROUND = """
    x + x
    print(sys.argv, sys.path, __name__, __file__, __package__, sorted(globals()))
    print(sys.modules["__main__"].x is x, sys.stdin.read())
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_runs_as_python_does(*arguments, **options):
    plain, profiled = run_python(*arguments, **options), opprof_run(*arguments, **options)
    assert (profiled.returncode, profiled.stdout) == (plain.returncode, plain.stdout)
    own_output, table = profiled.stderr[: len(plain.stderr)], profiled.stderr[len(plain.stderr) :]
    assert (own_output, re.findall("Traceback|^opprof:", table, re.MULTILINE)) == (plain.stderr, [])
    assert table_counts(table)["add"] == 1
    return plain


@pytest.mark.parametrize("target", ["app/__main__.py", "-m app", "app", "app.pyz"])
def test_the_program_sees_what_it_would_see(tmp_path, target):
    (tmp_path / "app").mkdir()
    write_program(tmp_path / "app", LOOKS_AROUND, "__main__.py")
    zipapp.create_archive(tmp_path / "app")
    arguments = ["--", "--rerun", "-1", "-h", "--version", "-m", "", "a b", "-o", "--"]
    plain = assert_runs_as_python_does(*target.split(), *arguments, input="typed")
    assert plain.stdout.endswith("True typed\n")


@pytest.mark.skipif(sys.version_info < (3, 11), reason="PYTHONSAFEPATH came with Python 3.11")
def test_a_safe_path_stays_safe(tmp_path):
    assert_runs_as_python_does(write_program(tmp_path, LOOKS_AROUND), input="", env={"PYTHONSAFEPATH": "1"})


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit(3)", 3),
        ("sys.exit('no data')", 1),
        ("np.ones(2) @ np.ones(3)", 1),
        ("import opprof; opprof.profiler.start(-1)", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
        ("sys.stdout.close(); sys.stderr = None; os.chdir('/')", 0),
    ],
)
def test_the_status_and_the_traceback_are_the_programs(tmp_path, ending, status):
    assert assert_runs_as_python_does(write_program(tmp_path, f"x + x\n{ending}")).returncode == status


def test_a_thread_that_outlives_the_main_one_is_waited_for(tmp_path):
    source = """
        import threading
        threading.Thread(target=lambda: (threading.main_thread().join(), x + x, print("late"))).start()
    """
    assert assert_runs_as_python_does(write_program(tmp_path, source)).stdout == "late\n"


def test_files_beside_the_script_do_not_replace_the_modules_of_the_report(tmp_path):
    (tmp_path / "app").mkdir()
    for name in ("rich", "csv", "colorsys", "fractions"):
        (tmp_path / "app" / f"{name}.py").write_text(f"raise SystemExit('{name} was imported')")
    assert_runs_as_python_does(write_program(tmp_path / "app", "x + x"))


def signalled(program, number):
    """Sends the signal once the program has printed a line."""
    with subprocess.Popen(
        [*DEFAULT_SIGNALS, sys.executable, "-m", "opprof", "run", "-o", "run.json", program],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            process.send_signal(number)
            errors = process.communicate(timeout=PATIENCE_S)[1]
        finally:
            process.kill()
    return process.returncode, errors


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_after_the_report(tmp_path, number):
    source = "x + x\nprint('ready', flush=True)\nwhile True:\n    x * x"
    status, errors = signalled(write_program(tmp_path, source), number)
    assert (status, table_counts(errors)["add"], counts(load("run.json"))["add"]) == (-number, 1, 1)
    assert ("KeyboardInterrupt" in errors) == (number == signal.SIGINT)


def test_the_programs_own_sigterm_handler_wins(tmp_path):
    source = """
        import signal
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(5))
        x + x
        print("ready", flush=True)
        while True:
            pass
    """
    status, errors = signalled(write_program(tmp_path, source), signal.SIGTERM)
    assert (status, table_counts(errors)["add"]) == (5, 1)


@pytest.mark.parametrize(
    "when",
    ["atexit.register(terminate)", "sys.addaudithook(lambda event, _: event == 'os.rename' and terminate())"],
    ids=["after", "while saving"],
)
def test_a_late_sigterm_leaves_one_report_and_a_whole_file(tmp_path, when):
    source = f"import atexit, signal\nterminate = lambda: signal.raise_signal(signal.SIGTERM)\nx + x\n{when}"
    done = opprof_run("-o", "run.json", write_program(tmp_path, source), env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert (done.returncode, done.stderr.count("TotalTime")) == (-signal.SIGTERM, 1)
    assert counts(load("run.json"))["add"] == 1


def test_an_option_beats_the_flag_and_the_variable_but_not_a_keyword(tmp_path):
    source = """
        from opprof import profiler
        profiler.flags.rerun = 2
        x + x
        with profiler.profile(rerun=4):
            x * x
    """
    variables = {"PROFILER_RERUN": "1", "PROFILER_RECORD_SHAPE": "1", "PROFILER_RECORD_PEEK": "1"}
    options = ["--rerun", "3", "--no-record-peek", "--stack_depth=9", "-o", "run.json"]
    done = opprof_run(*options, write_program(tmp_path, source), env={**variables, "PROFILER_ENABLE": "1"})
    assert (done.returncode, done.stderr.count("TotalTime")) == (0, 1)
    profile = load("run.json")
    add = op_named(profile, "add")
    assert (add.runs, op_named(profile, "multiply").runs) == (4, 5)
    assert (add.shapes[0].shape, add.peek_bytes_per_second) == ((8,), None)
    assert [frame.function for frame in add.stacks[0].frames] == ["<module>"]


def test_a_view_turns_on_the_recording_that_it_needs(tmp_path):
    done = opprof_run("--by", "shape", "--sort", "Peek", write_program(tmp_path, "x + x"))
    assert (done.returncode, "(8,)" in done.stderr, "Peek" in done.stderr) == (0, True, True)


def test_no_enable_only_runs_the_program(tmp_path):
    done = opprof_run("--no-enable", "-o", "run.json", write_program(tmp_path, "print((x + 1)[0])"))
    assert (done.stdout, done.stderr, os.path.exists("run.json")) == ("1.0\n", "", False)


def test_a_failed_save_still_prints_and_fails(tmp_path):
    (tmp_path / "gone").mkdir()
    done = opprof_run("-o", "gone/run.json", write_program(tmp_path, "x + x\nos.rmdir('gone')"))
    assert (done.returncode, table_counts(done.stderr)["add"]) == (1, 1)
    assert done.stderr.startswith("opprof: cannot write")


@pytest.mark.parametrize(
    ("arguments", "variables", "status", "message"),
    [
        ("", {}, 2, "give a script"),
        ("missing.py", {}, 2, "cannot run missing.py: No such file"),
        ("-m missing", {}, 2, "No module named missing"),
        ("--rerun -1 program.py", {}, 2, '--rerun is "-1"; give a whole number from 0 up, or "auto".'),
        ("--reruns=1 program.py", {}, 2, "unrecognized arguments: --reruns"),
        ("--sort Speed program.py", {}, 2, "TotalTime"),
        ("-o no/run.json program.py", {}, 1, "there is no folder"),
        ("program.py", {"PROFILER_WARMUP": "x"}, 2, 'PROFILER_WARMUP is "x"'),
    ],
)
def test_a_mistake_is_refused_before_the_program_runs(tmp_path, arguments, variables, status, message):
    write_program(tmp_path, "print('ran')")
    (tmp_path / "run.json").write_text("earlier")
    done = opprof_run("-o", "run.json", *arguments.split(), env=variables)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout, (tmp_path / "run.json").read_text()) == (status, "", "earlier")
    assert line.startswith("opprof: ")
    assert message in line
