"""What real calls record of their threads, the source of their data, and a lack of CPU."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from opprof import _native
from profiling import profiled

CACHES = {cache.level: cache.size_bytes for cache in _native.data_caches(0)}
needs_caches = pytest.mark.skipif(not 0 < CACHES.get(3, 0) <= 512 << 20, reason="needs an L3 of a usual size")


def far_share(profile, name, level):
    records = [record for record in profile.records if record.name == name]
    far_bytes = sum(record.counters.get(f"past_l{level}_bytes", 0) for record in records)
    return far_bytes / sum(record.bytes_in for record in records)


def multiply_each(matrices, passes):
    vector = np.ones(matrices[0].shape[1], np.float32)
    for _ in range(passes):
        for matrix in matrices:
            matrix @ vector


@needs_caches
@pytest.mark.parametrize("rows", [16, 512])
@pytest.mark.parametrize("offset", [0, 16, 2048, 4112])
def test_small_weights_that_are_streamed_come_from_memory(rows, offset):
    count = 2 * CACHES[3] // (rows * 512)
    buffer = np.zeros(count * rows * 512 + (1 << 17), np.uint8)
    weights = np.ndarray((count, rows, 128), np.float32, buffer, -buffer.ctypes.data % 65536 + offset)
    profile = profiled(lambda: multiply_each(list(weights), passes=2))
    assert far_share(profile, "matmul", 3) > 0.9


@needs_caches
@pytest.mark.parametrize(("name", "call"), [("add.reduce", np.add.reduce), ("negative", np.negative)])
def test_a_line_that_began_in_the_cache_is_seen_to_leave_it(name, call):
    rows = list(np.zeros((2 * CACHES[3] // 16384, 2048)))
    profile = profiled(lambda: [call(row) is None for row in [rows[0]] * 20 + rows])
    assert far_share(profile, name, 3) > 0.9


@needs_caches
def test_weights_that_fit_a_cache_come_from_it():
    weights = np.zeros((min(4 * CACHES[2], CACHES[3] // 2) // 65536, 128, 128), np.float32)
    profile = profiled(lambda: multiply_each(list(weights), passes=20))
    assert far_share(profile, "matmul", 3) < 0.06
    assert far_share(profile, "matmul", 2) > 0.9 or weights.nbytes < 2 * CACHES[2]
    assert far_share(profiled(lambda: multiply_each([weights[0]], passes=100)), "matmul", 2) < 0.02


@pytest.mark.parametrize("threads", [1, 2])
def test_products_record_the_threads_that_blas_had_at_the_call(threads):
    threadpoolctl = pytest.importorskip("threadpoolctl")
    linalg = pytest.importorskip("scipy.linalg")
    matrix = np.eye(100)

    def work():
        with threadpoolctl.threadpool_limits(threads):
            linalg.blas.dgemm(1.0, matrix @ matrix, matrix + 1)

    counters = {record.category + record.library: record.counters for record in profiled(work).records}
    for name in ("gemmnumpy", "gemmscipy"):
        assert (counters[name]["pool_threads"], counters[name]["pool_calls"]) == (threads, 1)
    assert "pool_calls" not in counters["elementwisenumpy"]


SHARES_ONE_CPU = """
import json, time
import numpy as np
from opprof import profiler

values = np.ones(100_000)
profiler.start()
began_s, began_cpu_s = time.perf_counter(), time.thread_time()
while time.thread_time() < began_cpu_s + 0.2:
    np.exp(values)
stopwatch = 1 - (time.thread_time() - began_cpu_s) / (time.perf_counter() - began_s)
profiler.stop()
print(json.dumps([stopwatch, profiler.result().contents.samples.threads[0].share_without_cpu]))
"""


def test_the_share_without_a_cpu_agrees_with_the_thread_clock():
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0))), sys.executable, "-c"]
    with subprocess.Popen([*pinned, "while True: pass"]) as rival:
        try:
            output = subprocess.check_output([*pinned, SHARES_ONE_CPU])
        finally:
            rival.kill()
    stopwatch, recorded = json.loads(output)
    assert stopwatch > 0.2
    assert recorded == pytest.approx(stopwatch, abs=0.15)
