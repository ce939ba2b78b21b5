"""What the benchmarks share: interleaved rounds, paired ratios, fresh processes and the table's rows."""

import json
import math
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

BENCHMARKS_DIR = Path(__file__).resolve().parent
EXAMPLES_DIR = BENCHMARKS_DIR.parent / "examples"
TEST_SUPPORT_DIR = BENCHMARKS_DIR.parent / "tests/support"
THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
RESULT_PREFIX = "benchmark result: "


class BenchmarkError(Exception):
    """The measurement did not take place as intended, so there is no figure."""


class Row(NamedTuple):
    measure: str
    figure: str
    spread: str = ""
    control: str = ""
    target: str = ""
    verdict: str = ""


class Estimate(NamedTuple):
    """A median and its 95 % confidence interval. Below six samples the interval is just their range."""

    median: float
    low: float
    high: float
    samples: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        ordered, count = sorted(values), len(values)
        # Order statistics assume no distribution: timing noise has a long tail.
        trimmed = 0
        while sum(math.comb(count, below) for below in range(trimmed + 2)) / 2**count <= 0.025:
            trimmed += 1
        return cls(statistics.median(ordered), ordered[trimmed], ordered[-1 - trimmed], count)

    def spread(self, spec: str) -> str:
        return f"{self.low:{spec}} to {self.high:{spec}} (n={self.samples})"

    def verdict(self, at_least: float = -math.inf, at_most: float = math.inf) -> str:
        word = "met" if at_least <= self.median <= at_most else "missed"
        close = any(self.low < limit < self.high for limit in (at_least, at_most))
        return f"{word} (within noise)" if close else word


def scaled(rounds: float, effort: float) -> int:
    """Return an even number of rounds, so that both orders count equally."""
    return 2 * max(1, round(rounds * effort / 2))


def interleave(variants: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Sample each variant once a round, reversing the order every round so that drift cancels.

    Put the baseline next to whatever is compared with it: neighbours meet the most similar noise.
    """
    samples: dict[str, list[float]] = {name: [] for name in variants}
    order = list(variants)
    for _ in range(rounds):
        for name in order:
            samples[name].append(variants[name]())
        order.reverse()
    return samples


def paired_ratio(samples: Mapping[str, list[float]], name: str, baseline: str = "baseline") -> Estimate:
    return Estimate.of([a / b for a, b in zip(samples[name], samples[baseline], strict=True)])


def figure_row(
    measure: str,
    figure: Estimate | float,
    spec: str,
    unit: str = "",
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> Row:
    """The target and the verdict follow from the limits, if there are any. `spec` formats the figure."""
    estimate = figure if isinstance(figure, Estimate) else Estimate.of([figure])
    row = Row(measure, f"{estimate.median:{spec}}{unit}", estimate.spread(spec) if figure is estimate else "")
    limits = {name: it for name, it in (("at_least", at_least), ("at_most", at_most)) if it is not None}
    if not limits:
        return row
    target = " to ".join(
        f"{it:.0%}" if spec.endswith("%") else f"{it:g}{unit}" for it in dict.fromkeys(limits.values())
    )
    sign = "≤ " if at_least is None else "≥ " if at_most is None else ""
    return row._replace(target=sign + target, verdict=estimate.verdict(**limits))


def ratio_row(
    measure: str,
    ratio: Estimate,
    control: Estimate | None = None,
    target: str = "",
    verdict: str = "",
    **limits: float,
) -> Row:
    """`limits` are as for `figure_row`. `target` and `verdict` are for what those cannot say."""
    row = figure_row(measure, ratio, ".3f", "×", **limits)
    noise = f"{control.median:.3f} ({control.low:.3f} to {control.high:.3f})" if control else ""
    return row._replace(control=noise, target=target or row.target, verdict=verdict or row.verdict)


def format_ns(time_ns: float) -> str:
    for unit, unit_ns in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if time_ns >= unit_ns:
            return f"{time_ns / unit_ns:.1f} {unit}"
    return f"{time_ns:.0f} ns"


def peak_resident_mib() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def output_of(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode != 0:
        raise BenchmarkError(f"exit status {done.returncode}\n{done.stderr.strip()}")
    return done.stdout


def child_environment() -> dict[str, str]:
    """Default flags and one BLAS thread."""
    environment = {key: value for key, value in os.environ.items() if not key.upper().startswith("PROFILER_")}
    environment |= dict.fromkeys(THREAD_VARIABLES, "1")
    # A first sweep must not land in a figure.
    environment.setdefault("OPPROF_LIMITS", "cached")
    return environment


def run_python(code: str, launcher: Sequence[str] = (), python: str = sys.executable) -> Any:
    """Run `code` in a fresh interpreter, and return its `result`."""
    script = (
        f"import sys; sys.path[:1] = {[str(BENCHMARKS_DIR), str(EXAMPLES_DIR)]!r}\n"
        f"{code}\n"
        f"import json; print({RESULT_PREFIX!r} + json.dumps(result), flush=True)"
    )
    child = subprocess.run(
        [*launcher, python, "-c", script], capture_output=True, text=True, env=child_environment()
    )
    # A launcher shares the child's output, and has an exit status of its own.
    _, found, rest = child.stdout.rpartition(RESULT_PREFIX)
    if not found or (child.returncode != 0 and not launcher):
        raise BenchmarkError(f"exit status {child.returncode}\n{child.stderr.strip()}")
    return json.loads(rest.splitlines()[0])


def call_in_fresh_process(
    module: str, function: str, *arguments: object, launcher: Sequence[str] = ()
) -> Any:
    return run_python(f"import {module}; result = {module}.{function}(*{arguments!r})", launcher)
