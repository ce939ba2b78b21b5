"""Numba's and JAX's functions, with their compiling apart from their running."""

import time

import numpy as np
import pytest
from built_extensions import compiled_calls

from opprof import profiler
from profiling import op_named, profiled

VALUES = np.arange(100.0)


@pytest.fixture
def numba():
    return pytest.importorskip("numba")


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


def timed(function):
    began = time.perf_counter_ns()
    function()
    return time.perf_counter_ns() - began


def test_numba_compiles_apart_from_running(numba):
    @numba.njit
    def doubled(values):
        return values + np.zeros(len(values)) + values

    @numba.extending.overload(timed)
    def slow_to_compile(function):
        time.sleep(0.2)
        return lambda function: 0

    @numba.njit
    def scalar(number):
        return timed(number)

    with profiler.profile():
        results = [doubled(VALUES) for _ in range(3)]
        wall_ns = timed(lambda: [scalar(1) for _ in range(200)])
    profile = profiler.result()
    assert np.array_equal(results[0], 2 * VALUES)
    assert compiled_calls(profile) == {"numba.doubled": 3, "numba.scalar": 200}
    op = op_named(profile, "numba.doubled")
    assert (op.library, op.dtypes, op.bytes_in, op.bytes_out) == ("numba", ("float64",), 2400, 2400)
    op = op_named(profile, "numba.scalar")
    assert op.compile_ns >= 0.2e9
    assert op.total_ns + op.compile_ns <= 1.01 * wall_ns

    assert op_named(profiled(lambda: doubled(VALUES)), "numba.doubled").compile_ns is None
    assert not numba.core.event._registered["numba:compiler_lock"]


def test_a_numba_function_that_fails_to_compile_raises_as_ever(numba):
    broken = numba.njit(lambda values: values.no_such_thing)
    with profiler.profile(), pytest.raises(numba.TypingError):
        broken(VALUES)
    assert op_named(profiler.result(), "numba.<lambda>").counters["failed_calls"] == 1


def test_the_methods_of_numbas_typed_lists_are_no_ops(numba):
    numbers = numba.typed.List([1])
    assert compiled_calls(profiled(lambda: [len(numbers) for _ in range(10)])) == {}


def test_a_numba_ufunc_has_one_row(numba):
    @numba.vectorize(["f8(f8)"])
    def halved(value):
        return value / 2

    assert [(op.name, op.calls) for op in profiled(lambda: halved(VALUES)).ops] == [("halved", 1)]


def test_jax_has_xlas_cost_and_traces_once(jax):
    traces = []

    @jax.jit
    def product(left, right):
        traces.append(None)
        time.sleep(0.2)
        return left @ right

    left, right = jax.numpy.ones((64, 32)), jax.numpy.ones((32, 16))
    with profiler.profile():
        wall_ns = timed(lambda: [product(left, right) for _ in range(3)])
    (op,) = (op for op in profiler.result().ops if op.library == "jax")
    assert (op.name, op.calls, op.dtypes, op.flops) == ("jax.product", 3, ("float32",), 3 * 2 * 64 * 32 * 16)
    assert (op.bytes_in, op.bytes_out) == (3 * (left.nbytes + right.nbytes), 3 * 64 * 16 * 4)
    assert op.compile_ns >= 0.2e9
    assert op.total_ns + op.compile_ns <= 1.01 * wall_ns

    again = op_named(profiled(lambda: product(left, right)), "jax.product")
    assert (again.flops, again.compile_ns, len(traces)) == (2 * 64 * 32 * 16, None, 1)
    assert not jax._src.monitoring.get_scalar_listeners()


def test_jax_work_is_finished_within_its_call(jax):
    powers = jax.jit(lambda matrix: {"power": matrix @ matrix @ matrix})
    matrix = jax.numpy.ones((500, 500))
    with profiler.profile():
        assert all(powers(matrix)["power"].is_ready() for _ in range(3))


@pytest.mark.parametrize("by_name", [False, True])
def test_each_static_argument_of_jax_has_its_own_cost(jax, by_name):
    def repeated(matrix, times):
        result = matrix
        for _ in range(times):
            result = result @ matrix
        return result

    jitted = jax.jit(repeated, static_argnums=1)
    matrix = jax.numpy.eye(8)
    with profiler.profile():
        for times in (1, 3, 1):
            jitted(matrix, times=times) if by_name else jitted(matrix, times)
    assert op_named(profiler.result(), "jax.repeated").flops == 5 * 2 * 8**3


def test_a_jax_loop_has_no_count_because_xla_counts_one_turn(jax):
    @jax.jit
    def looped(matrix):
        return jax.lax.fori_loop(0, 100, lambda _, power: power @ matrix, matrix)

    matrix = jax.numpy.eye(8)
    op = op_named(profiled(lambda: looped(matrix)), "jax.looped")
    assert (op.category, op.flops, op.bytes_in) == ("compiled", None, matrix.nbytes)


def test_jax_donation_gradients_and_errors_are_as_without_the_profiler(jax):
    step = jax.jit(lambda state: state + 1, donate_argnums=0)
    slope = jax.grad(jax.jit(lambda x: (x * x).sum()))
    with profiler.profile():
        first = jax.numpy.zeros(4)
        last = step(step(first))
        assert first.is_deleted()
        assert slope(last).tolist() == [4] * 4
        with pytest.raises(TypeError, match="incompatible shapes"):
            last + jax.numpy.ones(3)
        with jax.disable_jit():
            step(last)
    assert sum(op.calls for op in profiler.result().ops if op.name == "jax.<lambda>" and op.flops == 8) == 2


def test_running_before_an_object_mode_block_is_not_compiling(numba):
    @numba.njit
    def late(values, turns):
        total = 0.0
        for turn in range(turns):
            total = 0.999 * total + values[turn & 7]
        with numba.objmode(one="float64"):
            one = float(len(values) > 0)
        return total + one

    late.compile((numba.float64[::1], numba.int64))
    op = op_named(profiled(lambda: late(VALUES, 1000)), "numba.late")
    assert (op.calls, op.compile_ns) == (1, None)


def test_a_jax_call_that_misses_the_trace_cache_has_no_cost_and_no_error(jax):
    class Box:
        def __init__(self, value):
            self.value = value

    jax.tree_util.register_pytree_node(
        Box, lambda box: ((box.value,), object()), lambda _, parts: Box(*parts)
    )

    @jax.jit
    def unboxed(box):
        return box.value + 1

    filtering = jax.config.jax_traceback_filtering
    # As in a notebook, where the error would seem to come from the user's code.
    jax.config.update("jax_traceback_filtering", "off")
    try:
        with profiler.profile():
            result = unboxed(Box(VALUES))
    finally:
        jax.config.update("jax_traceback_filtering", filtering)
    assert np.array_equal(result, VALUES + 1)
    assert op_named(profiler.result(), "jax.unboxed").flops is None
