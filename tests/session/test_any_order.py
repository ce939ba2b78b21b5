"""Starts, stops, blocks, threads, greenlets, tasks, forks and interruptions, in any order."""

import asyncio
import contextlib
import multiprocessing.process
import os
import posix
import signal
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from hook_pointers import M_ML, ML_METH, pointers, word
from opprof import profiler
from session_helpers import PATIENCE_S, counts, wait_until, x

greenlet = pytest.importorskip("greenlet")
ndimage = pytest.importorskip("scipy.ndimage")

# Python drops an interruption that lands in a finalizer.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@profiler.op("decorated")
def decorated(switch):
    switch()
    return x * x


def in_blocks(switch):
    with profiler.scope("scope"), profiler.op("block"):
        switch()
        return x - 1


def compiled(switch):
    switch()
    return ndimage.uniform_filter1d(x, 3)


# Each piece of work may switch to another greenlet halfway. Its value is the one without the profiler.
WORK = {
    lambda switch: (switch(), x + x)[1]: {"add": 1},
    decorated: {"decorated": 1, "multiply": 1},
    in_blocks: {"block": 1, "subtract": 1},
    compiled: {"ndimage.uniform_filter1d": 1},
}
COUNTED = {name for calls in WORK.values() for name in calls}
VALUES = {work: work(lambda: None).tobytes() for work in WORK}


def here(work):
    return [work(lambda: None)]


def on_threads(work):
    values, both = [], threading.Barrier(2, timeout=PATIENCE_S)
    threads = [threading.Thread(target=lambda: values.append(work(both.wait))) for _ in range(2)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    return values


def on_greenlets(work):
    main = greenlet.getcurrent()
    greenlets = [greenlet.greenlet(lambda: work(main.switch)) for _ in range(2)]
    for each in greenlets:
        each.switch()
    return [each.switch() for each in greenlets]


def in_tasks(work):
    async def task():
        with profiler.scope("task"):
            await asyncio.sleep(0)
            return work(lambda: None)

    async def both():
        return await asyncio.gather(task(), task())

    return asyncio.run(both())


def interrupted(function, at_step):
    """Raises KeyboardInterrupt at the nth point where Python looks for signals. True if it came to that."""
    steps = iter(range(at_step, -1, -1))

    def count_down(_frame, event, argument):
        # From 3.14 a lock's `__enter__` has this event. An error there would leave `threading`'s held.
        is_entering = event == "c_return" and argument.__name__ == "__enter__"
        if event in ("call", "c_return") and not is_entering and next(steps) == 0:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        sys.setprofile(count_down)
        try:
            function()
        finally:
            sys.setprofile(None)
    return next(steps, None) is None


def recorded():
    return {name: calls for name, calls in counts().items() if name in COUNTED}


def sampler_threads():
    names = []
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            names.append((task / "comm").read_text())
    return sum(name.startswith("opprof") for name in names)


def process_state():
    return {
        **pointers(),
        # A stop swaps in a copy of this list for a moment, and an interrupted one may leave the copy there.
        "finders": list(sys.meta_path),
        "compiled": word(word(id(ndimage._nd_image.uniform_filter1d), M_ML), ML_METH),
        "process": dict(vars(multiprocessing.process.BaseProcess)),
        "exit": os._exit,
        "signal": signal.getsignal(signal.SIGTERM),
    }


def assert_nothing_is_left(before):
    assert process_state() == before
    # A thread that has been joined stays in /proc for a moment.
    wait_until(lambda: not sampler_threads())
    other = threading.Thread(target=profiler.stop, daemon=True)
    other.start()
    other.join(PATIENCE_S)
    assert not other.is_alive(), "the session's lock is still held"


class Session(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.before = process_state()
        self.open_blocks, self.joined_blocks = [], []
        self.start()
        self.stop()

    def began(self, by_block):
        self.is_running, self.is_paused, self.ends_with_blocks = True, False, by_block
        self.expected = Counter()

    @rule()
    def start(self):
        profiler.start()
        self.began(by_block=getattr(self, "is_running", False) and self.ends_with_blocks)

    @rule()
    def stop(self):
        profiler.stop()
        self.is_running, self.joined_blocks = False, []

    @rule(is_paused=st.booleans())
    def pause_or_resume(self, is_paused):
        (profiler.pause if is_paused else profiler.resume)()
        self.is_paused = is_paused

    @rule(
        flags=st.sampled_from([{}, {"rerun": 2}, {"sample_rate": 0}, {"sample_rate": 5000}, {"own": "all"}])
    )
    def enter_block(self, flags):
        block = profiler.profile(**flags)
        block.__enter__()
        self.open_blocks.append(block)
        self.joined_blocks.append(block)
        if not self.is_running:
            self.began(by_block=True)

    @precondition(lambda self: self.open_blocks)
    @rule(which=st.integers(0, 3))
    def leave_block(self, which):
        block = self.open_blocks.pop(which % len(self.open_blocks))
        block.__exit__(None, None, None)
        if block in self.joined_blocks:
            self.joined_blocks.remove(block)
            self.is_running = bool(self.joined_blocks) or not self.ends_with_blocks

    @rule(works=st.permutations(list(WORK)), run=st.sampled_from([here, on_threads, on_greenlets, in_tasks]))
    def work(self, works, run):
        for work in works:
            values = run(work)
            assert [value.tobytes() for value in values] == [VALUES[work]] * (1 if run is here else 2)
            for _ in values if self.is_running and not self.is_paused else ():
                self.expected.update(WORK[work])

    @precondition(lambda self: self.is_running)
    @rule()
    def fork(self):
        if (child := os.fork()) == 0:
            try:
                self.expected = Counter()
                self.work(WORK, here)
                self.stop()
                self.the_counts_are_exact()
                self.off_means_off()
                posix._exit(0)
            finally:
                posix._exit(1)
        assert os.waitpid(child, 0)[1] == 0

    @rule(step=st.integers(0, 100))
    def interrupt_a_stop(self, step):
        interrupted(profiler.stop, step)
        self.stop()

    @rule(step=st.integers(0, 5000))
    def interrupt_a_start(self, step):
        interrupted(profiler.start, step)
        self.stop()
        if not recorded():
            self.expected = Counter()

    @rule(step=st.integers(0, 500))
    def interrupt_a_result(self, step):
        interrupted(profiler.result, step)

    @invariant()
    def the_counts_are_exact(self):
        assert recorded() == dict(self.expected)

    @precondition(lambda self: not self.is_running)
    @invariant()
    def off_means_off(self):
        assert_nothing_is_left(self.before)

    def teardown(self):
        self.stop()
        self.off_means_off()


@pytest.mark.parametrize("runs", [15, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.unsanitized
def test_any_order(runs):
    run_state_machine_as_test(Session, settings=settings(max_examples=runs, stateful_step_count=25))


def test_a_stop_that_is_interrupted_anywhere_is_completed_by_the_next(tmp_path):
    before = process_state()
    for step in range(10_000):
        profiler.profile(output=tmp_path / "run.json").__enter__()
        wait_until(sampler_threads)
        was_interrupted = interrupted(profiler.stop, step)
        profiler.stop()
        assert_nothing_is_left(before)
        if not was_interrupted:
            break
    assert 20 < step < 9_999
