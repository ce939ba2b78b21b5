"""`opprof subtract`: the steady step, from a long run and a short one."""

import argparse
from typing import Any

from opprof.cli.options.input_options import load_pooled
from opprof.cli.options.result_options import add_result_options, print_or_save


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "subtract",
        help="get the steady step from a long run and a short one",
        description="Take a short run from a longer one of the same program, so that its set-up drops out.",
    )
    parser.add_argument("long", metavar="LONG", help="the run with more steps: a profile, or a folder")
    parser.add_argument("short", metavar="SHORT", help="the run with fewer")
    parser.add_argument(
        "--steps", metavar="N", type=int, default=1, help="how many more steps LONG made (default: 1)"
    )
    add_result_options(parser)
    parser.set_defaults(handler=_subtract)


def _subtract(args: argparse.Namespace) -> int:
    from opprof.comparing import subtract

    return print_or_save(
        lambda: subtract(load_pooled([args.long], args), load_pooled([args.short], args), steps=args.steps),
        args,
    )
