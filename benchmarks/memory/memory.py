"""Memory must not grow with calls: the resident set after 10 million of them against 100,000."""

import os
from pathlib import Path

from harness import BenchmarkError, Row
from workloads import add_loop

from opprof import profiler

FEW_CALLS = 100_000
MANY_CALLS = 10_000_000
TARGET_KIB = 1024


def resident_kib() -> int:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") // 1024


def measure(effort: float) -> list[Row]:
    """One run is enough at any effort: noise does not move this figure."""
    with profiler.profile():
        add_loop(FEW_CALLS)
        few_kib = resident_kib()
        add_loop(MANY_CALLS - FEW_CALLS)
        growth_kib = resident_kib() - few_kib
    recorded = sum(op.calls for op in profiler.result().ops if op.name == "add")
    if recorded != MANY_CALLS:
        raise BenchmarkError(f"{recorded} of {MANY_CALLS} adds were recorded")
    return [
        Row(
            f"memory: {MANY_CALLS:,} calls against {FEW_CALLS:,}",
            f"{growth_kib:+} KiB",
            target=f"< {TARGET_KIB} KiB",
            verdict="met" if growth_kib < TARGET_KIB else "missed",
        )
    ]
