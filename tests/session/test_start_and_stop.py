"""Starting, stopping and pausing, in every order."""

import asyncio
import contextlib
import inspect
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opprof import UsageError, profiler
from profiling import op_named, output_of
from session_helpers import counts, runs_of, thread_inside, x


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["start", "stop", "pause", "resume", "enter", "exit"]), max_size=12))
def test_any_order_of_calls_counts_as_the_reference_says(steps):
    profiler.start()
    profiler.stop()
    state, expected, joined, ends_with_blocks = "stopped", 0, 0, False
    blocks = []
    try:
        for step in steps:
            if step == "enter":
                blocks.append(profiler.profile())
                blocks[-1].__enter__()
                if state == "stopped":
                    state, expected, ends_with_blocks = "recording", 0, True
                joined += 1
            elif step == "exit" and blocks:
                blocks.pop().__exit__(None, None, None)
                if joined == 1 and ends_with_blocks:
                    state = "stopped"
                joined = max(0, joined - 1)
            elif step == "start":
                profiler.start()
                state, expected, ends_with_blocks = "recording", 0, ends_with_blocks and state != "stopped"
            elif step == "stop":
                profiler.stop()
                state, joined = "stopped", 0
            elif step in ("pause", "resume"):
                getattr(profiler, step)()
                if state != "stopped":
                    state = "paused" if step == "pause" else "recording"
            x + x
            expected += state == "recording"
            assert counts().get("add", 0) == expected
    finally:
        profiler.stop()


def test_before_any_start_nothing_happens_and_the_report_says_so():
    printed = output_of("""
        from opprof import profiler
        profiler.stop(), profiler.pause(), profiler.resume()
        with profiler.scope("s"), profiler.op("o"):
            pass
        print(len(profiler.report()))
    """)
    assert "recorded" in printed
    assert printed.endswith("\n1\n")


def test_a_nested_blocks_keywords_hold_until_it_ends():
    with profiler.profile(rerun=1, record_shape=True):
        x + x
        with profiler.profile(rerun=4):
            x * x
        x - x
    assert [runs_of(name) for name in ("add", "multiply", "subtract")] == [2, 5, 2]
    assert op_named(profiler.result(), "multiply").shapes[0].shape == (8,)


def test_blocks_in_two_threads_may_end_in_the_order_they_began():
    def second_block(wait):
        with profiler.profile():
            wait()
            return x * x

    with contextlib.ExitStack() as later, profiler.profile(rerun=2):
        x + x
        later.enter_context(thread_inside(second_block))
    x - x
    assert counts() == {"add": 1, "multiply": 1}
    assert (runs_of("add"), runs_of("multiply")) == (3, 1)


def test_a_start_inside_a_block_has_its_own_way():
    with profiler.profile(rerun=2):
        x + x
        profiler.start(rerun=5)
        x * x
    assert (counts(), runs_of("multiply")) == ({"multiply": 1}, 6)


@pytest.mark.parametrize("kind", [ValueError, KeyboardInterrupt, SystemExit])
def test_an_exception_passes_through_the_block_and_stops_it(kind):
    error = kind()
    with pytest.raises(kind) as caught, profiler.profile():
        x + x
        raise error
    x * x
    assert caught.value is error
    assert counts() == {"add": 1}


@pytest.mark.parametrize("decorate", [profiler.profile, profiler.profile(rerun=1)])
def test_a_decorated_function_is_profiled_afresh_at_each_outermost_call(decorate):
    @decorate
    def descend(depth, *, last="end"):
        """Adds on the way down."""
        x + x
        return descend(depth - 1, last=last) if depth else last

    assert (descend(5), descend(2, last=7)) == ("end", 7)
    x * x
    assert counts() == {"add": 3}
    assert (descend.__name__, descend.__doc__) == ("descend", "Adds on the way down.")
    assert str(inspect.signature(descend)) == "(depth, *, last='end')"


def test_a_decorated_coroutine_is_profiled_while_it_runs():
    @profiler.profile()
    async def step():
        await asyncio.sleep(0)
        return x + x

    assert asyncio.run(step())[3] == 6
    assert counts() == {"add": 1}


def numpy_op_that_waits(wait):
    return np.frompyfunc(wait, 1, 1)(21) * 2


def own_op_that_waits(wait):
    return profiler.op("held", flops=1, repeatable=True)(wait)(21) * 2


@pytest.mark.parametrize("work", [numpy_op_that_waits, own_op_that_waits])
@pytest.mark.parametrize("rerun", [0, 2])
@pytest.mark.parametrize("then", ["stop", "start", "stop start"])
def test_an_op_in_flight_on_another_thread_finishes_and_is_dropped(work, rerun, then):
    profiler.start(rerun=rerun)
    x + x
    with thread_inside(work) as results:
        for step in then.split():
            getattr(profiler, step)()
    assert results == [42]
    assert counts() == ({"add": 1} if then == "stop" else {})


def test_a_pause_holds_for_every_thread_and_stops_the_wall_clock():
    profiler.start()
    with thread_inside(lambda wait: (wait(), x * x)):
        x + x
        profiler.pause()
        paused = profiler.result()
    assert profiler.result().contents.session.wall_ns == paused.contents.session.wall_ns > 0
    profiler.resume()
    x - x
    assert counts() == {"add": 1, "subtract": 1}


def test_an_op_that_spans_a_pause_is_no_longer_than_the_wall_time():
    with profiler.profile(), profiler.op("step"):
        profiler.pause()
        sum(range(3_000_000))
        profiler.resume()
    profile = profiler.result()
    assert op_named(profile, "step").total_ns <= profile.contents.session.wall_ns


def test_a_result_does_not_change_afterwards():
    profiler.start()
    x + x
    early = profiler.result()
    x + x
    profiler.stop()
    late = profiler.result()
    profiler.start()
    assert (counts(early), counts(late), counts()) == ({"add": 1}, {"add": 2}, {})


def test_report_prints_the_top_and_returns_every_row(capsys):
    with profiler.profile():
        x + x, x + x, x * x
    header, *rows = profiler.report("Count", top=1)
    assert " ".join(header) == (
        "Name FileName Count TotalTime AvgTime MinTime MaxTime Input Output InOut Compute"
    )
    assert [(row[0], row[2]) for row in rows] == [("add", "2"), ("multiply", "1")]
    # Above the table, a line is named with whichever op took longest.
    table = capsys.readouterr().out.partition("TotalTime")[2]
    assert "add" in table
    assert "multiply" not in table


def test_an_unknown_sort_key_lists_the_valid_ones_and_profiling_goes_on():
    with profiler.profile():
        with pytest.raises(UsageError, match=r"Speed.*TotalTime.*Compute"):
            profiler.report("Speed", file=io.StringIO())
        x + x
    assert counts() == {"add": 1}
