"""`opprof findings` and `opprof roofline`: what a saved profile says can be won back."""

import argparse
import sys
from typing import Any


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    findings = subparsers.add_parser(
        "findings",
        help="list the changes that would save time",
        description="Print every finding of a saved profile, the largest saving first.",
    )
    findings.set_defaults(handler=_findings)
    roofline = subparsers.add_parser(
        "roofline",
        help="hold each op against the machine's limits",
        description="Print the table of a saved profile by Headroom, or draw its roofline.",
    )
    roofline.set_defaults(handler=_roofline)
    for parser in (findings, roofline):
        parser.add_argument("file", metavar="FILE", help="a profile saved as .json")
    roofline.add_argument("-o", "--output", metavar="OUT", help="draw the plot as .pdf, .png or .svg")


def _findings(args: argparse.Namespace) -> int:
    from opprof.profile import load
    from opprof.render.findings import finding_lines
    from opprof.render.screen import screen_of

    profile, screen = load(args.file), screen_of(sys.stdout)
    findings = profile.findings()
    lines = finding_lines(findings, screen) if findings else ["No findings."]
    if profile.contents.limits is None:
        lines += screen.paragraph("Note: ", "Most kinds need the machine's limits, which this profile lacks.")
    print(*lines, sep="\n")
    return 0


def _roofline(args: argparse.Namespace) -> int:
    from opprof.profile import load
    from opprof.render.plots.canvas import check_plot_path

    if args.output is None:
        load(args.file).report("Headroom")
    else:
        check_plot_path(args.output)
        load(args.file).plot_roofline(args.output)
    return 0
