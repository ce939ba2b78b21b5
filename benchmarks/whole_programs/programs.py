"""The overhead on the example programs: the whole `with` block, start and stop included."""

import statistics
import time
from collections.abc import Callable
from functools import partial

from harness import BenchmarkError, Row, format_ns, interleave, paired_ratio, ratio_row, scaled
from whole_programs import other_profilers
from workloads import PROGRAMS, program, time_ns

from opprof import profiler

TARGET_RATIO = 1.02


def profiled_ns(main: Callable[[], object]) -> int:
    start_ns = time.perf_counter_ns()
    with profiler.profile():
        main()
    elapsed_ns = time.perf_counter_ns() - start_ns
    if not profiler.result().ops:
        raise BenchmarkError("no ops were recorded")
    return elapsed_ns


def program_rows(name: str, effort: float) -> list[Row]:
    main = program(name)
    main()  # The first run pays for lazy imports and for growing the heap.
    plain_ns = partial(time_ns, main)
    variants = {"control": plain_ns, "baseline": plain_ns, "opprof": partial(profiled_ns, main)}
    samples = interleave(variants, scaled(10, effort))
    ratio = paired_ratio(samples, "opprof")
    label = f"{name} ({format_ns(statistics.median(samples['baseline']))})"
    return [
        ratio_row(f"{label}: opprof", ratio, paired_ratio(samples, "control"), at_most=TARGET_RATIO),
        *other_profilers.rows(name, label, scaled(2, effort)),
    ]


def measure(effort: float) -> list[Row]:
    return [row for name in PROGRAMS for row in program_rows(name, effort)]
