"""`opprof report`: print a saved profile, or write it in another format."""

import argparse
import sys
from typing import Any

from opprof.cli import input_options, view_options
from opprof.errors import UsageError


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "report",
        help="print or convert a saved profile",
        description="Print the table of a saved profile, or write it in another format.",
    )
    parser.add_argument(
        "file", metavar="FILE", help="a saved profile, or a file from rocprof, nsys or PyTorch"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="write every row to a .html, .md, .csv, .json or .trace.json file instead of printing",
    )
    parser.add_argument(
        "--show-rules", action="store_true", help="print which rule gave each op its category, not the table"
    )
    input_options.add_input_options(parser)
    view_options.add_view_options(parser)
    parser.set_defaults(handler=_report)


def _report(args: argparse.Namespace) -> int:
    from opprof.profile import check_output_path

    view_options.check_view(args)
    if args.show_rules:
        if args.output is not None:
            raise UsageError("--show-rules only prints; leave -o out.")
        input_options.load_input(args.file, args).show_rules(top=view_options.top_rows(args.top))
    elif args.output is None:
        view_options.print_view(input_options.load_input(args.file, args), args, sys.stdout)
    else:
        check_output_path(args.output)
        profile = input_options.load_input(args.file, args)
        profile.save(args.output, args.sort, by=args.by, hide_relay=args.hide_relay)
    return 0
