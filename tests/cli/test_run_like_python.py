"""A table of programs, each run by `python` and by `opprof run`. Output and status must be the same."""

import os
import pty
import py_compile
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from opprof import load
from profiling import run_python
from session_helpers import PATIENCE_S, counts, opprof_run

# These programs import no array library, which keeps them quick, and so time an op of their own.
START = "import os, sys\nfrom opprof import profiler\nwith profiler.op('work'): pass\n"

LOOKS_AROUND = """
    print(sys.argv, sys.orig_argv[1:], sys.path, __name__, __package__, __doc__, __spec__ and __spec__.name)
    print(sorted(globals()), globals().get("__file__"), getattr(__loader__, "__name__", type(__loader__)))
    print(sys.modules["__main__"].__dict__ is globals(), sys.exc_info())
    1 / 0
"""

ENDINGS = {
    "a hook that reads the last exception": """
        def hook(*given):
            print(given == (sys.last_type, sys.last_value, sys.last_traceback), hasattr(sys, "last_exc"))
            print(sys.exc_info())
        sys.excepthook = hook
        1 / 0
    """,
    "a hook that exits": "sys.excepthook = lambda *_: sys.exit(7)\n1 / 0",
    "a hook that exits with words": "sys.excepthook = lambda *_: sys.exit('no data')\n1 / 0",
    "a hook that raises": "sys.excepthook = lambda *_: {}['key']\n1 / 0",
    "a hook that cannot be called": "sys.excepthook = None\n1 / 0",
    "no hook": "del sys.excepthook\n1 / 0",
    "Ctrl-C with a hook": "sys.excepthook = lambda *_: print('mine')\nraise KeyboardInterrupt",
    "Ctrl-C and atexit": """
        import atexit
        atexit.register(lambda: print(sys.excepthook, sys.last_traceback.tb_lineno))
        raise KeyboardInterrupt
    """,
    "a chain of exceptions": "try: 1 / 0\nexcept Exception as error: raise KeyError from error",
    "an exit with a tuple": "sys.exit((1, 2))",
    "an exit with a large number": "sys.exit(259)",
    "an exit with words and no stream": "sys.stderr = None\nsys.exit('no data')",
    "a stream that cannot flush": "sys.stdout = 0",
    "a full disk": "os.dup2(os.open('/dev/full', os.O_WRONLY), 1)\nprint('lost')",
    "os._exit": "print('kept', flush=True)\nprint('lost')\nos._exit(0)",
    "os._exit on a thread": """
        import threading
        threading.Thread(target=os._exit, args=[3]).start()
        threading.Event().wait()
    """,
    "os._exit in a fork, and in a worker": """
        import multiprocessing
        if __name__ == "__main__":
            print(os.waitpid(os.fork() or os._exit(4), 0)[1], flush=True)
            worker = multiprocessing.get_context("spawn").Process(target=os._exit, args=[5])
            worker.start()
            worker.join()
            print(worker.exitcode)
    """,
    "os._exit with a bad status": "try: os._exit('x')\nexcept TypeError as error: print(error)",
    "a global with a finalizer": "class Last:\n    def __del__(self): print('last')\nlast = Last()",
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


def write(source, name="program.py"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(START + textwrap.dedent(source))
    return name


def outcome(done):
    return done.returncode, done.stdout, done.stderr


def assert_same(*words, **options):
    plain = run_python(*words, **options)
    assert outcome(opprof_run("--quiet", "-o", "run.json", *words, **options)) == outcome(plain)
    assert counts(load("run.json")) == {"work": 1}
    return plain


@pytest.mark.parametrize("name", ENDINGS)
def test_an_ending(name):
    assert_same(write(ENDINGS[name]))


@pytest.mark.parametrize(
    "words",
    ["app/__main__.py", "./app/../app/__main__.py", "link.py", "app.pyc", "app.bin", "app/", "-m app", "-"],
)
def test_a_way_to_name_the_program(words):
    script = write(LOOKS_AROUND, "app/__main__.py")
    os.symlink(script, "link.py")
    for compiled in ("app.pyc", "app.bin"):
        py_compile.compile(script, compiled)
    plain = assert_same(*words.split(), "-c", "a b", input=Path(script).read_text())
    assert plain.stderr.endswith("ZeroDivisionError: division by zero\n")


def test_a_string_of_code():
    assert "['-c', '-m', 'x']" in assert_same("-c", START + textwrap.dedent(LOOKS_AROUND), "-m", "x").stdout


@pytest.mark.parametrize(("name", "content"), [("bad.py", b"x = (\n"), ("bad.pyc", b"\0" * 40)])
def test_a_program_that_cannot_start(name, content):
    Path(name).write_bytes(content)
    assert outcome(opprof_run("--quiet", name)) == outcome(run_python(name))


@pytest.mark.parametrize("ending", ["sys.excepthook = lambda *_: sys.exit(0)\n1 / 0", "os._exit(0)"])
def test_the_table_still_comes(ending):
    done = opprof_run(write(ending))
    assert (done.returncode, done.stderr.count("TotalTime")) == (0, 1)


def opprof_script():
    """As pip writes it."""
    Path("bin").mkdir()
    Path("bin/opprof").write_text("import sys\nfrom opprof.cli import main\nsys.exit(main())")
    return "bin/opprof"


@pytest.mark.parametrize("ending", ["", "sys.exit(3)", "1 / 0"])
def test_inspection_with_no_terminal(ending):
    options = {"env": {"PYTHONINSPECT": "1"}, "input": ""}
    profiled = run_python(opprof_script(), "run", "--quiet", write(ending), **options)
    assert outcome(profiled) == outcome(run_python("program.py", **options))


def test_the_prompt_after_the_table_has_the_programs_names_and_exception():
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"print(answer, sys.last_type.__name__); sys.exit(9)\n")
    variables = {"PYTHONINSPECT": "1", "PYTHON_BASIC_REPL": "1", "HOME": os.getcwd()}
    done = run_python(opprof_script(), "run", write("answer = 42\n1 / 0"), stdin=terminal, env=variables)
    os.close(keyboard), os.close(terminal)
    assert (done.returncode, done.stdout.strip(">\n ")) == (9, "42 ZeroDivisionError")
    assert (done.stderr.count("TotalTime"), done.stderr.count("Traceback")) == (1, 1)


# Those that opprof loads before the program starts, and those that it needs for the report.
OWN_MODULES = [
    "signal",
    "json",
    "token",
    "argparse",
    "platform",
    "csv",
    "statistics",
    "random",
    "rich",
    "msgspec",
]
USES_OWN_MODULES = f"""
    import atexit, importlib
    def look():
        print([getattr(importlib.import_module(name), "owner", None) for name in {OWN_MODULES}])
    look()
    atexit.register(look)
"""


@pytest.fixture
def own_modules():
    for name in OWN_MODULES:
        Path(f"{name}.py").write_text("owner = 'me'\nprint('imported', __name__)")
    # Python has loaded its own before any program starts.
    Path("stat.py").write_text("raise SystemExit('stat was imported')")


@pytest.mark.parametrize("output", ["run.json", "run.html"])
def test_the_programs_own_modules_stay_its_own_and_out_of_the_report(own_modules, output):
    plain, profiled = (
        run_python(write(USES_OWN_MODULES + "    import stat")),
        opprof_run("-o", output, "program.py"),
    )
    assert plain.stdout.count("'me'") == 2 * len(OWN_MODULES)
    assert (profiled.returncode, profiled.stdout) == (0, plain.stdout)
    assert (profiled.stderr.count("TotalTime"), "work" in Path(output).read_text()) == (1, True)


def test_the_same_when_the_program_calls_the_profiler(own_modules):
    source = """
    with profiler.profile(output="run.json"), profiler.op("work"):
        look()
    profiler.report(file=sys.stderr)
    """
    done = run_python(write(USES_OWN_MODULES + source))
    assert (done.returncode, done.stderr.count("TotalTime")) == (0, 1), done.stderr
    assert (done.stdout.count("'me'"), done.stdout.count("imported")) == (
        3 * len(OWN_MODULES),
        len(OWN_MODULES),
    )


def test_a_save_removes_what_a_killed_one_left_but_not_a_running_ones():
    source = """
        import signal
        def at_the_last_step(event, _):
            if event == "os.rename":
                print(flush=True)
                signal.pause()
        sys.addaudithook(at_the_last_step)
    """
    command = [sys.executable, "-B", "-m", "opprof", "run", "-o", "run.json", write(source, "app/stuck.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as stuck:
        try:
            assert stuck.stdout.readline() == b"\n"
            assert_same(write("", "app/quick.py"))
            assert len(list(Path().glob(".*.tmp"))) == 1
        finally:
            stuck.kill()
        assert stuck.wait(PATIENCE_S) == -signal.SIGKILL
    assert_same("app/quick.py")
    assert sorted(os.listdir()) == ["app", "run.json"]
