"""The program that the core profiled to write version-1-recorded.json.

That file stands for old ones, so it is never made again. Only its folder and host name were changed.
"""

import sys
import threading

import numpy as np

from opprof import _native, profiler

a, b = np.ones((32, 64)), np.ones((64, 16))
rng = np.random.default_rng(0)


@profiler.op("step")
def step():
    with profiler.scope("forward"):
        return np.tanh(a @ b)


with profiler.profile(warmup=1, rerun=2, record_shape=True, record_peek=True, stack_depth=2):
    with profiler.scope("train"):
        for _ in range(3):
            step()
    rng.random(100)
    loader = threading.Thread(target=lambda: [a + a for _ in range(5)])
    loader.start()
    loader.join()

with open(sys.argv[1], "w") as file:
    file.write(_native.profile_json({threading.get_native_id(): "MainThread"}))
