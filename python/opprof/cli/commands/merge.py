"""`opprof merge`: pool the profiles of several runs or processes."""

import argparse
from typing import Any

from opprof.cli.options import input_options
from opprof.cli.options.result_options import add_result_options, print_or_save


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "merge",
        help="pool several profiles into one",
        description="Pool the profiles of several runs or processes. Counts and times are summed.",
    )
    parser.add_argument("sources", metavar="FILE", nargs="+", help=input_options.FILE_HELP)
    add_result_options(parser)
    parser.set_defaults(handler=_merge)


def _merge(args: argparse.Namespace) -> int:
    return print_or_save(lambda: input_options.load_pooled(args.sources, args), args)
