"""`opprof roofline`: a saved profile's ops against the limits of the machine that recorded it."""

import argparse
import sys
from typing import Any

from opprof.cli.options import input_options, view_options


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "roofline",
        help="hold each op against the machine's limits",
        description="Print the table of a saved profile by Headroom, or draw its roofline.",
    )
    parser.add_argument("file", metavar="FILE", help=input_options.FILE_HELP)
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="draw the plot to a .pdf, .png or .svg file instead of printing"
    )
    input_options.add_input_options(parser)
    view_options.add_view_options(parser, default_sort="Headroom")
    parser.set_defaults(handler=_roofline)


def _roofline(args: argparse.Namespace) -> int:
    from opprof.render.plots.canvas import check_plot_path

    view_options.check_view(args)
    if args.output is None:
        view_options.print_view(input_options.load_input(args.file, args), args, sys.stdout)
    else:
        check_plot_path(args.output)
        profile = input_options.load_input(args.file, args)
        (profile if args.by is None else profile.group_by(args.by)).plot_roofline(args.output)
    return 0
