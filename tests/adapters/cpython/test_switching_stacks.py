"""User ops and scopes in greenlets, tasks and deep recursion."""

import asyncio
import sys
import time
import warnings

import numpy as np
import pytest

from opprof import profiler
from profiling import op_named, output_of, profiled

x = np.arange(8.0)


@pytest.mark.parametrize("start", ["", "profiler.start()", "profiler.start(warmup=1, rerun=2)"])
@pytest.mark.unsanitized
def test_greenlets_switch_inside_a_decorated_op(start):
    pytest.importorskip("greenlet")
    source = f"""
        import greenlet
        from opprof import profiler
        main = greenlet.getcurrent()
        @profiler.op("nap", repeatable=True)
        def nap(number):
            main.switch()
            return number
        {start}
        results = []
        waiting = [greenlet.greenlet(lambda n=n: results.append(nap(n))) for n in range(4)]
        while waiting := [task for task in waiting if not task.dead]:
            for task in waiting:
                task.switch()
        print(results, [op.calls for op in profiler.result().ops])
    """
    assert output_of(source) == f"[0, 1, 2, 3] {[4] if start else []}\n"


@pytest.mark.unsanitized
def test_another_greenlets_warning_is_heard_during_an_extra_run():
    greenlet = pytest.importorskip("greenlet")
    main = greenlet.getcurrent()

    @profiler.op("nap", repeatable=True)
    def nap():
        warnings.warn("from the op", stacklevel=1)
        main.switch()

    with warnings.catch_warnings(record=True) as heard, profiler.profile(rerun=1):
        warnings.simplefilter("always")
        task = greenlet.greenlet(nap)
        task.switch()
        warnings.warn("from outside", stacklevel=1)
        while not task.dead:
            task.switch()
    assert [str(warning.message) for warning in heard] == ["from outside", "from the op"]


@pytest.mark.parametrize("start", ["", "profiler.start()"])
@pytest.mark.parametrize("block", ["op('down')", "op('down', flops=1)", "scope('down')"])
def test_a_decorated_function_recurses_as_deep_as_under_any_decorator(start, block):
    # On 3.10 each Python call takes C stack, and 10,000 levels overflow it under any decorator.
    depth = 10_000 if sys.version_info >= (3, 11) else 5000
    source = f"""
        import functools, sys
        from opprof import profiler
        sys.setrecursionlimit(100_000)
        def plainly(function):
            return lambda *args, **kwargs: function(*args, **kwargs)
        {start}
        for decorate in (plainly, profiler.{block}):
            @decorate
            def down(depth):
                return depth and 1 + down(depth - 1)
            print(down({depth}))
    """
    assert output_of(source) == f"{depth}\n{depth}\n"


async def hold(name, seconds=0.05, **cost):
    """Gives how long the op was open, at least."""
    with profiler.op(name, **cost):
        began_ns = time.perf_counter_ns()
        await asyncio.sleep(seconds)
        return time.perf_counter_ns() - began_ns


def record_named(profile, name):
    (record,) = (record for record in profile.records if record.name == name)
    return record


@pytest.mark.parametrize("cost", [{}, {"bytes_in": 8}])
def test_overlapping_ops_each_keep_their_time_and_share_the_threads(cost):
    async def main():
        with profiler.op("both"):
            return await asyncio.gather(hold("first", **cost), hold("second", **cost))

    with profiler.profile():
        held_ns = asyncio.run(main())
    profile = profiler.result()
    records = [record_named(profile, name) for name in ("first", "second")]
    for record, least_ns in zip(records, held_ns, strict=True):
        assert 0.99 * least_ns <= record.total_ns <= profile.wall_ns
        # Its own time leaves out the recording of the other op, which a busy machine can stretch.
        assert 0.75 * least_ns <= record.self_ns <= record.total_ns
        assert 0.49 * record.self_ns <= record.program_ns < record.self_ns
    both = record_named(profile, "both")
    assert sum(record.program_ns for record in profile.records) == pytest.approx(both.total_ns, rel=0.01)
    assert both.total_ns <= profile.wall_ns


def test_a_task_that_outlives_the_op_it_began_in_keeps_its_time():
    async def main():
        with profiler.op("spawner"):
            task = asyncio.create_task(hold("task"))
            await asyncio.sleep(0.04)
            ending_ns = time.perf_counter_ns()
        recording_ns = time.perf_counter_ns() - ending_ns
        return await task, recording_ns

    with profiler.profile():
        held_ns, recording_ns = asyncio.run(main())
    profile = profiler.result()
    # Its own time leaves out the recording of the other op, which a busy machine can stretch.
    assert record_named(profile, "task").self_ns >= 0.99 * (held_ns - recording_ns)
    assert sum(record.program_ns for record in profile.records) <= profile.wall_ns


def test_ops_in_overlapping_relays_are_counted_once():
    async def work(name):
        with profiler.op(name):
            for _ in range(100):
                x + x
                await asyncio.sleep(0)

    async def main():
        await asyncio.gather(*map(work, "abc"))

    profile = profiled(lambda: asyncio.run(main()))
    assert op_named(profile, "add").calls == 300
    assert all(record.self_ns > 0 for record in profile.records)
    assert sum(record.program_ns for record in profile.records) <= profile.wall_ns
