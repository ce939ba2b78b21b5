"""`pytest --opprof`."""

from importlib.metadata import entry_points

import pytest

from opprof import load
from profiling import run_python

# An installed opprof has the entry point, and a checkout on the path does not.
PLUGIN = [] if entry_points(group="pytest11", value="opprof_pytest") else ["-p", "opprof_pytest"]

TESTS = """
import numpy as np, pytest
x = np.zeros(8)
x - x

@pytest.fixture
def doubled():
    x * 2

@pytest.mark.parametrize("times", [1, 3])
def test_adds(times):
    for _ in range(times):
        x + x

def test_fails(doubled):
    assert False
"""


@pytest.fixture(autouse=True)
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    for folder, source in (("suite", TESTS), ("other", "1 / 0")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"test_{folder}.py").write_text(source)
    return tmp_path / "suite" / "test_suite.py"


def run_pytest(*words, **options):
    return run_python("-m", "pytest", *PLUGIN, "-q", "-p", "no:hypothesispytest", *words, **options)


@pytest.mark.parametrize("workers", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_each_test_is_a_scope(workers):
    if workers:
        pytest.importorskip("xdist")
    done = run_pytest("--opprof=run.json", "suite", *workers)
    assert (done.returncode, done.stdout.count("TotalTime")) == (1, 1), done.stdout
    assert "1 failed, 2 passed" in done.stdout
    profile = load("run.json")
    assert sorted((record.scope, record.name, record.calls) for record in profile.records) == [
        (("suite/test_suite.py::test_adds[1]",), "add", 1),
        (("suite/test_suite.py::test_adds[3]",), "add", 3),
        (("suite/test_suite.py::test_fails",), "multiply", 1),
    ]


def test_a_path_after_the_bare_option_is_a_path(tmp_path):
    (tmp_path / "suite" / "conftest.py").write_text(
        "def pytest_addoption(parser): parser.addoption('--mine')"
    )
    done = run_pytest("--opprof", "suite", "--mine=1", "-k", "adds")
    assert (done.returncode, done.stdout.count("TotalTime")) == (0, 1), done.stdout + done.stderr


def test_without_the_option_nothing_of_opprof_is_imported(suite):
    suite.write_text(
        "import sys\ndef test(): assert 'opprof_pytest' in sys.modules and 'opprof' not in sys.modules"
    )
    assert run_pytest("suite").returncode == 0


def test_a_test_that_restarts_the_profiler_is_noted(suite):
    suite.write_text("from opprof import profiler\ndef test(): profiler.start()")
    assert run_pytest("--opprof=run.json", "suite").returncode == 0
    assert "does not cover every test" in load("run.json").notes[-1]


@pytest.mark.parametrize(
    ("option", "variables", "message"),
    [
        ("--opprof=no/run.json", {}, "there is no folder"),
        ("--opprof", {"PROFILER_RERUN": "x"}, "PROFILER_RERUN"),
    ],
)
def test_a_mistake_is_refused_before_any_test(option, variables, message):
    done = run_pytest(option, "suite", env=variables)
    assert (done.returncode, done.stdout, message in done.stderr) == (pytest.ExitCode.USAGE_ERROR, "", True)
