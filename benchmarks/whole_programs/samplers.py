"""py-spy, Scalene and Python 3.15's own sampler beside opprof, each run as its users would run it.

For each: the slowdown of `main()`, and the worst error on a statement, against a stopwatch. A sampler gives
shares, so its shares of `main()` are turned into times with the stopwatch's total, which favours it.
"""

import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from harness import BenchmarkError, Estimate, Row, child_environment, ratio_row
from whole_programs import stopwatch
from whole_programs.stopwatch import Program

import opprof

PYTHON = sys.executable
PY_SPY = os.path.join(os.path.dirname(PYTHON), "py-spy")


def collapsed_stacks(output: Path, program: Path) -> Mapping[int, float]:
    frame = re.compile(rf"main \(\S*{program.name}:(\d+)\)|{program.name}:main:(\d+)")
    samples: Counter[int] = Counter()
    for stack in output.read_text().splitlines():
        if found := frame.search(stack):
            samples[int(found[1] or found[2])] += int(stack.rpartition(" ")[2])
    return samples


def scalene_lines(output: Path, program: Path) -> Mapping[int, float]:
    lines = json.loads(output.read_text())["files"].get(str(program), {}).get("lines", [])
    parts = ("n_cpu_percent_python", "n_cpu_percent_c", "n_sys_percent")
    return {line["lineno"]: sum(line[part] for part in parts) for line in lines}


def opprof_lines(output: Path, program: Path) -> Mapping[int, float]:
    sources = ((*line.source.rsplit(":", 1), line.time_ns) for line in opprof.load(output).lines)
    return {int(line): time_ns for file, line, time_ns in sources if file == str(program)}


class Tool(NamedTuple):
    is_installed: bool
    command: str  # the script and its arguments follow
    read: Callable[[Path, Path], Mapping[int, float]]
    before_arguments: tuple[str, ...] = ()


TOOLS = {
    "opprof": Tool(True, "{python} -m opprof run -o {output}", opprof_lines),
    "py-spy --native": Tool(
        os.path.exists(PY_SPY), "{py_spy} record --native -f raw -o {output} -- {python}", collapsed_stacks
    ),
    "Scalene --cpu-only": Tool(
        importlib.util.find_spec("scalene") is not None,
        "{python} -m scalene run --cpu-only -o {output}",
        scalene_lines,
        ("---",),
    ),
    "profiling.sampling": Tool(
        sys.version_info >= (3, 15),
        "{python} -m profiling.sampling run --collapsed -o {output}",
        collapsed_stacks,
    ),
}


def statement_times_ns(name: str, launcher: list[str], before_arguments: tuple[str, ...] = ()) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        times = Path(folder, "times.json")
        command = [*launcher, stopwatch.__file__, *before_arguments, name, str(times)]
        run = subprocess.run(command, capture_output=True, text=True, env=child_environment(), cwd=folder)
        if not times.exists():
            raise BenchmarkError((run.stderr.strip().splitlines() or ["no output"])[-1])
        return list(json.loads(times.read_text()))


def time_and_error(name: str, tool: Tool) -> tuple[int, float]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "profile.json")
        launcher = [word.format(python=PYTHON, py_spy=PY_SPY, output=output) for word in tool.command.split()]
        times_ns = statement_times_ns(name, launcher, tool.before_arguments)
        if not output.exists():
            raise BenchmarkError("it wrote no profile")
        program = Program(name)
        in_main = set().union(*program.statements)
        shares = {line: share for line, share in tool.read(output, program.path).items() if line in in_main}
    total = sum(shares.values()) or 1
    ns_by_line = {line: share / total * sum(times_ns) for line, share in shares.items()}
    return sum(times_ns), program.worst_error(times_ns, ns_by_line)


def measure(effort: float) -> list[Row]:
    """One run of each tool on each program. An effort below 1 takes that share of the programs."""
    rows = [Row(name, "skipped", verdict="not installed") for name in TOOLS if not TOOLS[name].is_installed]
    found: dict[str, list[tuple[float, float]]] = {name: [] for name in TOOLS if TOOLS[name].is_installed}
    for program in stopwatch.NAMES[:: max(1, round(1 / effort))]:
        try:
            baseline_ns = sum(statement_times_ns(program, [PYTHON]))
        except BenchmarkError as error:
            rows.append(Row(program, "skipped", verdict=str(error)))
            continue
        for name, figures in found.items():
            try:
                time_ns, error_share = time_and_error(program, TOOLS[name])
                figures.append((time_ns / baseline_ns, error_share))
            except BenchmarkError as error:
                rows.append(Row(f"{name} on {program}", "skipped", verdict=str(error)))
    for name, figures in found.items():
        if figures:
            slowdowns, errors = zip(*figures, strict=True)
            error = Estimate.of(errors)
            rows += [
                ratio_row(f"{name}: median slowdown (worst {max(slowdowns):.2f}×)", Estimate.of(slowdowns)),
                Row(f"{name}: worst statement, median (worst {max(errors):.0%})", f"{error.median:.1%}"),
            ]
    return rows
