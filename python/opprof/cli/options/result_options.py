"""The options of a command whose result is a profile, which it prints or saves."""

import argparse
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from opprof.cli.options import input_options, view_options
from opprof.system.messages import warn

if TYPE_CHECKING:
    from opprof.profile import Profile


def add_result_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="write every row to a .json, .html, .md, .csv or .trace.json file instead of printing",
    )
    input_options.add_input_options(parser)
    view_options.add_view_options(parser)


def print_or_save(make: Callable[[], "Profile"], args: argparse.Namespace, *, says_notes: bool = True) -> int:
    """The options are checked first, as `make` may take long."""
    from opprof.profile import check_output_path

    view_options.check_view(args)
    if args.output is None:
        view_options.print_view(make(), args, sys.stdout)
        return 0
    check_output_path(args.output)
    profile = make()
    profile.save(args.output, args.sort, by=args.by, hide_relay=args.hide_relay)
    for note in profile.notes if says_notes else ():
        warn(note)
    return 0
