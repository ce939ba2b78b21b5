"""`record_memory`: its peak beside tracemalloc's on the example programs, and its cost on a tiny add."""

from functools import partial

from harness import Row, figure_row, interleave, paired_ratio, ratio_row, run_python, scaled
from workloads import PROGRAMS, add_loop, time_ns

from opprof import profiler

CALLS = 50_000

# Both count from the same moment. The first run does the imports, which only tracemalloc would see.
_PEAKS = """
import tracemalloc, {program}
from opprof import profiler
{program}.main()
with profiler.profile(record_memory=1):
    tracemalloc.start()
    {program}.main()
    traced = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
result = profiler.result().memory.peak_bytes, traced
"""


def profiled_ns(record_memory: int) -> int:
    with profiler.profile(record_memory=record_memory):
        return time_ns(partial(add_loop, CALLS))


def measure(effort: float) -> list[Row]:
    rows = []
    for program in PROGRAMS:
        ours, traced = run_python(_PEAKS.format(program=program))
        title = f"peak over tracemalloc's, {program} ({traced / 1e6:.1f} MB)"
        rows.append(figure_row(title, ours / traced, ".4f", "×", at_least=0.99, at_most=1.01))
    samples = interleave(
        {"baseline": partial(profiled_ns, 0), "memory": partial(profiled_ns, 1)}, scaled(20, effort)
    )
    return [*rows, ratio_row("x + y: with record_memory over without", paired_ratio(samples, "memory"))]
