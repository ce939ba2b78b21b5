"""`opprof report`: print a saved profile, or write it in another format."""

import argparse
from typing import Any

from opprof.cli.options import input_options, view_options
from opprof.cli.options.result_options import add_result_options, print_or_save
from opprof.errors import UsageError


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "report",
        help="print or convert a saved profile",
        description="Print the table of a saved profile, or write it in another format.",
    )
    parser.add_argument("file", metavar="FILE", help=input_options.FILE_HELP)
    parser.add_argument(
        "--show-rules", action="store_true", help="print which rule gave each op its category, not the table"
    )
    add_result_options(parser)
    input_options.add_trace_options(parser)
    parser.set_defaults(handler=_report)


def _report(args: argparse.Namespace) -> int:
    if not args.show_rules:
        return print_or_save(lambda: input_options.load_input(args.file, args), args, says_notes=False)
    view_options.check_view(args)
    if args.output is not None:
        raise UsageError("--show-rules only prints; leave -o out.")
    input_options.load_input(args.file, args).show_rules(top=view_options.top_rows(args.top))
    return 0
