"""A fork in the middle of an import, subinterpreters, and interpreters that opprof does not know."""

import pytest

from profiling import output_of, run_python
from session_helpers import write_program


def test_a_child_forked_during_another_threads_first_result_can_take_its_own():
    source = """
        import os, signal, sys, threading, warnings
        from opprof import profiler
        warnings.simplefilter("ignore")
        importing, forked = threading.Event(), threading.Event()
        def hold_the_import(event, details):
            if event == "import" and details[0] == "opprof.machine.store" and not importing.is_set():
                importing.set()
                forked.wait()
        profiler.start()
        sys.addaudithook(hold_the_import)
        threading.Thread(target=profiler.result).start()
        assert importing.wait(120)
        if os.fork() == 0:
            signal.alarm(120)
            with profiler.op("child"):
                pass
            print([op.name for op in profiler.result().ops], flush=True)
            os._exit(0)
        forked.set()
        os.wait()
    """
    assert output_of(source) == "['child']\n"


@pytest.mark.parametrize("first", ["", "import opprof; opprof.profiler.start()"])
def test_a_subinterpreter_gets_one_message_and_goes_on(first):
    pytest.importorskip("_testcapi")
    inner = """if True:
        from opprof import OpprofError, profiler
        profiler.start()
        with profiler.profile():
            print("ran")
        profiler.stop()
        try:
            profiler.result()
        except OpprofError as error:
            print(error, flush=True)
    """
    done = run_python("-c", f"{first}\nimport _testcapi\n_testcapi.run_in_subinterp({inner!r})")
    (message,) = done.stderr.splitlines()
    assert (done.returncode, "subinterpreter" in message) == (0, True)
    assert done.stdout.startswith("ran\nthis is a subinterpreter")


def test_an_extension_that_a_subinterpreter_imports_is_left_alone():
    pytest.importorskip("_testcapi")
    source = """if True:
        import _testcapi
        from opprof import profiler
        from opprof.adapters.compiled.hooks import CompiledHooks

        seen = []
        CompiledHooks._add_module = lambda _, module: seen.append(getattr(module, "__name__", None))
        profiler.start()
        _testcapi.run_in_subinterp("import _testmultiphase")
        print("_testmultiphase" in seen)
        import _testmultiphase
        print("_testmultiphase" in seen)
    """
    done = run_python("-c", source)
    assert (done.returncode, done.stdout) == (0, "False\nTrue\n")


UNKNOWN = "from opprof import _native\n_native.unsupported_interpreter = lambda: 'this Python is unknown.'\n"
MESSAGE = "opprof: this Python is unknown. The program runs without the profiler.\n"


def test_an_unknown_interpreter_gets_one_message_and_no_hook(tmp_path):
    source = """
from opprof import profiler
before = np.ones.__code__, list(sys.meta_path), os._exit
profiler.flags.enable = 1
with profiler.profile(output="run.json"), profiler.scope("s"):
    profiler.start()
    print((x + 1)[0], before == (np.ones.__code__, sys.meta_path, os._exit), profiler.result().ops)
"""
    done = run_python(write_program(tmp_path, UNKNOWN + source), cwd=tmp_path)
    assert (done.stdout, done.stderr, (tmp_path / "run.json").exists()) == ("1.0 True ()\n", MESSAGE, False)


def test_opprof_run_there_only_runs_the_program(tmp_path):
    command = f"{UNKNOWN}import sys, opprof.cli\nsys.exit(opprof.cli.main(['run', '-c', 'exit(3)']))"
    done = run_python("-c", command)
    assert (done.returncode, done.stderr) == (3, MESSAGE)
