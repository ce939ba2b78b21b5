"""Recording takes nothing from the program's heap, and leaves the program's allocator alone."""

import ctypes

import pytest

from opprof.system.installed import installed
from profiling import run_python

HEAP_GROWTH = """
import ctypes
import numpy as np
from opprof import profiler

class Info(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f used g h".split()]

mallinfo = ctypes.CDLL(None).mallinfo2
mallinfo.restype = Info

def in_use():
    return mallinfo().used + mallinfo().mapped

x = np.ones(8)
with profiler.profile(record_timeline=1, record_memory=1):
    before = in_use()
    for step in range(3000):
        with profiler.scope(f"step {step}"), profiler.op(f"op {step}"):
            x + x
    growth = in_use() - before
print(growth, len(profiler.result().records))
"""


def test_records_take_nothing_from_malloc():
    if not hasattr(ctypes.CDLL(None), "mallinfo2"):
        pytest.skip("this C library has no mallinfo2")
    with open(installed("libopprof.so"), "rb") as library:
        if b"libstdc++.so" in library.read():
            pytest.skip("this build shares the program's C++ runtime, and so its heap")
    done = run_python("-c", HEAP_GROWTH)
    growth, records = map(int, done.stdout.split())
    assert records >= 6000
    # The records take 9 MB. What is left is Python's own, for the modules that the loop imports.
    assert growth < 200_000


def test_the_program_keeps_its_own_operator_new():
    for library in ("libopprof.so", "libopprof_ggml.so"):
        with open(installed(library), "rb") as file:
            if b"libstdc++.so" in file.read():
                pytest.skip("this build shares the program's C++ runtime")
        assert not hasattr(ctypes.CDLL(installed(library)), "_Znwm")
