"""Times two pieces of code in turns, so that a change in the machine's speed falls on both."""

import contextlib
import ctypes
import resource
import statistics
import time
from collections.abc import Callable
from typing import Any

from opprof.trials.job import Times

BATCH_NS = 1_000_000
MOST_BATCH_RUNS = 1_000
ROUNDS_NS = 100_000_000
LEAST_ROUNDS, MOST_ROUNDS = 3, 25

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MAPS_FROM_BYTES, _MOST_HEAP_BLOCK_BYTES = 128 << 10, 32 << 20

Run = Callable[[], Any]


def set_allocator(hands_pages_back: bool) -> None:
    """glibc moves between these two states by itself, with whatever the process happens to have freed."""
    with contextlib.suppress(AttributeError):  # Another C library has no such settings.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _MAPS_FROM_BYTES if hands_pages_back else _MOST_HEAP_BLOCK_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, _MAPS_FROM_BYTES if hands_pages_back else 1 << 30)
        if hands_pages_back:
            libc.malloc_trim(0)


def _cpu_clock_is_fine() -> bool:
    """Some sandboxes count a process's time in ticks of 10 ms."""
    readings = {time.process_time_ns() for _ in range(20)}
    return len(readings) > 10


_HAS_CPU_CLOCK = _cpu_clock_is_fine()


def elapsed_ns(run: Run, runs: int = 1) -> float:
    """For one run. Code on one thread is not charged for the time that the process lacked a CPU."""
    cpu_ns, wall_ns = time.process_time_ns(), time.perf_counter_ns()
    for _ in range(runs):
        # As in a program's loop, the last result lives while the next is made.
        _result = run()
    wall_ns, cpu_ns = time.perf_counter_ns() - wall_ns, time.process_time_ns() - cpu_ns
    return max(1, (min(wall_ns, cpu_ns) if _HAS_CPU_CLOCK else wall_ns) / runs)


def interleaved(
    original: Callable[[], Run],
    rewrite: Callable[[], Run],
    first_ns: tuple[float, float],
    until: float,
    latest: float,
    undo: Run | None = None,
) -> Times | None:
    """Each side is a function that readies a run. Only a first round may end after `until`.

    `undo` comes before each run of code that would otherwise work on its own output.
    """
    runs_ns = list(first_ns)
    times: tuple[list[float], list[float]] = ([], [])
    faults: list[float] = []
    began, round_s = time.monotonic(), sum(first_ns) / 1e9
    while len(faults) < MOST_ROUNDS and time.monotonic() + round_s < (until if faults else latest):
        if len(faults) >= LEAST_ROUNDS and time.monotonic() - began > ROUNDS_NS / 1e9:
            break
        for side in (0, 1) if len(faults) % 2 == 0 else (1, 0):
            run = (original, rewrite)[side]()
            runs = max(1, min(MOST_BATCH_RUNS, int(BATCH_NS / runs_ns[side])))
            if runs_ns[side] < 10 * BATCH_NS:
                # The other side has had the caches and the heap.
                run()
            faults_before = _page_faults()
            runs_ns[side], runs = (
                (elapsed_ns(run, runs), runs) if undo is None else _one_by_one(run, runs, undo)
            )
            times[side].append(runs_ns[side])
            if side == 0:
                faults.append((_page_faults() - faults_before) / runs)
        round_s = (time.monotonic() - began) / len(faults)
    if not faults:
        return None
    won = statistics.mean(after < before for before, after in zip(*times, strict=True))
    median = statistics.median
    return Times(median(times[0]), median(times[1]), median(faults), won, len(faults))


def _one_by_one(run: Run, most_runs: int, undo: Run) -> tuple[float, int]:
    """The time for one run, and how many there was time for."""
    times_ns: list[float] = []
    until_ns = time.perf_counter_ns() + 3 * BATCH_NS
    while not times_ns or (len(times_ns) < most_runs and time.perf_counter_ns() < until_ns):
        undo()
        times_ns.append(elapsed_ns(run))
    return statistics.fmean(times_ns), len(times_ns)


def _page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
