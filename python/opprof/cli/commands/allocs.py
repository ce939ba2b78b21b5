"""`opprof allocs`: list and draw the buffers of a native engine, or a profile's memory over time."""

import argparse
from typing import Any

from opprof.cli.options import view_options


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "allocs",
        help="list and draw buffers and allocations",
        description="List each buffer with its size, and draw its tensors by offset. "
        "For a NumPy or PyTorch profile, list what each line allocated, and draw memory over time.",
    )
    parser.add_argument(
        "file",
        metavar="FILE",
        help="llama.cpp's allocation CSV, or a profile recorded with record_memory",
    )
    parser.add_argument("-o", "--output", metavar="OUT", help="also draw them to a .pdf, .png or .svg file")
    parser.add_argument(
        "--over-time", action="store_true", help="draw memory over time even if the profile has buffers"
    )
    parser.add_argument(
        "--by", metavar="KEY", help="group a profile's allocations by op, line, kind, scope or block"
    )
    parser.add_argument(
        "--sort",
        metavar="COLUMN",
        default="AtPeak",
        help="sort them by a column, largest first: Allocated, Blocks, AtEnd, ... (default: %(default)s)",
    )
    view_options.add_top(parser, default="all")
    parser.set_defaults(handler=_allocs)


def _allocs(args: argparse.Namespace) -> int:
    from opprof.allocations import load_allocations
    from opprof.render.plots.canvas import check_plot_path

    top = view_options.top_rows(args.top)
    if args.output is not None:
        check_plot_path(args.output)
    allocations = load_allocations(args.file)
    # The plot comes first, so that it is there even if nobody reads the table to its end.
    if args.output is not None:
        allocations.plot(args.output, over_time=args.over_time)
    allocations.report(args.sort, by=args.by, top=top)
    return 0
