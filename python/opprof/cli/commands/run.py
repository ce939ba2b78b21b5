"""`opprof run`: profile a script or a module, and report however it ends."""

import argparse
import os
import sys
from typing import Any

from opprof.cli.launch import launcher, repeat
from opprof.cli.launch.after_run import AfterRun
from opprof.cli.launch.ending import Ending
from opprof.cli.launch.executables import find_program
from opprof.cli.launch.final_report import FinalReport
from opprof.cli.options import flag_options, input_options, view_options
from opprof.errors import OpprofError, UsageError
from opprof.process.identity import launcher_rank
from opprof.session.control import control
from opprof.session.interpreter import can_profile
from opprof.system.messages import warn

# Only some profiles can be grouped by these.
_OTHER_KEYS = ("rank", "host", "run", "worker", "world_size", "kernel")


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "run",
        help="profile a Python script or module, or a program such as llama.cpp",
        usage="%(prog)s [OPTION ...] (SCRIPT | -m MODULE | -c CODE | -- PROGRAM) [ARGUMENT ...]",
        description="Run a Python program as `python` would, or a program that uses ggml or the C API, and "
        "print its table to standard error. -o may also name a FOLDER/, which gets a file from each process.",
    )
    kinds = parser.add_mutually_exclusive_group()
    for option, what in (("-m", "a module"), ("-c", "a string of code")):
        help_text = f"run {what}, as `python {option}` does"
        kinds.add_argument(option, dest="python_option", action="store_const", const=option, help=help_text)
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    repeat.add_options(parser)
    flag_options.add_flag_options(parser)
    input_options.add_input_options(parser, reads_files=False)
    view_options.add_view_options(parser)
    parser.set_defaults(handler=_run)


def _check_options(args: argparse.Namespace, is_native: bool) -> None:
    """What the table will refuse is better said before a long run."""
    from opprof.analysis.graphs import GRAPH_KEYS
    from opprof.analysis.table.grouping import GROUP_KEYS

    view_options.check_view(args)
    if args.categories is not None:
        from opprof.analysis.categories.rules import read_rules

        read_rules(args.categories)
        # The program may change folder.
        args.categories = os.path.abspath(args.categories)
    # An engine may have any labels, also one that Python loads.
    if not is_native and (args.by or "op").lower() not in (*GROUP_KEYS, *GRAPH_KEYS, *_OTHER_KEYS):
        warn(
            f"--by {args.by!r} is none of {', '.join(GROUP_KEYS)}; it is taken for a label of the program's."
        )


def _run(args: argparse.Namespace) -> int:
    words = args.program[1:] if args.program[:1] == ["--"] else args.program
    if not words:
        raise UsageError("give a script, -m and a module, or -c and code. See 'opprof run --help'.")
    control.settings.options = flag_options.given_flags(args)
    executable = None if args.python_option else find_program(words[0])
    _check_options(args, is_native=executable is not None)
    if control.settings.options.get("save_every"):
        if executable is not None or args.repeat is not None:
            raise UsageError("--save-every is for one run of a Python program; leave it out here.")
        if not control.settings.output_at_exit():
            raise UsageError("--save-every needs a file to save to; add -o run.json.")
    if executable is not None and args.repeat is None:
        from opprof.cli.launch import native

        return native.run(executable, words, control.settings.options, args)
    program = None if executable else launcher.program_of(words, args.python_option)
    if program is None or args.repeat is not None:
        return repeat.run(args, words)
    if sys.flags.inspect and sys.modules["__main__"].__spec__ is None:
        # The `opprof` script always ends in a SystemExit, which Python would print and count as a failure.
        os.execv(sys.executable, [*launcher.interpreter_command(), "-m", "opprof", *sys.argv[1:]])
    is_enabled = control.settings.options.get("enable", 1) and can_profile()
    raise _profile(program, args) if is_enabled else launcher.run(program)


def _profile(program: launcher.Program, args: argparse.Namespace) -> Ending:
    from opprof import _native

    _native.set_launcher_file(launcher.__file__)
    report = FinalReport(lambda: _report(args))
    try:
        control.start({})
        ending = launcher.run(program)
    except OpprofError:
        # Nothing ran, and an earlier profile must not be replaced by an empty one.
        control.saving.output = None
        report.cancel()
        raise
    if not report.make():
        ending.status = ending.status or 1
    return ending


def _report(args: argparse.Namespace) -> bool:
    control.stop()
    # Where each rank saves its own profile, one table is enough.
    is_quiet = args.quiet or control.saving.is_forked or (launcher_rank().rank and control.saving.output)
    try:
        path = control.saving.take_over()
        if is_quiet and path is None:
            return True
        return AfterRun(args).report(control.result(), path, None if is_quiet else sys.__stderr__)
    except OpprofError as error:
        warn(str(error))
        return False
