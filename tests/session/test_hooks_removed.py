"""Off means off: the real pointers are read from memory before, during and after."""

import importlib.util
import sys

import numpy as np
import pytest

from hook_pointers import mapping_slots, pointers, vectorcall
from opprof import profiler
from profiling import output_of, run_python
from session_helpers import counts, thread_inside, write_program


def by_stop():
    profiler.stop()


def by_second_start():
    profiler.start()
    profiler.stop()


def while_paused():
    profiler.pause()
    profiler.stop()


def by_exception_in_nested_blocks():
    profiler.stop()
    with pytest.raises(KeyError), profiler.profile(), profiler.profile(rerun=1), profiler.op("o"):
        raise KeyError


def while_a_thread_is_in_an_op():
    with thread_inside(lambda wait: np.frompyfunc(wait, 1, 1)(1)):
        profiler.stop()


def from_inside_an_op():
    np.apply_along_axis(lambda row: profiler.stop() or 0, 0, np.ones(3))


@pytest.mark.parametrize(
    "end",
    [
        by_stop,
        by_second_start,
        while_paused,
        by_exception_in_nested_blocks,
        while_a_thread_is_in_an_op,
        from_inside_an_op,
    ],
)
def test_every_pointer_is_put_back(end):
    before = pointers()
    profiler.start()
    during = pointers()
    end()
    assert [kind for kind in before if during[kind] == before[kind]] == []
    assert pointers() == before


def test_what_was_made_while_profiling_is_unhooked_too():
    with profiler.profile():
        made = np.frompyfunc(abs, 1, 1)
        later = type("Later", (np.ndarray,), {})
        hooked = vectorcall(made), mapping_slots(later)
    plain = vectorcall(np.frompyfunc(abs, 1, 1)), mapping_slots(type("Last", (np.ndarray,), {}))
    assert (vectorcall(made), mapping_slots(later)) == plain != hooked


def test_an_import_in_another_thread_skips_no_finder_at_a_stop(monkeypatch):
    asked = []

    class Finder:
        def __init__(self, on_find):
            self.on_find = on_find

        def find_spec(self, name, path, target=None):
            self.on_find(name)

    def look_for_a_module(wait):
        sys.meta_path[1:1] = [Finder(wait), Finder(asked.append)]
        return importlib.util.find_spec("no_such_module")

    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    profiler.start()
    with thread_inside(look_for_a_module):
        profiler.stop()
    assert asked == ["no_such_module"]


def test_a_stop_in_the_middle_of_hooking_an_import_leaves_no_hook():
    output_of("""
        import sys
        from opprof import profiler
        def stop_on_the_way(frame, event, _):
            if frame.f_code.co_name == "_attach_core":
                sys.settrace(None)
                profiler.stop()
                stops.append(1)
        stops = []
        profiler.start()
        sys.settrace(stop_on_the_way)
        import numpy as np
        assert stops and "_target" not in np.ones.__code__.co_varnames
    """)


def test_a_warning_from_a_watched_import_points_at_the_importing_line(tmp_path):
    program = write_program(tmp_path, "import opprof\nimport numpy.matlib")
    plain, watched = (run_python("-Walways", program, env={"PROFILER_ENABLE": on}) for on in "01")
    assert f"{program}:5: " in plain.stderr
    assert watched.stderr.startswith(plain.stderr)


def test_import_and_an_empty_session_load_no_heavy_library():
    printed = output_of("""
        import sys
        finders = list(sys.meta_path)
        import opprof
        print(sys.meta_path == finders, {"numpy", "rich", "opprof._native"} & set(sys.modules))
        with opprof.profiler.profile():
            pass
        print({"numpy", "rich"} & set(sys.modules))
    """)
    assert printed == "True set()\nset()\n"


@pytest.mark.parametrize(
    ("attribute", "value"),
    [
        ("__version__", "'1.25.2'"),
        ("ndarray", "list"),
        ("negative", "np.positive"),
    ],
)
def test_an_unrecognised_numpy_is_refused_before_anything_is_patched(attribute, value):
    # The layout is checked once in a process, so this needs a fresh one.
    source = f"""if True:
        from unittest import mock
        from hook_pointers import core, np, pointers
        from opprof import profiler
        before = pointers()
        with mock.patch.object({"np" if attribute == "__version__" else "core"}, {attribute!r}, {value}):
            profiler.start()
        during = pointers()
        assert [kind for kind in before if during[kind] != before[kind]] == ["hash", "finders"]
        with profiler.op("own"):
            print(np.ones(2) + 1)
        print([op.name for op in profiler.result().ops], *profiler.result().notes, sep="\\n")
    """
    done = run_python("-c", f"import sys; sys.path[:] = {sys.path!r}\n{source}")
    assert done.returncode == 0, done.stderr
    result, ops, note = done.stdout.splitlines()
    assert (result, ops, done.stderr) == ("[2. 2.]", "['own']", f"opprof: {note}\n")
    assert "is not recognised" in note


def test_after_a_refusal_a_known_numpy_is_hooked_again(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(np, "__version__", "1.20.0")
        profiler.start()
    assert "NumPy 1.20.0 is not recognised" in capsys.readouterr().err
    profiler.start()
    np.negative(1.0)
    assert (counts(), profiler.result().notes) == ({"negative": 1}, ())


def test_no_context_variable_is_left_to_slow_numpy_down():
    program = """
        import contextvars, io
        import numpy as np
        from opprof import profiler

        before = len(contextvars.copy_context())
        with profiler.profile():
            np.ones(3) + 1
        profiler.report(file=io.StringIO())
        print(len(contextvars.copy_context()) - before)
    """
    assert output_of(program) == "0\n"
