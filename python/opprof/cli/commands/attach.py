"""`opprof attach`: profile a running Python for a while, and leave it running."""

import argparse
import sys
from typing import Any

from opprof.cli.launch.after_run import AfterRun
from opprof.cli.options import flag_options, input_options, view_options
from opprof.errors import UsageError
from opprof.process.output import output_of
from opprof.session.flags import FLAGS


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "attach",
        help="profile a running Python 3.14 or later",
        description="Profile a running Python process, print its table, and leave it running with no hook.",
    )
    parser.add_argument("pid", metavar="PID", type=int, help="the process id")
    parser.add_argument(
        "--seconds",
        metavar="N",
        type=flag_options.seconds_option,
        default=10,
        help="how long to profile; Ctrl-C ends it sooner (default: %(default)s)",
    )
    flag_options.add_flag_options(parser, without=("enable", "save_every"))
    input_options.add_input_options(parser, reads_files=False)
    view_options.add_view_options(parser)
    parser.set_defaults(handler=_attach)


def _attach(args: argparse.Namespace) -> int:
    from opprof.cli.launch.remote import profile_process

    view_options.check_view(args)
    if not 0 < args.pid < 2**31:
        raise UsageError(f"PID is {args.pid}; give the id of a process.")
    flags = flag_options.flags_with_variables(flag_options.given_flags(args))
    output = output_of(flags["output"])
    # The job's own variables must not add to what was asked for here.
    sent = {name: flags[name] for name in FLAGS if name not in ("enable", "output", "save_every")}
    profile = profile_process(args.pid, sent, args.seconds)
    return 0 if AfterRun(args).report(profile, output.path(args.pid) if output else None, sys.stdout) else 1
