"""Recording must not change a loop's page faults: three loops over a sweep of sizes, each in a fresh process.

glibc gives a loop's temporaries back to the system, to be faulted in again at the next turn, or keeps them.
Which it does depends on the heap's layout, so a small change can alter the count a hundredfold. The control
shows that: it imports a few standard modules in place of starting the profiler.
"""

import os
import sys
import tempfile
from pathlib import Path

from harness import THREAD_VARIABLES, Row, output_of

LOOPS = (
    "np.flatnonzero((s > 0.2) & (s < 0.7))",
    "np.sqrt(s * s + 2 * s).sum()",
    "np.where(s > 0.5, s, 0).astype(np.float32)",
)
SIZES = (10_000, 20_000, 35_000, 60_000, 100_000, 150_000, 300_000, 500_000, 1_000_000)
TURNS = 100
TOLERANCE = 0.2

# Each way's code before the loop, and its arguments to Python.
WAYS = {
    "unprofiled": ("", ()),
    "control": ("import argparse, csv, decimal", ()),
    "start()": ("from opprof import profiler; profiler.start()", ()),
    "opprof run": ("", ("-m", "opprof", "run", "--quiet")),
}
PROGRAM = """\
import resource
import numpy as np
s = np.linspace(0, 1, {size})
{before}
began = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
for _ in range({turns}):
    {loop}
print(resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - began)
"""


def count_faults(folder: Path, way: str, loop: str, size: int) -> int:
    before, arguments = WAYS[way]
    script = folder / "loop.py"
    script.write_text(PROGRAM.format(size=size, before=before, turns=TURNS, loop=loop))
    # As in an installed package, modules are not compiled again at each import.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "cache")}
    environment |= dict.fromkeys(THREAD_VARIABLES, "1") | {"OPPROF_LIMITS": "off"}
    # How many huge pages fit in an array depends on its address, which changes from run to run.
    environment["NUMPY_MADVISE_HUGEPAGE"] = "0"
    return int(output_of([sys.executable, *arguments, script], environment))


def sweep() -> dict[str, list[int]]:
    with tempfile.TemporaryDirectory() as folder:
        for way in WAYS:
            count_faults(Path(folder), way, LOOPS[0], 1)
        return {
            way: [count_faults(Path(folder), way, loop, size) for loop in LOOPS for size in SIZES]
            for way in WAYS
        }


def agreeing(counts: list[int], baseline: list[int], slack: int) -> int:
    return sum(
        abs(count - base) <= max(TOLERANCE * base, slack)
        for count, base in zip(counts, baseline, strict=True)
    )


def measure(effort: float) -> list[Row]:
    """One run is enough at any effort: the counts repeat to within a few faults."""
    faults = sweep()
    baseline, cases = faults["unprofiled"], len(LOOPS) * len(SIZES)
    rows = []
    for way in ("start()", "opprof run"):
        for slack, what in (0, "within 20 %"), (TURNS, "within 20 % or one fault a turn"):
            found = agreeing(faults[way], baseline, slack)
            rows.append(
                Row(
                    f"page faults under {way}: loops {what}",
                    f"{found} of {cases}",
                    control=f"{agreeing(faults['control'], baseline, slack)} of {cases}",
                    target="" if slack else f"{cases} of {cases}",
                    verdict="" if slack else "met" if found == cases else "missed",
                )
            )
    return rows


if __name__ == "__main__":
    for name, counts in sweep().items():
        print(f"{name:10}", *(f"{count:6}" for count in counts))
