"""The cost of one op through the C API: `opprof_begin` and `opprof_end` around nothing, with no Python."""

import ctypes
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from harness import (
    BENCHMARKS_DIR,
    BenchmarkError,
    Estimate,
    Row,
    call_in_fresh_process,
    figure_row,
    interleave,
    scaled,
)

TURNS = 200_000
TARGET_ON_NS = 15
TARGET_OFF_NS = 2


def sample(library: str, rounds: int, threads: int, output: str) -> dict[str, list[float]]:
    """In a process that has not imported opprof, as an engine's has not."""
    loops = ctypes.CDLL(library)
    loops.two_clock_reads.restype = loops.one_op.restype = ctypes.c_double

    def recorded() -> float:
        loops.opprof_start()
        time_ns = loops.one_op(threads, TURNS)
        loops.opprof_stop()
        return time_ns

    samples = interleave(
        {
            "off": partial(loops.one_op, threads, TURNS),
            "clock": partial(loops.two_clock_reads, threads, TURNS),
            "on": recorded,
        },
        rounds,
    )
    loops.opprof_save(output.encode())
    return samples


def measure(effort: float) -> list[Row]:
    import opprof
    from opprof.system.installed import installed

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        library, output = f"{folder}/loops.so", f"{folder}/run.json"
        core = Path(installed("libopprof.so"))
        options = ["-O2", "-std=c++17", "-shared", "-fPIC", "-pthread", f"-I{installed('include')}"]
        source = BENCHMARKS_DIR / "adapters/c_api_loops.cpp"
        subprocess.run(
            ["c++", *options, source, core, f"-Wl,-rpath,{core.parent}", "-o", library], check=True
        )
        for threads, where in ((1, "one thread"), (2, "two threads")):
            samples = call_in_fresh_process(__name__, "sample", library, scaled(40, effort), threads, output)
            if (calls := sum(op.calls for op in opprof.load(output).ops)) != threads * (TURNS + 1):
                raise BenchmarkError(f"{calls} calls were recorded on {where}")
            beyond_ns = [on - clock for on, clock in zip(samples["on"], samples["clock"], strict=True)]
            on, off = Estimate.of(beyond_ns), Estimate.of(samples["off"])
            clock = f"two clock reads ({statistics.median(samples['clock']):.0f} ns)"
            rows.append(
                figure_row(f"C API op beyond {clock}, {where}", on, ".1f", " ns", at_most=TARGET_ON_NS)
            )
            rows.append(figure_row(f"C API op while off, {where}", off, ".1f", " ns", at_most=TARGET_OFF_NS))
    return rows
