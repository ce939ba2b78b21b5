"""`record_memory` with NumPy, against tracemalloc and against the arrays' own sizes."""

import io
import json
import pickle
import sys
import threading
import tracemalloc

import numpy as np
import pytest

from opprof import Profile, ProfileFileError, UsageError, profiler
from profiling import output_of, profiled

MB = 1_000_000


def sites_of(profile):
    return {site.op: site for site in profile.memory.sites}


def temporaries():
    x = np.ones(MB)
    return (x + x + x) * (x - 1) + np.sqrt(x)


def sorting():
    x = np.arange(MB)[::-1] % 1000
    return np.unique(x), np.argsort(x), np.concatenate([x, x])


def growing():
    x = np.zeros(1000)
    x.resize(MB, refcheck=False)
    return x, np.fromiter(range(100_000), float)


def algebra():
    x = np.eye(600)
    return pickle.loads(pickle.dumps((x @ x)[:5])), np.fft.rfft(x), np.pad(x, 50)


@pytest.mark.parametrize("program", [temporaries, sorting, growing, algebra])
@pytest.mark.parametrize("flags", [{}, {"warmup": 1, "rerun": 2, "record_peek": 1}], ids=["once", "rerun"])
def test_the_peak_is_that_of_an_unprofiled_run_by_tracemalloc(program, flags):
    program()
    tracemalloc.start()
    program()
    traced_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    memory = profiled(program, record_memory=1, **flags).memory
    assert memory.peak_bytes == pytest.approx(traced_bytes, rel=0.01)
    assert sum(site.at_peak_bytes for site in memory.sites) == memory.peak_bytes
    assert max(most for most, _ in memory.of().steps) == memory.peak_bytes


def test_each_op_and_line_has_what_it_allocated_held_at_the_peak_and_kept():
    before = np.ones(MB)
    with profiler.profile(record_memory=1):
        line = sys._getframe().f_lineno
        kept = np.zeros(1000)
        for _ in range(3):
            np.negative(before)
        del before
        late = np.empty(500)
    sites = sites_of(profiler.result())
    figures = {
        op: (s.stack[0].line - line, s.allocated_bytes, s.at_peak_bytes, s.at_end_bytes)
        for op, s in sites.items()
    }
    assert figures == {
        "zeros": (1, kept.nbytes, 8000, 8000),
        "negative": (3, 24 * MB, 8 * MB, 0),
        "empty": (5, late.nbytes, 0, 4000),
    }


def test_an_allocation_outside_any_op_has_its_line():
    saved = pickle.dumps(np.ones(10), protocol=2)
    (site,) = (site for site in profiled(lambda: pickle.loads(saved), record_memory=1).memory.sites)
    assert (site.op, site.stack[0].file) == (None, __file__)
    assert site.allocated_bytes >= 80


def test_text_is_read_without_the_gil(tmp_path):
    path = tmp_path / "numbers.txt"
    path.write_text("1 " * 50_000)
    results = []
    memory = profiled(lambda: results.append(np.fromfile(path, sep=" ")), record_memory=1).memory
    assert sum(site.at_end_bytes for site in memory.sites) == results[0].nbytes == 400_000


def test_a_thread_from_before_the_start_counts():
    go, kept = threading.Event(), []
    thread = threading.Thread(target=lambda: go.wait() and kept.append(np.empty(1000)))
    thread.start()
    with profiler.profile(record_memory=1):
        kept.append(np.zeros(500))
        go.set()
        thread.join()
    assert profiler.result().memory.peak_bytes == 12_000


def test_a_block_may_turn_it_on_inside_a_session():
    with profiler.profile():
        np.empty(MB)
        with profiler.profile(record_memory=1):
            kept = np.empty(100)
        del kept
    (site,) = profiler.result().memory.sites
    assert (site.allocated_bytes, site.at_end_bytes) == (800, 0)


def test_a_failed_allocation_raises_as_ever_and_counts_nothing():
    with profiler.profile(record_memory=1):
        x = np.zeros(10)
        with pytest.raises(MemoryError):
            np.empty(1 << 58)
        with pytest.raises(MemoryError):
            x.resize(1 << 58, refcheck=False)
    memory = profiler.result().memory
    assert (memory.peak_bytes, sum(site.at_end_bytes for site in memory.sites)) == (80, 80)


def test_arrays_keep_numpys_allocator_and_outlive_a_stop_and_a_fork():
    printed = output_of("""
        import os, sys
        import numpy as np
        from opprof import profiler
        core = sys.modules.get("numpy._core.multiarray") or sys.modules["numpy.core.multiarray"]
        with profiler.profile(record_memory=1):
            early, late, last = np.ones(1000), np.ones(1000), np.ones(10)
            print(core.get_handler_name(), core.get_handler_name(early), flush=True)
            if os.fork() == 0:
                del early
                kept = np.empty(5)
                print(profiler.result().memory.peak_bytes, flush=True)
                os._exit(0)
            os.wait()
        early.resize(2000, refcheck=False)
        del early
        with profiler.profile(record_memory=1):
            del late
            np.empty(3)
        print(profiler.result().memory.peak_bytes, last.sum())
    """)
    assert printed.split() == ["default_allocator", "default_allocator", "40", "24", "10.0"]


def test_the_record_does_not_grow_with_the_calls():
    def loop():
        for _ in range(100_000):
            np.empty(4)

    usage = profiled(loop, record_memory=1).memory.of()
    assert [(site.allocated_blocks, site.at_peak_blocks) for site in usage.sites] == [(100_000, 1)]
    assert len(usage.steps) <= 2048


@pytest.fixture
def profile():
    def program():
        return np.empty(3000), np.zeros(1000)

    return profiled(program, record_memory=1)


def test_the_report_gives_rows_and_groups_and_is_printed_with_the_table(profile):
    stream = io.StringIO()
    header, *rows = profile.report_memory(file=stream)
    assert header[:3] == ["Name", "FileName", "AtPeak"]
    assert [(row[0], row[2]) for row in rows] == [("empty", "24000"), ("zeros", "8000")]
    assert [(row[0], row[2]) for row in profile.report_memory(by="line", file=stream)[1:]] == [
        ("empty, zeros", "32000")
    ]
    stream = io.StringIO()
    profile.report(file=stream)
    assert "a peak of 32.0 kB" in stream.getvalue()
    for options in ({"sort_key": "Size"}, {"by": "shape"}):
        with pytest.raises(UsageError, match="give one of"):
            profile.report_memory(**options)


def test_without_the_flag_there_is_no_record():
    profile = profiled(lambda: np.ones(3))
    assert profile.memory is None
    with pytest.raises(UsageError, match="record_memory=1"):
        profile.report_memory()


def test_the_section_is_checked_and_survives_a_save(profile):
    document = json.loads(profile.to_json())
    site = document["memory"]["devices"][0]["sites"][0]
    site["later"] = [1]
    loaded = Profile.from_json(json.dumps(document))
    assert loaded.memory.sites[0].source == profile.memory.sites[0].source
    assert json.loads(loaded.to_json())["memory"] == document["memory"]
    site["stack"] = [99]
    with pytest.raises(ProfileFileError, match=r"memory.devices\[0\].sites\[0\].stack\[0\] is 99"):
        Profile.from_json(json.dumps(document))


def test_the_plot_names_the_peak_and_what_was_alive(profile, tmp_path):
    pytest.importorskip("matplotlib")
    profile.plot_memory(tmp_path / "memory.svg")
    drawn = (tmp_path / "memory.svg").read_text()
    assert "a peak of 32.0 kB" in drawn
    assert "empty test_live_memory.py:" in drawn
