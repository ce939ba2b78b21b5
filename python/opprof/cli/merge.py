"""`opprof merge`: pool the profiles of several runs or processes."""

import argparse
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from opprof.cli import input_options, view_options

if TYPE_CHECKING:
    from opprof.profile import Profile


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "merge",
        help="pool several profiles into one",
        description="Pool the profiles of several runs or processes. Counts and times are summed.",
    )
    parser.add_argument("sources", metavar="FILE", nargs="+", help="a profile, or a folder of them")
    add_result_options(parser)
    parser.set_defaults(handler=_merge)


def _merge(args: argparse.Namespace) -> int:
    from opprof.comparing import merge

    return print_or_save(lambda: merge(args.sources, ops=args.ops, categories=args.categories), args)


def add_result_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="write the result to a .json, .md or .csv file instead of printing",
    )
    input_options.add_input_options(parser)
    view_options.add_view_options(parser)


def print_or_save(make: Callable[[], "Profile"], args: argparse.Namespace) -> int:
    """The options are checked first, as `make` may take long."""
    from opprof.messages import warn
    from opprof.profile import check_output_path

    view_options.check_view(args)
    if args.output is None:
        view_options.print_view(make(), args, sys.stdout)
        return 0
    check_output_path(args.output)
    profile = make()
    profile.save(args.output, args.sort, by=args.by, hide_relay=args.hide_relay)
    for note in profile.notes:
        warn(note)
    return 0
