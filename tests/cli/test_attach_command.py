"""`opprof attach`, on jobs that these tests start."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest

from opprof import load
from opprof.cli import main
from opprof.cli.launch import remote
from profiling import DEFAULT_SIGNALS, op_named, run_python
from session_helpers import PATIENCE_S, wait_until

# It works until a line comes, runs that line, and goes on.
JOB = """
import ctypes, os, select, signal, sys, threading
import numpy as np
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))  # PR_SET_PTRACER: any process may attach
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
x, original = np.zeros(8), np.ones.__code__
is_clean = lambda: np.ones.__code__ is original and set(os.listdir("/proc/self/task")) <= threads
threads = set(os.listdir("/proc/self/task"))  # OpenBLAS ends its own at a fork
print("ready")
while True:
    x + x
    if select.select([0], [], [], 0.01)[0]:
        print(eval(input()))
"""


class Job:
    def __init__(self, process):
        self.process, self.pid = process, str(process.pid)
        assert process.stdout.readline() == "ready\n"

    def ask(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def await_clean(self):
        wait_until(lambda: self.ask("is_clean()") == "True")


@contextlib.contextmanager
def started(*words):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*DEFAULT_SIGNALS, sys.executable, "-u", *words], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def job(tmp_path, monkeypatch):
    if not hasattr(sys, "remote_exec"):
        pytest.skip("attaching needs Python 3.14")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.py").write_text(JOB)
    with started("job.py") as process:
        yield Job(process)
        process.kill()
        assert process.stderr.read() == ""


@contextlib.contextmanager
def attached(job):
    with started("-m", "opprof", "attach", job.pid, "--seconds", "1000", "-o", "run.json") as command:
        assert "profiling process" in command.stderr.readline()
        assert job.ask("(x * x)[0], is_clean()").endswith("False)")
        yield command


def test_it_reports_and_leaves_the_job_as_it_was_each_time(job):
    for _ in range(2):
        done = run_python(
            "-m", "opprof", "attach", job.pid, "--seconds", "1", "--rerun", "2", "-o", "run.json"
        )
        assert (done.returncode, "select.select(" in done.stdout) == (0, True), done.stderr
        profile = load("run.json")
        add = op_named(profile, "add")
        assert (add.runs, profile.meta["program"], str(profile.meta["pid"])) == (
            3 * add.calls,
            "job.py",
            job.pid,
        )
        job.await_clean()


def test_a_job_that_gevent_has_patched_and_that_never_yields(job):
    pytest.importorskip("gevent")
    job.ask("__import__('gevent.monkey').monkey.patch_all(select=False, aggressive=False)")
    done = run_python("-m", "opprof", "attach", job.pid, "--seconds", "0.5", "-o", "run.json")
    assert done.returncode == 0, done.stderr
    assert op_named(load("run.json"), "add").calls > 0
    job.await_clean()


@pytest.mark.parametrize("end", ["Ctrl-C", "the job's exit"])
def test_an_early_end_still_gives_the_profile(job, end):
    with attached(job) as command:
        command.send_signal(signal.SIGINT) if end == "Ctrl-C" else job.ask("sys.exit()")
        assert command.wait(PATIENCE_S) == 0
    assert op_named(load("run.json"), "multiply").calls == 1


def test_a_killed_command_leaves_no_hook_and_nor_does_a_fork(job):
    with attached(job) as command:
        fork = "os.waitpid(os.fork() or os._exit(np.ones.__code__ is not original), 0)[1]"
        assert job.ask(f"__import__('warnings').simplefilter('ignore') or {fork}") == "0"
        command.kill()
    job.await_clean()


@pytest.mark.parametrize(
    ("before", "message"),
    [
        (
            "sys.modules.update(opprof=None)",
            "it cannot import this opprof. Install it in the job's environment.",
        ),
        ("__import__('opprof').profiler.start()", "it is being profiled already."),
    ],
)
def test_a_job_that_cannot_be_profiled_goes_on(job, capsys, before, message):
    job.ask(before)
    assert main(["attach", job.pid]) == 1
    assert (capsys.readouterr().err, job.ask("1 + 1")) == (
        f"opprof: cannot profile process {job.pid}: {message}\n",
        "2",
    )


def test_a_job_that_answers_too_late_is_left_alone(job, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(remote, "ANSWER_TIMEOUT_S", 0.1)
    monkeypatch.setattr(remote.tempfile, "tempdir", str(tmp_path))
    assert job.ask("print('waiting') or input()") == "waiting"
    assert (main(["attach", job.pid]), "ran no Python" in capsys.readouterr().err) == (1, True)
    assert (job.ask("go on"), job.ask("'opprof' in sys.modules")) == ("go on", "False")


def refuse(*_):
    raise RuntimeError("no runtime") from PermissionError()


@pytest.mark.parametrize(
    ("remote_exec", "message"),
    [
        (None, "needs Python 3.14 or later"),
        (refuse, "permission was denied"),
        (lambda *_: 1 / 0, "must be Python"),
    ],
)
def test_what_is_missing_is_named(monkeypatch, capsys, remote_exec, message):
    monkeypatch.delattr(sys, "remote_exec", raising=False)
    if remote_exec:
        monkeypatch.setattr(sys, "remote_exec", remote_exec, raising=False)
    assert (main(["attach", str(os.getpid())]), message in capsys.readouterr().err) == (1, True)


@pytest.mark.parametrize("words", ["0", "x", "5 --seconds 0", "5 --seconds soon"])
def test_a_bad_argument_is_refused(words):
    assert main(["attach", *words.split()]) == 2
