"""What a session costs beyond its ops: a start among large libraries, and memory over a long run."""

import importlib
import time

from harness import Estimate, Row, call_in_fresh_process, figure_row, scaled
from memory.memory import resident_kib
from whole_programs.stopwatch import Program

from opprof import profiler

LIBRARIES = ("scipy.linalg", "scipy.signal", "scipy.sparse.linalg", "pandas", "sklearn.ensemble", "torch")
MOST_START_MS = 10
MOST_GROWTH_KIB = 1024


def starts_ms(count: int) -> list[float]:
    for library in LIBRARIES:
        importlib.import_module(library)
    times_ms = []
    for _ in range(count):
        began_ns = time.perf_counter_ns()
        profiler.start()
        times_ms.append((time.perf_counter_ns() - began_ns) / 1e6)
        profiler.stop()
    return times_ms


def growth_kib(name: str, is_profiled: bool) -> int:
    """From the end of one run to the end of ten, after one that warms the program's own caches."""
    program = Program(name).import_libraries()
    program.run()
    if is_profiled:
        profiler.start()
    program.run()
    short_kib = resident_kib()
    for _ in range(9):
        program.run()
    return resident_kib() - short_kib


def measure(effort: float) -> list[Row]:
    first_ms, *later_ms = call_in_fresh_process(__name__, "starts_ms", 1 + scaled(20, effort))
    plain_kib, profiled_kib = (
        call_in_fresh_process(__name__, "growth_kib", "classifiers", on) for on in (False, True)
    )
    return [
        Row("start() with SciPy, pandas, scikit-learn and PyTorch: the first", f"{first_ms:.0f} ms"),
        figure_row("a later one", Estimate.of(later_ms), ".1f", " ms", at_most=MOST_START_MS),
        Row(
            "memory of classifiers.py, ten runs against one, less the program's own growth",
            f"{profiled_kib - plain_kib:+} KiB",
            control=f"{plain_kib:+} KiB",
            target=f"< {MOST_GROWTH_KIB} KiB",
            verdict="met" if profiled_kib - plain_kib < MOST_GROWTH_KIB else "missed",
        ),
    ]
