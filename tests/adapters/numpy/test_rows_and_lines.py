"""Which calls share a row, and the lines, shapes and times that a row shows."""

import inspect
import io
import threading

import numpy as np
import pytest
from numpy import exp
from op_costs import calls_by_name, cost, op_of, profile_of

from opprof import load
from opprof.analysis.table.caveats import slow_first
from profiling import only_op, op_named, output_of, profiled


def source(function, lines_down):
    return f"{__file__}:{inspect.getsourcelines(function)[1] + lines_down}"


def calls_by_line(profile):
    return {op.source: op.calls for op in profile.group_by("line").ops}


def test_a_name_imported_before_the_start():
    a, b = np.ones(4), np.ones(4)
    assert calls_by_name(profiled(lambda: exp(a) + b)) == {"exp": 1, "add": 1}


def test_every_kind_of_callable_taken_before_the_start():
    setup = """
from numpy import concatenate, ones, zeros
from numpy.fft import rfft
from numpy.linalg import inv
from numpy.random import normal
total, reduce, draw, pick = v.sum, np.add.reduce, rng.random, v.__getitem__
"""
    calls = (
        "concatenate([v]), ones(2), zeros(2), rfft(v), inv(s), normal(), total(), reduce(v), draw(), pick(0)"
    )
    names = "concatenate ones zeros fft.rfft linalg.inv random.normal sum add.reduce random.random getitem"
    assert calls_by_name(profile_of(calls, setup)) == dict.fromkeys(names.split(), 1)


def test_numpy_imported_after_the_start():
    printed = output_of("""
        import sys
        from opprof import profiler
        profiler.start()
        assert "numpy" not in sys.modules
        import numpy as np
        import numpy.fft, numpy.random
        rng = np.random.default_rng(0)
        with profiler.scope("work"):
            np.fft.rfft(np.ones(8) + rng.random(8))[1:].sum()
        profiler.stop()
        print(*sorted(record.name for record in profiler.result().records if record.scope))
    """)
    assert printed.split() == ["add", "fft.rfft", "getitem", "ones", "random.random", "sum"]


def test_a_large_matmul_has_its_own_row_and_line():
    a, b = np.ones((1000, 1000)), np.ones((1000, 1000))

    def work():
        product = a @ b
        return product + 1

    op = op_named(profiled(work), "matmul")
    assert (op.calls, op.source, op.category) == (1, source(work, 1), "gemm")
    assert cost(op) == (16_000_000, 8_000_000, 2_000_000_000)


def test_each_fill_is_held_against_the_limit_for_its_size():
    small, large = np.empty(2**18, np.uint8), np.empty(2**28, np.uint8)
    profile = profiled(lambda: (small.fill(0), large.fill(0)), record_peek=1, record_shape=1)
    assert cost(op_named(profile, "fill")) == (0, 2**18 + 2**28, 0)
    peeks = {peek.size_class: peek for peek in profile.contents.peek}
    assert {size: peek.copy_bytes for size, peek in peeks.items()} == {18: 2**17, 28: 2**27}
    found = {op.records[0].size_class: op.peek_bytes_per_second for op in profile.group_by("shape").ops}
    assert found == pytest.approx({size: peek.bytes_per_second for size, peek in peeks.items()})


def test_mixed_sizes_keep_the_average_between_min_and_max():
    vectors = [np.ones(size) for size in (1, 100, 100_000, 100)]
    op = only_op(lambda: [-vector for vector in vectors], rerun=8)
    assert (op.calls, op.runs, op.flops) == (4, 36, 100_201)
    assert op.min_ns <= op.avg_ns <= op.max_ns


def test_a_slow_first_call_is_pointed_out(tmp_path):
    # In a fresh process, because a call during which any other thread took the GIL is not judged.
    source = """
        import time
        from opprof import profiler
        @profiler.op("load")
        def load(delay):
            if delay:
                time.sleep(delay)
        with profiler.profile(output="run.json"):
            [load(delay) for delay in [0.3] + [0] * 9]
    """
    output_of(source, cwd=tmp_path)
    profile = load(tmp_path / "run.json")
    op = op_named(profile, "load")
    assert op.calls == 10
    assert op.first_ns == op.max_ns > 5 * op.avg_ns
    assert slow_first(op, profile.total_ns, warmed_up=False).first_ns == op.first_ns
    printed = io.StringIO()
    profile.report(file=printed)
    assert "first" in printed.getvalue().lower()


def test_one_op_on_two_lines():
    a = np.ones(4)

    def work():
        for _ in range(3):
            a + a
        a + a

    assert calls_by_line(profiled(work)) == {source(work, 2): 3, source(work, 3): 1}


def test_one_matmul_in_two_functions():
    a = np.ones((4, 4))

    def product():
        return a @ a

    def attention():
        product()
        product()

    def projection():
        product()

    op = only_op(lambda: (attention(), projection()), stack_depth=2)
    assert {tuple(frame.source for frame in stack.frames): stack.count for stack in op.stacks} == {
        (source(product, 1), source(attention, 1)): 1,
        (source(product, 1), source(attention, 2)): 1,
        (source(product, 1), source(projection, 1)): 1,
    }
    assert {stack.frames[1].function for stack in op.stacks} == {"attention", "projection"}


def test_each_line_of_a_long_expression():
    a = np.ones(4)

    def work():
        return [
            np.exp(a),
            a.sum(),
            np.ones(3),
            a[1:],
        ]

    found = {op.name: op.source for op in profiled(work).ops}
    assert found == {name: source(work, 2 + at) for at, name in enumerate(["exp", "sum", "ones", "getitem"])}


def test_an_op_inside_numpy_takes_the_line_that_called_numpy():
    a = np.ones(4)

    def work():
        np.diff(a)
        np.diff(a)

    profile = profiled(work)
    lines = {record.source: record.calls for record in op_named(profile, "subtract").records}
    assert lines == {source(work, 1): 1, source(work, 2): 1}


def test_layout_and_dtype_split_rows():
    ops = profile_of("s + s; s + s.T; single + single", "single = s.astype('f4')").ops
    assert sorted((op.name, op.dtypes, op.layout, op.calls) for op in ops) == [
        ("add", ("float32",), "contiguous", 1),
        ("add", ("float64",), "contiguous", 1),
        ("add", ("float64",), "strided", 1),
    ]


def test_a_column_plus_a_row():
    op = op_of("a + b", "a, b = np.ones((1000, 1)), np.ones((1, 1000))", record_shape=1)
    assert cost(op) == (2000 * 8, 8_000_000, 1_000_000)
    assert op.shapes[0].shape == (1000, 1000)


@pytest.mark.parametrize(
    ("statement", "layout"),
    [
        ("m.T + m.T", "contiguous"),
        ("m.T.copy()", "strided"),
        ("s @ s.T", "contiguous"),
        ("np.linalg.solve(s.T, s)", "contiguous"),
        ("corner @ corner", "strided"),
        ("m[1] = 0", "contiguous"),
        ("m[:, 1] = 0", "strided"),
    ],
)
def test_layouts(statement, layout):
    assert op_of(statement, "corner = s[:3, :3]").layout == layout


@pytest.mark.parametrize(
    ("statement", "dtypes"),
    [
        ("f < v", "float32 float64 bool"),
        ("v.astype('i2')", "float64 int16"),
        ("v[picks]", "float64 int64"),
        ("np.concatenate([mask, i, f, v, z])", "bool int64 float32 float64"),
        ("np.zeros(2, 'M8[s]')", "datetime64"),
    ],
)
def test_dtypes(statement, dtypes):
    assert op_of(statement).dtypes == tuple(dtypes.split())


def test_shapes_are_counted():
    op = profile_of("-v; -m; -v; -t", record_shape=1).ops[0]
    assert {share.shape: share.count for share in op.shapes} == {(12,): 2, (3, 4): 1, (2, 3, 4): 1}


@pytest.mark.parametrize(
    ("threads", "flags"), [(2, {}), (8, {}), (8, {"record_shape": 1}), (8, {"rerun": 2})]
)
def test_threads_at_once(threads, flags):
    # NumPy gives up the GIL for arrays of these sizes.
    vectors = [np.ones(2000 + 100 * at) for at in range(threads)]
    together = threading.Barrier(threads, timeout=60)

    def work(vector):
        for step in range(100):
            if step % 25 == 0:
                together.wait()
            vector + 1
            vector.sum()

    workers = [threading.Thread(target=work, args=(vector,)) for vector in vectors]
    profile = profiled(lambda: ([w.start() for w in workers], [w.join() for w in workers]), **flags)
    elements = 100 * sum(vector.size for vector in vectors)
    assert calls_by_line(profile) == {source(work, 4): 100 * threads, source(work, 5): 100 * threads}
    assert cost(op_named(profile, "add")) == (8 * elements, 8 * elements, elements)
    assert cost(op_named(profile, "sum")) == (8 * elements, 8 * 100 * threads, elements)
