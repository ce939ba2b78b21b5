"""What each flag adds to the records, and what is kept out of them."""

import io
import sys
import threading

import numpy as np
import pytest

from opprof import profiler
from profiling import only_op, op_named, output_of, profiled
from session_helpers import counts, x


@pytest.mark.parametrize("depth", [0, 1, 2, 5, 256])
def test_the_stack_is_pythons_own_to_the_depth_asked_for(depth):
    frames = []

    def add_and_look(frame):
        while frame is not None:
            frames.append((frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
            frame = frame.f_back

    def descend(levels):
        return descend(levels - 1) if levels else (add_and_look(sys._getframe()), x + x)

    (record,) = only_op(lambda: descend(300 if depth == 256 else 2), stack_depth=depth).records
    assert [frame[:3] for frame in record.stack] == frames[:depth]


def test_a_stack_has_no_frame_of_numpy_or_of_a_decorator():
    @profiler.scope("s")
    @profiler.op("o")
    def inner():
        np.linspace(0, 1, 5)

    def outer():
        inner()

    records = [record for record in profiled(outer, stack_depth=2).records if record.name != "o"]
    assert {tuple(frame.function for frame in record.stack) for record in records} == {("inner", "outer")}


@pytest.mark.parametrize(("recorded", "expected"), [(0, {}), (1, {(8,): 2, (2, 4): 1})])
def test_record_shape(recorded, expected):
    grid = x.reshape(2, 4)
    add = only_op(lambda: [array + array for array in (x, grid, x)], record_shape=recorded)
    assert {share.shape: share.count for share in add.shapes} == expected


def test_record_peek_adds_a_column_even_from_a_nested_block():
    with profiler.profile(), profiler.profile(record_peek=True):
        x + x
    header, row = profiler.result().rows()
    assert header[-1] == "Peek"
    assert float(row[-1]) > 0
    assert "Peek" not in profiled(lambda: x + x).rows()[0]


def test_hide_relay_hides_the_row_and_keeps_the_record():
    def names(**options):
        return {row[0] for row in profiler.report(file=io.StringIO(), **options)[1:]}

    step = profiler.op("step")(lambda: x + x)
    profiled(step, hide_relay=True)
    assert (names(), names(hide_relay=False)) == ({"add"}, {"add", "step"})
    assert counts() == {"add": 1, "step": 1}
    profiled(step)
    assert names() == {"add", "step"}
    profiler.flags.hide_relay = 1
    assert names() == {"add"}


def wall_ns():
    return profiler.result().contents.session.wall_ns


def test_a_reports_own_time_and_ops_are_not_the_programs():
    inside = []

    class Stream(io.StringIO):
        def write(self, text):
            inside.extend([wall_ns(), sum(range(1_000_000)), x * x, wall_ns()])

    with profiler.profile():
        x + x
        profiler.report(file=Stream())
    assert counts() == {"add": 1}
    assert profiler.result().contents.threads[0].extra_ns >= inside[-1] - inside[0] > 0


def test_numpys_import_is_not_the_programs_time():
    output_of("""
        import sys
        from opprof import profiler
        marks = []
        class Marker:
            def find_spec(self, name, path, target=None):
                if name in ("numpy.version", "numpy.linalg"):
                    marks.append(profiler.result().contents.session.wall_ns)
        sys.meta_path.insert(0, Marker())
        with profiler.profile():
            import numpy as np
            np.negative(1.0)
        profile = profiler.result()
        assert [op.name for op in profile.ops] == ["negative"], profile.ops
        assert profile.contents.threads[0].extra_ns >= marks[-1] - marks[0] > 0
    """)


def test_an_op_during_which_another_thread_held_the_gil_is_marked():
    def let_another_thread_run(value):
        thread = threading.Thread(target=int)
        thread.start()
        thread.join()
        return value

    waits = np.frompyfunc(let_another_thread_run, 1, 1)
    profile = profiled(lambda: (waits(1), x + x))
    (waited,) = (op for op in profile.ops if op.name != "add")
    assert waited.counters["gil_calls"] == 1
    assert "gil_calls" not in op_named(profile, "add").counters
    table = io.StringIO()
    profile.report(file=table)
    assert "GIL" in table.getvalue()


def test_a_thread_that_is_alone_is_never_marked_although_it_gives_up_the_gil():
    # Only in a fresh process is it alone: a worker of pytest-xdist has a thread that receives its tests.
    printed = output_of("""
        import numpy as np
        from opprof import profiler
        large = np.ones(100_000)
        with profiler.profile():
            [large + large for _ in range(20)]
        (add,) = profiler.result().ops
        print(add.calls, "gil_calls" in add.counters)
    """)
    assert printed == "20 False\n"
