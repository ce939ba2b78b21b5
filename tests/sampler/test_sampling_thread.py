"""The program must not be able to tell that the sampling thread is there."""

import platform

import pytest

from opprof.session import sampling
from profiling import output_of

pytestmark = pytest.mark.skipif(sampling.why_not() is not None, reason="this system forbids sampling")

PRELUDE = """
        import os, signal, time, warnings
        from opprof import profiler
        def threads():
            return len(os.listdir("/proc/self/task"))
        def has_waited():
            # The sampling thread may get no CPU for the whole of one sleep.
            for _ in range(300):
                time.sleep(0.1)
                if any(line.budget.get("wait") for line in profiler.result().lines):
                    return True
            return False
"""


def run(source):
    return output_of(PRELUDE + source, env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}).split()


def test_the_thread_exists_only_while_it_is_needed():
    source = """
        counts = set()
        for _ in range(30):
            profiler.start()
            profiler.start()
            running = threads()
            profiler.stop()
            counts.add((running, threads()))
        print(*counts.pop(), len(counts))
        with profiler.profile(sample_rate=0):
            print(threads())
            with profiler.profile(sample_rate=100):
                print(threads())
            print(threads())
    """
    assert run(source) == ["2", "1", "0", "1", "2", "1"]


def test_a_fork_gives_no_warning_and_both_sides_go_on_sampling():
    source = """
        import logging  # It has hooks for a fork that are written in Python.
        profiler.start()
        os.register_at_fork(after_in_parent=lambda: sum(number for number in range(1000)))
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            for turn in range(20):
                if (child := os.fork()) == 0:
                    os._exit(0 if threads() == 2 and (turn > 0 or has_waited()) else 1)
                assert os.waitpid(child, 0)[1] == 0
        print(len(heard), threads())
        profiler.start()
        print(has_waited())
    """
    assert run(source) == ["0", "2", "True"]


def test_it_takes_no_signal_and_no_file_descriptor():
    source = """
        reader, writer = os.pipe()
        profiler.flags.sample_rate = 10_000
        profiler.start()
        numbers = set()
        for _ in range(30_000):
            numbers.add(number := os.dup(reader))
            os.close(number)
        os.close(writer)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.kill(os.getpid(), signal.SIGUSR1)
        print(len(numbers), os.read(reader, 1), signal.sigwait([signal.SIGUSR1]) == signal.SIGUSR1)
    """
    if tuple(map(int, platform.release().split(".")[:2])) < (5, 9):
        pytest.skip("a thread has its own descriptors from Linux 5.9")
    assert run(source) == ["1", "b''", "True"]


def test_a_program_may_end_while_it_is_sampled():
    source = """
        import atexit, threading
        profiler.flags.sample_rate = 10_000
        profiler.start()
        atexit._clear()
        threading.Thread(target=lambda: all(iter(lambda: True, None)), daemon=True).start()
        print("done")
    """
    assert run(source) == ["done"]


def test_where_sampling_is_forbidden_one_note_says_so_and_ops_are_recorded():
    call_number = {"x86_64": 310, "aarch64": 270}.get(platform.machine())
    if call_number is None:
        pytest.skip("the number of process_vm_readv is not known here")
    # The child forbids the call to itself, as a container's default profile does.
    source = f"""
        import ctypes, errno, struct, numpy
        refuse, allow = (6, 0, 0, 0x50000 | errno.EPERM), (6, 0, 0, 0x7FFF0000)
        steps = [(0x20, 0, 0, 0), (0x15, 0, 1, {call_number}), refuse, allow]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_ulong(0)
        assert prctl(38, ctypes.c_ulong(1), zero, zero, zero) == 0
        assert prctl(22, ctypes.c_ulong(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
        with profiler.profile(), profiler.profile(rerun=1):
            numpy.ones(8)
            print(threads())
        profile = profiler.result()
        (note,) = profile.notes
        print("does not allow sampling" in note, *[op.name for op in profile.ops])
    """
    assert run(source) == ["1", "True", "ones"]
