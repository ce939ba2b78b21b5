"""The time outside ops, in real programs. Work is sized in CPU time, so a busy machine only adds samples."""

import asyncio
import gc
import hashlib
import importlib
import sys
import threading
import time
from collections import Counter

import numpy as np
import pytest

from opprof import profiler
from opprof.session import sampling
from profiling import output_of, profiled

pytestmark = pytest.mark.skipif(sampling.why_not() is not None, reason="this system forbids sampling")

x = np.arange(8.0)


def repeat(step, cpu_seconds=0.15):
    until = time.thread_time() + cpu_seconds
    while time.thread_time() < until:
        step()


def entries(profile):
    return profile.contents.samples.entries


def main_kind(profile, function):
    """What `function` did most, apart from waiting for a CPU."""
    times = Counter()
    for entry in entries(profile):
        if entry.stack and entry.stack[0].function == function.__name__ and entry.kind != "descheduled":
            times[entry.kind] += entry.ns
    return times.most_common(1)[0][0]


def interpret():
    total = 0
    for number in range(20_000):
        total += number * number % 7


def hash_slowly():
    hashlib.pbkdf2_hmac("sha256", b"word", b"salt", 200_000)


def collect():
    gc.collect()


def sleep():
    time.sleep(0.1)


def test_each_kind_is_told():
    garbage = [[number] for number in range(200_000)]
    profile = profiled(lambda: (repeat(interpret), repeat(hash_slowly), repeat(collect), sleep(), garbage))
    kinds = [main_kind(profile, function) for function in (interpret, hash_slowly, collect, sleep)]
    assert kinds == ["python", "native", "gc", "wait"]


def test_an_import_is_on_the_line_that_asked_for_it(tmp_path, monkeypatch):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "slow_to_import.py").write_text("import time\ntime.sleep(0.1)\n")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")

    def load():
        importlib.import_module("slow_to_import")
        del sys.modules["slow_to_import"]

    for own in ("other", "slow_to_import"):
        assert main_kind(profiled(load, own=own), load) == "import"


def test_text_that_a_package_runs_as_it_is_imported_is_no_line_of_a_command(tmp_path):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "runs_text.py").write_text("exec('\\n' * 99 + 'import time; time.sleep(0.2)')\n")
    command = """\
        from opprof import profiler
        with profiler.profile():
            import runs_text
        entries = [entry for entry in profiler.result().contents.samples.entries if entry.stack]
        longest = max(entries, key=lambda entry: entry.ns)
        print(longest.kind, longest.stack[0].line, any(entry.stack[0].line == 100 for entry in entries))
    """
    assert output_of(command, cwd=folder).split() == ["import", "3", "False"]


def test_ops_and_samples_add_up_to_the_wall_time():
    profile = profiled(lambda: (repeat(lambda: x + x), sleep()))
    (thread,) = (thread for thread in profile.contents.samples.threads if thread.ops_ns)
    assert thread.ops_ns == sum(record.program_ns for record in profile.records)
    sampled_ns = sum(entry.ns for entry in entries(profile) if entry.thread == thread.thread)
    assert 0.8 * profile.wall_ns < thread.ops_ns + sampled_ns <= profile.wall_ns


def test_short_calls_are_not_missed():
    def recurse(depth):
        return 1 if depth < 2 else recurse(depth - 1) + recurse(depth - 2)

    def numbers():
        yield from range(5_000)

    def work():
        repeat(lambda: recurse(18))
        repeat(lambda: sorted(numbers(), key=lambda number: -number))

    profile = profiled(work, stack_depth=40, sample_rate=1000)
    inside = [entry for entry in entries(profile) if "repeat" in [frame.function for frame in entry.stack]]
    assert sum(entry.ns for entry in inside) > 0.8 * profile.wall_ns
    # A torn walk that was believed would show a call that the program never makes.
    callers = {"recurse": {"recurse", "<lambda>"}, "numbers": {"<lambda>"}, "repeat": {"work"}}
    for entry in inside:
        for frame, caller in zip(entry.stack, entry.stack[1:], strict=False):
            assert caller.function in callers.get(frame.function, {caller.function})


def test_code_that_is_freed_never_lends_its_name_to_other_code():
    def compile_and_run():
        number = next(numbers)
        source = "\n" * (number % 50) + "for _ in range(2000): pass"
        exec(compile(source, f"made_{number % 50 + 1}.py", "exec"), {})

    numbers = iter(range(10**9))
    profile = profiled(lambda: repeat(compile_and_run, 0.4), sample_rate=2000)
    frames = {entry.stack[0] for entry in entries(profile) if entry.stack}
    made = [frame for frame in frames if frame.file.startswith("made_") and frame.line > 0]
    assert made
    assert [frame.file for frame in made] == [f"made_{frame.line}.py" for frame in made]


def test_other_threads_are_sampled_and_outlive_their_end():
    def work():
        threads = [threading.Thread(target=target) for target in (sleep, lambda: repeat(hash_slowly))]
        threads += [threading.Thread(target=int) for _ in range(200)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    profile = profiled(work, sample_rate=1000)
    assert (main_kind(profile, sleep), main_kind(profile, hash_slowly)) == ("wait", "native")


def test_threads_that_ran_ops_are_listed_before_idle_and_ended_ones():
    has_added, may_end = threading.Event(), threading.Event()
    # The system's ids rise, so these two are in the wrong order by those.
    idle = threading.Thread(target=may_end.wait, name="idle", daemon=True)
    adder = threading.Thread(
        target=lambda: (x + x, has_added.set(), may_end.wait()), name="adder", daemon=True
    )
    ended = threading.Thread(target=sleep)
    idle.start()
    with profiler.profile(sample_rate=1000):
        adder.start()
        ended.start()
        ended.join()
        has_added.wait()
        x + x
    names = [thread.name for thread in profiler.result().threads]
    may_end.set()
    assert names[:2] == ["MainThread", "adder"]
    assert names.index("idle") < names.index("ended threads")


def test_a_pause_is_not_sampled():
    with profiler.profile():
        profiler.pause()
        sleep()
        profiler.resume()
        repeat(interpret, 0.05)
    assert "sleep" not in {frame.function for entry in entries(profiler.result()) for frame in entry.stack}


def test_a_scope_with_no_op_keeps_its_time_and_its_samples():
    async def task():
        sleep()

    with profiler.profile():
        for _ in range(2):
            with profiler.scope("step"), profiler.scope("load"):
                asyncio.run(task())
    profile = profiler.result()
    scopes = {scope.path: scope for scope in profile.scopes}
    assert scopes["step", "load"].calls == scopes["step",].calls == 2
    assert 0.199e9 <= scopes["step", "load"].wall_ns <= scopes["step",].wall_ns <= profile.wall_ns
    asleep = [entry for entry in entries(profile) if entry.stack and entry.stack[0].function == "sleep"]
    assert {entry.scope for entry in asleep} == {("step", "load")}


def test_the_timeline_has_the_samples():
    assert not profiled(sleep).contents.samples.spans
    samples = profiled(sleep, record_timeline=1).contents.samples
    kinds = {samples.entries[index].kind for track in samples.spans for index in track.entries}
    assert "wait" in kinds


def test_a_rate_of_zero_samples_nothing():
    assert profiled(sleep, sample_rate=0).contents.samples is None
