"""`opprof diff --run`: runs two commands in turns until the verdict is clear.

A machine's speed drifts. Two runs made one after the other share the drift, so their ratio is free of it.
"""

import argparse
import os
import re
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from opprof.cli.launch.child import run_child, saving_quietly
from opprof.cli.options import input_options
from opprof.cli.options.flag_options import seconds_option
from opprof.errors import OpprofError, UsageError

if TYPE_CHECKING:
    from opprof.comparing import Diff
    from opprof.profile import Profile

DEFAULT_TIME_LIMIT_S = 120
LEAST_PAIRS = 3
# The runs are judged only after this many pairs, as each look gives chance another try.
LOOKS = (3, 5, 8, 12, 18, 27, 40, 60, 100, 200)

_OUTPUT_LINES_SHOWN = 20
_PYTHON = re.compile(r"python[\d.]*")
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--run",
        action="store_true",
        help="OLD and NEW are commands, such as 'train.py 9': run them in turns until the verdict is clear",
    )
    parser.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=partial(seconds_option, may_be_zero=True),
        help=f"with --run, begin no more runs after this long (default: {DEFAULT_TIME_LIMIT_S})",
    )


class Command(NamedTuple):
    """`[NAME=VALUE ...] [python [OPTION ...] | opprof run] ARGUMENTS`, where `opprof run` takes the last."""

    text: str
    variables: dict[str, str]
    python: list[str]
    arguments: list[str]

    @classmethod
    def parse(cls, text: str) -> "Command":
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise UsageError(f"cannot split the command {text!r}: {str(error).lower()}.") from None
        variables = {}
        while words and _VARIABLE.match(words[0]):
            name, _, variables[name] = words.pop(0).partition("=")
        python = [sys.executable]
        if words and _PYTHON.fullmatch(os.path.basename(words[0])):
            python = [words.pop(0)]
            while words and (python[-1] in ("-X", "-W") or re.fullmatch(r"-[^-mc].*", words[0])):
                python.append(words.pop(0))
        elif words[:2] == ["opprof", "run"]:
            del words[:2]
        if not words or {"|", "&&", "||", ";", ">", "<"}.intersection(words):
            raise UsageError(
                f"{text!r} is not one program; give a script and its arguments. No shell runs it."
            )
        return cls(text, variables, python, words)

    def record(self, args: argparse.Namespace) -> "Profile":
        """The program's output is shown only if it fails."""
        import shutil
        import tempfile

        # A comparison does not need the machine's limits, and measuring them would disturb the next run.
        environment = {**os.environ, "OPPROF_LIMITS": "off", **self.variables}
        with tempfile.TemporaryDirectory(prefix="opprof-") as folder, tempfile.TemporaryFile() as output:
            options = saving_quietly(folder) + ["--record-shape"] * (args.by.lower() == "shape")
            command = [*self.python, "-m", "opprof", "run", *options, *self.arguments]
            with open(os.devnull, "rb") as nothing:
                streams = {0: nothing.fileno(), 1: output.fileno(), 2: output.fileno()}
                _, status = run_child(shutil.which(command[0]) or command[0], command, environment, streams)
            if status == 0 and os.listdir(folder):
                return input_options.load_pooled([folder], args)
            output.seek(max(0, output.seek(0, os.SEEK_END) - (1 << 16)))
            for line in output.read().decode(errors="replace").splitlines()[-_OUTPUT_LINES_SHOWN:]:
                print(line, file=sys.stderr)
            ending = f"ended with status {status}" if status > 0 else f"was ended by signal {-status}"
            raise OpprofError(
                f"{self.text!r} {ending if status else 'left no profile'}. Nothing was compared."
            )


def compare_in_turns(old: str, new: str, args: argparse.Namespace, compare: Callable[..., "Diff"]) -> "Diff":
    deadline = time.monotonic() + (DEFAULT_TIME_LIMIT_S if args.time_limit is None else args.time_limit)
    commands = Command.parse(old), Command.parse(new)
    return until_clear(
        lambda side: commands[side].record(args),
        lambda *sides: compare(*sides, names=(old, new), in_turns=True),
        lambda: time.monotonic() >= deadline,
    )


def until_clear(
    record: Callable[[int], "Profile"], compare: Callable[..., "Diff"], is_late: Callable[[], bool]
) -> "Diff":
    """`record` makes a run of the old side, 0, or of the new one, 1."""
    from opprof.analysis.compare.gates import is_clear

    sides: tuple[list[Profile], list[Profile]] = [], []
    while True:
        # Each goes first in every other pair, as a run may warm or tire the machine for the next.
        for side in (1, 0) if len(sides[0]) % 2 else (0, 1):
            sides[side].append(record(side))
        pairs = len(sides[0])
        _show_progress(f"opprof: {pairs} of each have run")
        is_last = pairs == LOOKS[-1] or (pairs >= LEAST_PAIRS and is_late())
        if pairs in LOOKS or is_last:
            found = compare(*sides)
            is_time_gated = found.fail_over is not None and "time" in found.gates
            # Calls and bytes need no more runs.
            is_done = (found.fail_over is not None and not is_time_gated) or is_clear(found, found.fail_over)
            if is_done or is_last:
                _show_progress("")
                remedy = "Use a quieter machine." if pairs == LOOKS[-1] else "Raise --time-limit for more."
                note = f"Some verdicts were still unclear after {pairs} runs of each. {remedy}"
                return found if is_done else replace(found, notes=(note, *found.notes))


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
