"""`opprof roofline`: ops against the limits of their machine, or a trace's against its GPU's peaks."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from opprof.cli.options import input_options, view_options
from opprof.errors import UsageError

if TYPE_CHECKING:
    from opprof.profile import Profile


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "roofline",
        help="hold each op against the machine's limits",
        description="Print the table of a saved profile or a trace by Headroom, or draw its roofline.",
    )
    parser.add_argument("file", metavar="FILE", help=input_options.FILE_HELP)
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="draw the plot to a .pdf, .png or .svg file instead of printing"
    )
    input_options.add_input_options(parser)
    input_options.add_trace_options(parser)
    view_options.add_view_options(parser, default_sort="Headroom")
    parser.set_defaults(handler=_roofline)


def _roofline(args: argparse.Namespace) -> int:
    from opprof.render.plots.canvas import check_plot_path

    view_options.check_view(args)
    if args.output is None:
        view_options.print_view(_load(args), args, sys.stdout)
    else:
        check_plot_path(args.output)
        profile = _load(args)
        (profile if args.by is None else profile.group_by(args.by)).plot_roofline(args.output)
    return 0


def _load(args: argparse.Namespace) -> "Profile":
    from opprof.model.gpu_peaks import why_no_roofline

    profile = input_options.load_input(args.file, args)
    if problem := why_no_roofline(profile.contents):
        raise UsageError(f"{args.file}: {problem}")
    return profile
