"""`opprof report`: print a saved profile, or write it in another format."""

import argparse
import sys
from typing import Any

from opprof.cli import view_options


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "report",
        help="print or convert a saved profile",
        description="Print the table of a saved profile, or write it in another format.",
    )
    parser.add_argument("file", metavar="FILE", help="a profile saved as .json")
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="write every row to a .md, .csv or .json file instead of printing",
    )
    view_options.add_view_options(parser)
    parser.set_defaults(handler=_report)


def _report(args: argparse.Namespace) -> int:
    from opprof.profile import check_output_path, load

    view_options.check_view(args)
    if args.output is None:
        view_options.print_view(load(args.file), args, sys.stdout)
    else:
        check_output_path(args.output)
        load(args.file).save(args.output, args.sort, by=args.by, hide_relay=args.hide_relay)
    return 0
