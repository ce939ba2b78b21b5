"""Ops land on the user's line, with the line inside a package beside it."""

import dataclasses
import runpy
import statistics
import sys
import textwrap
import threading

import numpy as np
import pytest

import opprof
from profiling import only_op, profiled, run_python

x = np.arange(8.0)

PACKAGE = """\
def inner(x):
    return x + x
def outer(x):
    return inner(x)
def apply(function):
    return function()
class Model:
    def forward(self, x):
        return inner(x)
"""


@pytest.fixture
def solver(tmp_path):
    """The functions of an installed package."""
    file = tmp_path / "site-packages" / "solver" / "core.py"
    file.parent.mkdir(parents=True)
    file.write_text(PACKAGE)
    return runpy.run_path(str(file))


def here():
    return f"{__file__}:{sys._getframe(1).f_lineno}"


def test_an_op_in_a_package_is_on_the_line_that_called_the_package(solver):
    op, line = only_op(lambda: solver["outer"](x)), here()
    assert (op.source, op.library_source) == (line, "solver/core.py:2")


def test_the_users_own_op_has_no_library_line(solver):
    op, line = only_op(lambda: solver["apply"](lambda: x + x)), here()
    assert (op.source, op.library_source) == (line, None)


def test_repeated_calls_from_two_lines_are_kept_apart(solver):
    def work():
        for _ in range(50):
            solver["inner"](x)
            solver["inner"](x), solver["inner"](x)

    calls = {
        record.stack[0].line - work.__code__.co_firstlineno: record.calls for record in profiled(work).records
    }
    assert calls == {2: 50, 3: 100}


def test_a_deeper_stack_holds_only_the_users_frames(solver):
    def callback():
        solver["outer"](x)

    def main():
        solver["apply"](callback)

    (record,) = profiled(main, stack_depth=2).records
    assert [frame.function for frame in record.stack] == ["callback", "main"]


def test_a_models_forward_is_the_users_wherever_it_is_installed(solver):
    op = only_op(lambda: solver["Model"]().forward(x))
    assert op.source.endswith("solver/core.py:9")
    assert op.library_source == "solver/core.py:2"


@pytest.mark.parametrize(
    ("own", "is_own"), [("solver", True), ("a,solver.core", True), ("all", True), ("solve", False)]
)
def test_own_makes_a_packages_lines_the_users(solver, own, is_own):
    op = only_op(lambda: solver["outer"](x), own=own)
    assert op.source.endswith("solver/core.py:2") == is_own
    assert (op.library_source is None) == is_own


def test_with_no_frame_of_the_users_the_packages_line_stands_in(solver):
    thread = threading.Thread(target=solver["outer"], args=[x])
    op = only_op(lambda: (thread.start(), thread.join()))
    assert op.source.endswith("solver/core.py:2")
    assert op.library_source is None


def test_the_standard_library_and_generated_methods_are_not_the_users():
    @dataclasses.dataclass
    class State:
        values: np.ndarray = dataclasses.field(default_factory=x.copy)

    op, line = only_op(lambda: State()), here()
    assert op.source == line
    op, line = only_op(lambda: statistics.fmean(map(np.sum, [x]))), here()
    assert op.source == line
    assert op.library_source.startswith("statistics.py:")


@pytest.mark.skipif(
    "-c" in sys.orig_argv, reason="under -c, as in pytest-xdist, such code may be the program"
)
def test_generated_code_is_not_the_users_unless_it_is_the_program():
    op, line = only_op(lambda: eval("x + x")), here()
    assert (op.source, op.library_source) == (line, "<string>:1")


def test_a_command_is_the_users():
    source = "import numpy, statistics\nstatistics.fmean(map(numpy.sum, [numpy.zeros(8)]))"
    done = run_python("-m", "opprof", "run", "-c", source)
    assert [row for row in done.stderr.splitlines() if row.startswith("sum") and "<string>:2" in row], (
        done.stderr
    )


def test_a_packages_callback_is_no_more_trusted_than_the_users(solver):
    """An op hides what the array library calls inside it, and nothing else."""
    objects = np.array([x, x, None], dtype=object)[:2]
    profile = profiled(lambda: np.frompyfunc(solver["inner"], 1, 1)(objects))
    assert [op.calls for op in profile.ops if op.name == "add"] == [2]


@pytest.mark.parametrize("start_method", ["spawn", "joblib"])
def test_a_workers_lines_are_in_real_files(tmp_path, start_method):
    if start_method == "joblib":
        pytest.importorskip("joblib")
    package = tmp_path / "site-packages"
    package.mkdir()
    (package / "solver.py").write_text(PACKAGE)
    program = tmp_path / "main.py"
    program.write_text(
        textwrap.dedent("""\
        import multiprocessing, sys, numpy, solver
        def work(x):
            return solver.outer(x)
        if __name__ == "__main__" and sys.argv[1] == "joblib":
            import joblib
            joblib.Parallel(2)(joblib.delayed(work)(numpy.arange(8.0)) for _ in range(2))
        elif __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.map(solver.outer, [numpy.arange(8.0)])
        """)
    )
    folder = tmp_path / "profiles"
    done = run_python(
        "-m", "opprof", "run", "-o", f"{folder}/", program, start_method,
        env={"PYTHONPATH": ":".join([str(package), *sys.path])},
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    sources = {op.source for file in folder.iterdir() for op in opprof.load(file).ops if op.name == "add"}
    assert sources == {f"{program}:3" if start_method == "joblib" else f"{package}/solver.py:2"}
