import gc
import io
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
from unchanged import RERUNS, assert_once, assert_rerun, unchanged

from opprof import profiler
from profiling import output_of

# Past the 256 KiB from which NumPy reuses a temporary as the output.
A, B = np.random.default_rng(0).normal(size=(2, 100_000))


@pytest.mark.parametrize("rerun", [8, "auto"])
def test_expression_whose_temporaries_are_reused(rerun):
    def program():
        return [(A * B + A + B, -(A - B) * 2, (A * B) ** 2, abs(A + 1) / B) for _ in range(3)]

    profile = unchanged(program, warmup=2, rerun=rerun)
    if rerun != "auto":
        assert_rerun(profile, "add", "multiply", "negative", "divide")


def arrays_at_peak():
    tracemalloc.start()
    try:
        A * B + A + B
        return round(tracemalloc.get_traced_memory()[1] / A.nbytes)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("flags", [{}, RERUNS], ids=["once", "reruns"])
def test_temporaries_are_still_reused(flags):
    if arrays_at_peak() != 1:
        pytest.skip("this build of NumPy reuses no temporaries")
    with profiler.profile(**flags):
        assert arrays_at_peak() == 1
    assert {op.name: op.calls for op in profiler.result().ops} == {"multiply": 1, "add": 2}


@pytest.mark.parametrize("rerun", [0, 8, "auto"])
def test_no_reference_is_kept(rerun):
    def program():
        a, index = np.ones(8), np.arange(2)
        for _ in range(50):
            result = a + a
            np.add(a, 1, out=a)
            a[index] = np.concatenate([a, result])[:2]
            try:  # noqa: SIM105 (`suppress` would hold the traceback)
                np.mean(a, axis=3)
            except ValueError:
                pass
        counts = [sys.getrefcount(each) for each in (a, index, result)]
        a.resize(16)
        result.resize(3)
        alive = weakref.ref(index)
        del index
        return counts, a, result, alive()

    gc.disable()
    try:
        assert unchanged(program, rerun=rerun).ops
    finally:
        gc.enable()


def test_resize_still_refuses_an_array_that_is_shared():
    with profiler.profile(**RERUNS):
        a = np.ones(8)
        view = a[:2]
        with pytest.raises(ValueError, match="resize"):
            a.resize(16)
    assert view.base is a


def test_memory_map(tmp_path):
    path = tmp_path / "mapped"

    def program():
        mapped = np.memmap(path, "f8", "w+", shape=100)
        mapped += 1
        plain = np.asarray(mapped)
        plain *= 3
        plain[::2] -= A[:50]
        plain.sort()
        mapped.flush()
        return path.read_bytes()

    profile = unchanged(program)
    assert_once(profile, "add", "operands")
    assert_rerun(profile, "multiply", "sort")


def test_files_are_read_and_written_once(tmp_path):
    path = tmp_path / "data"

    def program():
        text = io.StringIO()
        with path.open("wb") as file:
            A[:4].tofile(file)
            np.save(file, B[:4])
            np.savetxt(text, A[:4])
        with path.open("rb") as file:
            read = np.fromfile(file, count=2), np.fromfile(file, count=2), np.load(file)
        return read, path.read_bytes(), text.getvalue(), np.loadtxt(io.StringIO(text.getvalue()))

    profile = unchanged(program)
    assert_once(profile, "tofile", "unsafe")
    assert_once(profile, "fromfile", "unsafe")


def test_one_element_of_a_large_array_is_not_worth_a_copy():
    def program():
        a = np.zeros(1_000_000)
        np.add.at(a, [5], 1)
        a[7] = 2
        return a

    profile = unchanged(program)
    assert_once(profile, "add.at", "scratch")
    assert_rerun(profile, "setitem")


def outputs_seen_by_numpy(out):
    """The layout, address and values of `out` at the start of each run of `np.cumsum`."""
    seen = []

    def trace(frame, event, argument):
        if event == "call" and frame.f_code.co_name == "cumsum":
            given = frame.f_locals["out"]
            seen.append((given.strides, given.ctypes.data, given.tobytes()))

    with profiler.profile(**RERUNS):
        sys.setprofile(trace)
        try:
            np.cumsum(out, 0, out=out)
        finally:
            sys.setprofile(None)
    return seen


@pytest.mark.parametrize(
    "view", [lambda a: a, lambda a: a.T, lambda a: a[1::2, ::3], lambda a: a[::-1, 5:], lambda a: a[:, 3]]
)
def test_scratch_has_the_strides_alignment_and_values_of_the_output(view):
    out = view(A[:2400].reshape(40, 60).copy())
    before = out.tobytes()
    *extra_runs, own = outputs_seen_by_numpy(out)
    assert own == (out.strides, out.ctypes.data, before)
    assert len(extra_runs) == RERUNS["warmup"] + RERUNS["rerun"]
    for strides, address, values in extra_runs:
        assert address != out.ctypes.data
        assert (strides, address % 64, values) == (out.strides, out.ctypes.data % 64, before)


WITH_LITTLE_MEMORY = """
    import resource
    import numpy as np
    from opprof import profiler

    a = np.ones(2**23)
    with profiler.profile(warmup=2, rerun=8, record_peek=1):
        a[:8] * 2
        profiler.result()
        with open("/proc/self/statm") as statm:
            used = int(statm.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + a.nbytes // 2, resource.RLIM_INFINITY))
        a += 1
        try:
            a - 1
        except MemoryError:
            print("no room")
    for op in sorted(profiler.result().ops, key=lambda op: op.name):
        if op.name != "getitem":
            print(op.name, op.runs, *op.once, op.peek_bytes_per_second is not None)
    print(a.min(), a.max())
"""


def test_scratch_and_probe_that_cannot_be_had():
    lines = output_of(WITH_LITTLE_MEMORY).splitlines()
    assert lines == [
        "no room",
        "add 1 scratch False",
        "multiply 9 True",
        "subtract 1 scratch False",
        "2.0 2.0",
    ]
