"""Run the benchmarks, each in a fresh process, and print their figures against the targets as Markdown.

The exit status is 1 if a measurement failed. A missed target shows in the table only.
"""

import argparse
import os
import platform
import sys
import time
from importlib import metadata
from pathlib import Path

from harness import BenchmarkError, Row, call_in_fresh_process

# A benchmark is a module in a feature's folder, with a function `measure(effort)` that gives rows.
BENCHMARKS = {
    path.stem: f"{path.parent.name}.{path.stem}"
    for path in sorted(Path(__file__).parent.glob("*/*.py"))
    if "\ndef measure(" in path.read_text()
}
PACKAGES = ("opprof", "numpy", "line_profiler", "py-spy")
LEGEND = """\
A figure is the median of n samples; a ratio's samples are pairs, timed in alternating order.
The spread is the median's 95 % confidence interval, or the range where n < 6.
The control is the baseline against itself. "Within noise" means that the target lies inside the spread."""


def cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def describe_machine() -> str:
    versions = ", ".join(f"{package} {version_of(package)}" for package in PACKAGES)
    return (
        f"{cpu_name()}, {os.cpu_count()} CPUs, one BLAS thread, load {os.getloadavg()[0]:.1f} at the start\n"
        f"{platform.platform()}\n"
        f"Python {platform.python_version()}, {versions}"
    )


def markdown_table(rows: list[Row]) -> str:
    widths = [max(map(len, column)) for column in zip(Row._fields, *rows, strict=True)]
    lines = [Row._fields, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def run_benchmark(name: str, effort: float) -> list[Row]:
    print(f"{name}... ", end="", file=sys.stderr, flush=True)
    start_s = time.monotonic()
    try:
        rows = [Row(*cells) for cells in call_in_fresh_process(BENCHMARKS[name], "measure", effort)]
    except BenchmarkError as error:
        print(error, file=sys.stderr)
        return [Row(name, "failed")]
    print(f"{time.monotonic() - start_s:.0f} s", file=sys.stderr)
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--effort", type=float, default=1.0, help="multiply the number of rounds by this")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is called {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
    if not 0 < arguments.effort < float("inf"):
        parser.error(f"--effort is {arguments.effort}; give a number above 0")

    machine = describe_machine()
    rows = [row for name in arguments.names or BENCHMARKS for row in run_benchmark(name, arguments.effort)]
    print(markdown_table(rows), LEGEND, machine, sep="\n\n")
    return 1 if any(row.figure == "failed" for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
