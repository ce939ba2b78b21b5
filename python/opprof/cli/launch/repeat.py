"""`opprof run --repeat N`: the program N times, each in a process of its own.

Times differ far more between processes than within one, so only that gives `opprof diff` the true noise.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from opprof.cli.launch.after_run import AfterRun
from opprof.cli.launch.child import run_child, saving_quietly
from opprof.errors import UsageError
from opprof.process.identity import launcher_rank
from opprof.process.output import output_of
from opprof.session.control import control
from opprof.session.flags import FLAGS, Values, implied_by_output
from opprof.system.messages import warn

if TYPE_CHECKING:
    from opprof.profile import Profile

MOST_REPEATS = 10_000


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repeat", metavar="N", help="run the program N times, each in a new process, for 'opprof diff'"
    )
    parser.add_argument("--quiet", action="store_true", help="print no table")


def run(args: argparse.Namespace, words: Sequence[str]) -> int:
    """Stops at the first run that fails, and keeps those before it."""
    import tempfile

    from opprof.comparing import merge
    from opprof.profile import load

    count = _checked_count(args.repeat)
    pattern = control.settings.value("output")
    output = output_of(pattern)
    flags = {**control.settings.options, **implied_by_output(pattern)}
    runs: dict[int, Profile] = {}
    status = 0
    with tempfile.TemporaryDirectory(prefix="opprof-") as scratch:
        while len(runs) < count:
            folder = os.path.join(scratch, str(len(runs)))
            pid, status = run_child(
                sys.executable, _command(flags, folder, words, args.python_option), os.environ
            )
            status = 128 - status if status < 0 else status
            if status == 0 and not os.listdir(folder):
                warn("the program ended without a profile, as it does after os.exec.")
                status = 1
            if status != 0:
                kept = f"The {len(runs):,} before it are kept." if runs else "Nothing was saved."
                warn(f"run {len(runs) + 1} of {count} ended with status {status}. {kept}")
                break
            runs[pid] = load(folder)
    if not runs:
        return status
    after = AfterRun(args)
    if output is not None and output.names_the_pid():
        for pid, profile in runs.items():
            after.save(profile, output.path(pid))
        output = None
    is_reported = after.report(
        merge(runs.values()), output.path() if output else None, None if args.quiet else sys.stderr
    )
    return status or int(not is_reported)


def _checked_count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 9 and 1 <= int(text) <= MOST_REPEATS):
        raise UsageError(f'--repeat is "{text}"; give a whole number from 1 to {MOST_REPEATS:,}.')
    if launcher_rank().has_peers:
        raise UsageError(
            "--repeat cannot start a rank again. Run the launcher several times, with -o FOLDER/%p.json."
        )
    if not control.settings.options.get("enable", 1):
        raise UsageError("--repeat records several runs, and --no-enable none. Give one of the two.")
    return int(text)


def _command(flags: Values, folder: str, words: Sequence[str], python_option: str | None) -> list[str]:
    import subprocess

    options = []
    for name, value in flags.items():
        option = name.replace("_", "-")
        if FLAGS[name].is_switch:
            options.append(f"--{option}" if value else f"--no-{option}")
        elif name != "output":
            options.append(f"--{option}={value}")
    python = [sys.executable, *subprocess._args_from_interpreter_flags()]  # type: ignore[attr-defined]
    options += [*saving_quietly(folder), *filter(None, [python_option])]
    return [*python, "-m", "opprof", "run", *options, "--", *words]
