"""`opprof findings`: what a saved profile says can be won back."""

import argparse
import sys
from typing import Any

from opprof.cli.options import input_options, view_options


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "findings",
        help="list the changes that would save time",
        description="Print the findings of a saved profile, the largest saving first.",
    )
    parser.add_argument("file", metavar="FILE", help=input_options.FILE_HELP)
    view_options.add_top(parser, default="all")
    input_options.add_input_options(parser)
    input_options.add_trace_options(parser)
    parser.set_defaults(handler=_findings)


def _findings(args: argparse.Namespace) -> int:
    from opprof.render.text.findings import finding_lines
    from opprof.render.text.heading import limit_notes, selection_lines
    from opprof.render.text.screen import screen_of
    from opprof.render.text.sheet import heading_lines, note_lines

    top = view_options.top_rows(args.top)
    profile, screen = input_options.load_input(args.file, args, needs_context=True), screen_of(sys.stdout)
    findings = profile.findings()
    shown = findings[:top]
    lines = heading_lines(selection_lines(profile.contents), screen)
    lines += finding_lines(shown, profile.contents, screen) if shown else []
    if not findings:
        lines.append("No findings.")
    elif len(shown) < len(findings):
        lines.append(f"{len(findings) - len(shown):,} more left out.")
    lacks_limits = ["Most kinds need the machine's limits, which this profile lacks."]
    if "imported" in profile.meta:
        notes = [] if profile.gpu_time else ["Findings in another tool's file need a GPU's timeline."]
    else:
        notes = limit_notes(profile.contents) if profile.contents.limits else lacks_limits
    lines += note_lines(notes, screen)
    print(*lines, sep="\n")
    return 0
