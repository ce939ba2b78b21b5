"""`profiler.op`: the user's code as an op."""

import asyncio
import math
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from opprof import UsageError, profiler
from profiling import only_op, op_named, profiled
from session_helpers import PATIENCE_S, counts, thread_inside, x


def test_a_block_runs_once_and_owns_the_ops_inside_it():
    passes = []

    def program():
        for _ in range(3):
            with profiler.op("fused", bytes_in=np.int64(100), bytes_out=50, flops=1e3):
                passes.append(x + x)
                with profiler.op("inner", flops=1):
                    x * x

    fused = only_op(program, warmup=2, rerun=8)
    assert (fused.name, fused.calls, fused.runs, len(passes)) == ("fused", 3, 3, 3)
    assert (fused.bytes_in, fused.bytes_out, fused.flops) == (300, 150, 3000)
    assert (fused.relay, fused.once) == (False, ("unsafe",))
    assert fused.source == f"{__file__}:{program.__code__.co_firstlineno + 2}"


def test_what_is_not_stated_is_unknown_and_zero_is_zero():
    stated = only_op(profiler.op("o", bytes_in=0)(lambda: x + x))
    assert (stated.bytes_in, stated.bytes_out, stated.flops) == (0, None, None)


@pytest.mark.parametrize("rerun", [0, 3])
def test_with_no_cost_it_is_a_relay_over_its_children(rerun):
    inner = profiler.op("inner")(lambda: x * x)
    profile = profiled(profiler.op("outer")(lambda: (x + x, inner())), rerun=rerun)
    outer, inner, add, multiply = (op_named(profile, name) for name in ("outer", "inner", "add", "multiply"))
    assert (outer.relay, inner.relay, outer.runs, add.runs) == (True, True, 1, rerun + 1)
    assert inner.total_ns == inner.self_ns + multiply.total_ns
    assert outer.total_ns == outer.self_ns + add.total_ns + inner.total_ns == profile.total_ns


@pytest.mark.parametrize(("repeatable", "executions", "runs"), [(True, 11, 9), (False, 1, 1)])
def test_only_a_repeatable_function_is_run_again(repeatable, executions, runs):
    seen = []

    @profiler.op("kernel", flops=5, repeatable=repeatable)
    def kernel(first, *, second):
        seen.append((first, second))
        return len(seen)

    with profiler.profile(warmup=2, rerun=8):
        assert kernel(1, second=2) == executions
    assert seen == [(1, 2)] * executions
    (op,) = profiler.result().ops
    assert (op.calls, op.runs, op.flops) == (1, runs, 5)
    assert kernel(1, second=2) == executions + 1


def test_the_children_of_a_repeatable_relay_count_once():
    profiled(profiler.op("step", repeatable=True)(lambda: x + x), warmup=1, rerun=2)
    assert counts() == {"step": 1, "add": 1}


def test_auto_reruns_give_the_programs_own_result():
    kernel = profiler.op("kernel", flops=1, repeatable=True)(lambda value: [value])
    with profiler.profile(rerun="auto"):
        assert [kernel(value) for value in range(50)] == [[value] for value in range(50)]
    assert counts() == {"kernel": 50}


def test_a_repeatable_function_warns_and_raises_once():
    @profiler.op("kernel", flops=5, repeatable=True)
    def kernel():
        warnings.warn("careful", stacklevel=1)
        raise KeyError("gone")

    with pytest.warns(UserWarning) as caught, pytest.raises(KeyError, match="gone") as raised:
        profiled(kernel, rerun=3)
    (op,) = profiler.result().ops
    assert (len(caught), raised.value.__context__) == (1, None)
    assert (op.calls, op.flops, op.once, op.counters["failed_calls"]) == (1, None, ("raised",), 1)


def test_ctrl_c_in_an_extra_run_is_not_swallowed():
    executions = []

    @profiler.op("kernel", flops=5, repeatable=True)
    def kernel():
        executions.append(None)
        if len(executions) == 2:
            raise KeyboardInterrupt

    with profiler.profile(rerun=8):
        with pytest.raises(KeyboardInterrupt):
            kernel()
        x + x
    assert (len(executions), counts()) == (2, {"add": 1})


def test_one_op_in_eight_threads_at_once():
    block = profiler.op("shared", flops=2)
    all_inside = threading.Barrier(8, timeout=PATIENCE_S)

    def work(_):
        for _ in range(20):
            with block:
                all_inside.wait()
                x * x
            x + x

    with profiler.profile(), ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert counts() == {"shared": 160, "add": 160}
    assert op_named(profiler.result(), "shared").flops == 320


def test_an_op_does_not_own_another_threads_ops():
    with profiler.profile(), thread_inside(profiler.op("held", flops=1)(lambda wait: wait())):
        x + x
    assert counts() == {"held": 1, "add": 1}


def test_a_coroutine_runs_once_and_does_not_own_other_tasks_ops():
    @profiler.op("fetch", bytes_in=10, repeatable=True)
    async def fetch(steps):
        for _ in range(steps):
            await asyncio.sleep(0)
            x * x
        return steps

    async def other():
        await asyncio.sleep(0)
        x + x

    async def main():
        return await asyncio.gather(fetch(2), fetch(200), other(), fetch(100))

    with profiler.profile(rerun=2):
        assert asyncio.run(main()) == [2, 200, None, 100]
    profile = profiler.result()
    assert counts() == {"fetch": 3, "add": 1}
    assert (op_named(profile, "fetch").runs, op_named(profile, "fetch").bytes_in) == (3, 30)
    assert profile.coverage <= 1


def test_a_block_that_ends_on_another_thread_is_dropped():
    def steps():
        with profiler.op("moved", flops=1):
            yield

    with profiler.profile():
        moving = steps()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(next, moving).result()
        list(moving)
        x + x
    assert counts() == {"add": 1}


def test_a_block_that_began_before_the_start_hides_nothing():
    with profiler.op("early", flops=1):
        profiler.start()
        x + x
    assert counts() == {"add": 1}


@pytest.mark.parametrize("keyword", ["bytes_in", "bytes_out", "flops"])
@pytest.mark.parametrize("amount", [-1, math.nan, math.inf, "8", 1j, 1e19, pytest.param(10**400, id="huge")])
def test_a_bad_amount_is_named(keyword, amount):
    with pytest.raises(UsageError, match=f"^{keyword} is "):
        profiler.op("o", **{keyword: amount})
