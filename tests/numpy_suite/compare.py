"""Check that a library's own tests end the same way with the profiler off, on, and on with reruns.

The parts `quick` and `full` are NumPy's. In the others, the arrays that each test compares must also have
the same bits.

The interpreter under test needs the library, pytest, hypothesis and opprof. Tests marked slow are left out.
In the rerun mode every call gets warmup=2, rerun=8, with no cap unless --rerun-limit-s sets one.

A difference fails the check unless known_differences.json lists it:

    {"test": "_core/tests/test_x.py::TestX::test_x", "modes": ["on", "rerun"], "reason": "..."}

An id without parameters stands for all the cases of that test.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import textwrap
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from suite_parts import PARTS, function_of
from suite_runner import Installation, Run, run_mode

KNOWN_DIFFERENCES = Path(__file__).with_name("known_differences.json")
MAX_DETAILED_PROBLEMS = 20

Reasons = dict[tuple[str, str], str]  # by test and mode


def load_reasons(path: Path) -> Reasons:
    reasons = {}
    for entry in json.loads(path.read_text()):
        if not all(entry.get(key) for key in ("test", "modes", "reason")):
            raise SystemExit(f'{path}: {entry} needs a "test", its "modes" and a "reason".')
        reasons |= {(entry["test"], mode): entry["reason"] for mode in entry["modes"]}
    return reasons


def last_lines(text: str, count: int) -> str:
    return textwrap.indent("\n".join(text.splitlines()[-count:]), "    ")


def faults_of(run: Run, part: str, filtered: bool) -> Iterator[str]:
    """Yield whatever makes the run worthless as evidence."""
    # pytest exits with 1 when tests fail; whether that matters is for the comparison to say.
    if run.exit_status not in (0, 1) or not run.collected or len(run.outcomes) < len(run.collected):
        ending = "timed out" if run.exit_status is None else f"exited with {run.exit_status}"
        place = f", in {run.unfinished_test}" if run.unfinished_test else ""
        progress = f"after {len(run.outcomes)} of {len(run.collected)} tests"
        yield f"{run.mode}: pytest {ending} {progress}{place}\n{last_lines(run.output, 60)}"
        return
    if run.mode == "off":
        passing = {test.partition("::")[0] for test, outcome in run.outcomes.items() if outcome == "passed"}
        if not passing:
            yield f"off: no test passed\n{last_lines(run.output, 60)}"
        elif not filtered:
            yield from (f"off: no test passed in {name}" for name in PARTS[part].files if name not in passing)
    elif run.op_calls == 0:
        yield f"{run.mode}: the profiler recorded no ops"
    # No kernel of pandas's is rerun, though the NumPy ops around them are.
    elif run.mode == "rerun" and part != "pandas" and run.op_runs <= run.op_calls:
        yield f"rerun: no extra runs ({run.op_runs:,} runs of {run.op_calls:,} calls)"


def differences(baseline: Run, run: Run) -> Iterator[tuple[str, str, str]]:
    """Yield each test that differs, with both outcomes. Tests that a crash cut off are not repeated here."""
    cut_off = {test for each in (baseline, run) for test in each.collected if test not in each.outcomes}
    if baseline.collected and run.collected:
        for test in sorted({*baseline.collected, *run.collected} - cut_off):
            before, after = (each.outcomes.get(test, "not collected") for each in (baseline, run))
            if before != after:
                yield test, before, after
            elif baseline.checksums.get(test) != run.checksums.get(test):
                yield test, before, f"{after} with other bits"


def summary_of(run: Run) -> str:
    counts = [f"{count:,} {outcome}" for outcome, count in Counter(run.outcomes.values()).most_common()]
    summary = (
        f"{run.mode:<5} {run.wall_s:5.0f} s  {len(run.outcomes):,} tests: {', '.join(counts) or 'none ran'}"
    )
    if run.compared_arrays:
        summary += f"; {run.compared_arrays:,} arrays compared"
    if run.mode != "off":
        summary += f"; {run.op_calls:,} op calls, {run.op_runs:,} timed runs"
    if run.limited_tests:
        summary += f"; reruns cut short in {run.limited_tests:,} tests"
    return summary


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--part", choices=list(PARTS), default="quick")
    parser.add_argument("--python", default=sys.executable, metavar="EXE", help="the interpreter to test")
    parser.add_argument("-k", dest="keyword", default="", help="run only the tests that match, as in pytest")
    parser.add_argument("--rerun-limit-s", type=float, help="turn reruns off once a test has run this long")
    parser.add_argument("--timeout-s", type=float, default=3600, help="for each mode (default: %(default)s)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each mode's log and output here")
    arguments = parser.parse_args()
    python = shutil.which(arguments.python)
    if python is None:
        parser.error(f"--python: {arguments.python} is not an executable")
    # Not resolved: a virtual environment's interpreter is a symbolic link out of it.
    arguments.python = os.path.abspath(python)
    return arguments


def main() -> int:
    arguments = parse_arguments()
    reasons = load_reasons(KNOWN_DIFFERENCES)
    installation = Installation.of(arguments.python, PARTS[arguments.part].package)
    print(f"{installation.folder.name} {installation.version}, part {arguments.part}", flush=True)

    with tempfile.TemporaryDirectory(prefix="numpy-suite-") as scratch, ThreadPoolExecutor(2) as pool:
        run_in = partial(
            run_mode,
            installation=installation,
            part=arguments.part,
            work_dir=(arguments.keep or Path(scratch)).resolve(),
            timeout_s=arguments.timeout_s,
            rerun_limit_s=arguments.rerun_limit_s,
            keyword=arguments.keyword,
        )
        # The longest goes first, so that the other two share the second core.
        rerun, off, on = pool.map(run_in, ("rerun", "off", "on"))

    problems = []
    for run in (off, on, rerun):
        print(summary_of(run))
        problems += faults_of(run, arguments.part, filtered=bool(arguments.keyword))
    for run in (on, rerun):
        for test, before, after in differences(off, run):
            line = f"{run.mode}: {test}: {before} -> {after}"
            if reason := reasons.get((test, run.mode)) or reasons.get((function_of(test), run.mode)):
                print(f"known  {line} ({reason})")
            else:
                detail = run.details.get(test) or off.details.get(test, "")
                problems.append(f"{line}\n{last_lines(detail, 15)}".rstrip())

    for index, problem in enumerate(problems):
        print("FAIL  ", problem if index < MAX_DETAILED_PROBLEMS else problem.partition("\n")[0])
    print(f"Problems: {len(problems)}." if problems else "No unexplained differences.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
