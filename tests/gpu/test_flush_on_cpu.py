"""`flush_cache` and `sync` on the host. The core's tests hold the order of flushes and runs."""

import numpy as np

from profiling import only_op, output_of, profiled


def test_a_flush_changes_no_result_and_leaves_no_time_marked_warm():
    values = np.arange(100.0)
    profile = profiled(lambda: np.add(values, 1, out=values), rerun=1, flush_cache=1)
    (add,) = profile.ops
    assert (values == np.arange(1.0, 101.0)).all()
    assert (add.runs, add.warm_calls or 0, profile.flags["flush_cache"]) == (2, 0, 1)
    assert profile.notes == ("The caches of cpu were flushed before each timed run.",)


def test_a_flush_has_real_pages_of_twice_the_largest_cache():
    program = """
        import numpy as np
        from opprof import _native, profiler

        def resident_bytes():
            return int(next(line for line in open("/proc/self/status") if "VmRSS" in line).split()[1]) << 10

        before = resident_bytes()
        with profiler.profile(flush_cache=1):
            np.ones(8)
        print((resident_bytes() - before) / (_native.largest_cache_bytes() or 64 << 20))
    """
    assert float(output_of(program)) >= 1.95


def test_sync_makes_no_difference_to_the_host():
    values = np.ones(8)
    assert only_op(lambda: values + values, sync=1).runs == 1
