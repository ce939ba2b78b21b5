"""What a live result says of its program: its name, its hooks and the text of its lines."""

import os
import textwrap

import pytest

from opprof import load, profiler
from opprof.session import source_text
from profiling import op_named, run_python
from session_helpers import opprof_run, write_program, x


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def text_of(profile, name):
    return op_named(profile, name).records[0].stack[0].text


@pytest.mark.parametrize(
    ("words", "name"),
    [("app/solve.py", "solve.py"), ("-m app.solve", "app.solve"), ("-m app", "app"), ("app/", "app")],
)
@pytest.mark.parametrize("launch", ["run", "enable"])
def test_the_program_is_named(tmp_path, words, name, launch):
    (tmp_path / "app").mkdir()
    for file in ("solve.py", "__main__.py"):
        (tmp_path / "app" / file).write_text("import opprof, sys\nsys.argv[0] = 'other'")
    if launch == "run":
        opprof_run("-o", "run.json", *words.split())
    else:
        run_python(*words.split(), env={"PROFILER_ENABLE": "1", "PROFILER_OUTPUT": "run.json"})
    meta = load("run.json").meta
    assert (meta["program"], "numpy" in meta["hooks"]) == (name, True)


def test_a_saved_profile_keeps_the_text_when_the_file_is_gone(tmp_path):
    program = write_program(tmp_path, f"if True:\n\ty = x + x  # größe\nx * x  # {'long ' * 100}")
    opprof_run("-o", "run.json", program)
    program.unlink()
    profile = load("run.json")
    assert text_of(profile, "add") == "y = x + x  # größe"
    assert text_of(profile, "multiply") == f"x * x  # {'long ' * 100}"[:199] + "…"


def test_no_text_comes_from_a_source_that_may_not_be_the_one_that_ran(tmp_path):
    (tmp_path / "other.py").write_text("not this")
    source = """
        x + x
        exec(compile("x * x", "other.py", "exec"))
        exec("x - x")
        import time; time.sleep(0.05)
        open(__file__, "w").write("edited\\n" * 99)
    """
    opprof_run("-o", "run.json", write_program(tmp_path, source))
    assert [text_of(load("run.json"), name) for name in ("add", "multiply", "subtract")] == [None] * 3


def test_the_number_of_lines_is_bounded(monkeypatch):
    monkeypatch.setattr(source_text, "MOST_LINES", 1)
    with profiler.profile(sample_rate=0):
        x + x
        x * x
    assert len([frame for frame in profiler.result().contents.frames if frame.text]) == 1


def test_a_notebooks_cell_has_its_text():
    pytest.importorskip("IPython")
    source = """
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        shell.run_cell("%load_ext opprof\\nimport numpy as np\\nx = np.zeros(8)")
        shell.run_cell("%%opprof -o run.json\\npass\\ny = x + x")
    """
    run_python("-c", textwrap.dedent(source), env={"IPYTHONDIR": os.getcwd()})
    assert text_of(load("run.json"), "add") == "y = x + x"


@pytest.mark.parametrize(("own", "is_mine"), [("", True), ("scipy", False), ("all", False)])
def test_own_moves_the_line_and_its_text_into_the_package(own, is_mine):
    special = pytest.importorskip("scipy.special")
    with profiler.profile(own=own):
        special.softmax(x)
    frame = op_named(profiler.result(), "exp").records[0].stack[0]
    assert (frame.file == __file__, "p.exp(" in frame.text) == (is_mine, not is_mine)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblibs_workers_have_the_users_lines(tmp_path, backend):
    pytest.importorskip("joblib")
    source = f"""
        import time
        from joblib import Parallel, delayed
        def with_ops(x):
            return x * x
        def without(_):
            time.sleep(0.2)
        for work in (with_ops, without):
            Parallel(2, backend={backend!r})(delayed(work)(x) for _ in range(4))
    """
    program = write_program(tmp_path, source)
    done = opprof_run("-o", "out/", program)
    profile = load("out")
    assert (done.returncode, op_named(profile, "multiply").calls) == (0, 4)
    found = {(frame.file, frame.text) for frame in profile.contents.frames}
    assert {(str(program), "return x * x"), (str(program), "time.sleep(0.2)")} <= found
    assert not any("dynamic-code" in file.read_text() for file in (tmp_path / "out").iterdir())
    assert {load(file).meta["program"] for file in (tmp_path / "out").iterdir()} == {"program.py"}
