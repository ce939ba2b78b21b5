"""The `opprof` command. Each subcommand is a module; errors become messages and exit codes only here."""

import argparse
import contextlib
import gc
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from opprof import __version__
from opprof.cli.commands import (
    allocs,
    attach,
    bandwidth,
    config,
    diff,
    doctor,
    findings,
    merge,
    report,
    roofline,
    run,
    subtract,
)
from opprof.cli.launch.ending import Ending
from opprof.errors import OpprofError, UsageError
from opprof.session.control import control
from opprof.system.messages import warn

# Each has `add_parser(subparsers)`, which sets `handler`: a function from the arguments to the exit code.
COMMANDS = (run, attach, report, findings, roofline, diff, merge, subtract, allocs, bandwidth, config, doctor)

EXIT_FAILURE = 1
EXIT_USAGE = 2
# As a shell reports death by SIGINT and by SIGPIPE.
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    # PROFILER_ENABLE is meant for the user's program, not for this command.
    control.undo_enable()
    try:
        status = _dispatch(argv)
        # A full disk or a closed pipe shows only when the buffer is written.
        if sys.stdout is not None and not getattr(sys.stdout, "closed", False):
            sys.stdout.flush()
        return status
    except UsageError as error:
        return _fail(str(error), EXIT_USAGE)
    except OpprofError as error:
        return _fail(str(error), EXIT_FAILURE)
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. That is worth no message.
        _drop_unwritable_output()
        return EXIT_BROKEN_PIPE
    except OSError as error:
        _drop_unwritable_output()
        file = "" if error.filename is None else f"{error.filename}: "
        return _fail(f"{file}{error.strerror or error}.", EXIT_FAILURE)
    except Ending as ending:
        return ending.leave()
    except KeyboardInterrupt:
        return _fail("interrupted.", EXIT_INTERRUPTED)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **how: Any) -> None:
        # A shortened option would stop working when a new one begins the same way.
        super().__init__(allow_abbrev=False, **how)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See '{self.prog} --help'.")


def make_parsers() -> tuple[argparse.ArgumentParser, Mapping[str, argparse.ArgumentParser]]:
    """The whole command line's, and each command's by its name."""
    parser = _Parser(
        prog="opprof",
        description="Find which array operation is slow, and on which line.",
        epilog="Start with 'opprof run SCRIPT'. 'opprof COMMAND --help' lists a command's options.",
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command")
    for command in COMMANDS:
        command.add_parser(subparsers)
    return parser, subparsers.choices


def _dispatch(argv: Sequence[str] | None) -> int:
    parser, commands = make_parsers()
    try:
        args, unknown = parser.parse_known_args(argv)
    except SystemExit:
        # Errors are raised as UsageError, so this is --help.
        return 0
    if unknown:
        commands.get(args.command, parser).error(f"unrecognized arguments: {' '.join(unknown)}")
    if args.version:
        print(f"opprof {__version__}")
        return 0
    if not hasattr(args, "handler"):
        parser.error(f"give a command: {', '.join(commands)}")
    # The process is ours alone, and collections would take much of the time that a large file takes to load.
    if argv is None and args.command != "run":
        gc.disable()
    status: int = args.handler(args)
    return status


def _fail(message: str, status: int) -> int:
    warn(message)
    return status


def _drop_unwritable_output() -> None:
    """Otherwise Python tries the buffer again at exit, and prints that error too."""
    with contextlib.suppress(AttributeError, OSError, ValueError):
        try:
            sys.stdout.flush()
        except OSError:
            with open(os.devnull, "wb") as sink:
                os.dup2(sink.fileno(), sys.stdout.fileno())
