"""The options that shape the table, the same in every command that prints one."""

import argparse
from typing import TYPE_CHECKING, TextIO

from opprof.errors import UsageError

if TYPE_CHECKING:
    from opprof.profile import Profile


def add_view_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the table")
    group.add_argument(
        "--by", metavar="KEY", help="group by op, line, shape, scope, category, thread, device or a label"
    )
    group.add_argument(
        "--sort",
        metavar="COLUMN",
        default="TotalTime",
        help="sort by a column, largest first: TotalTime (the default), Headroom, Count, InOut, Compute, ...",
    )
    group.add_argument(
        "--top", metavar="N", default="20", help="print this many rows, or 'all' (default: 20)"
    )
    group.add_argument(
        "--hide-relay",
        action=argparse.BooleanOptionalAction,
        help="leave out ops that only hand work on to others (default: as the profile was recorded)",
    )
    group.add_argument("--hide_relay", action=argparse.BooleanOptionalAction, help=argparse.SUPPRESS)


def check_view(args: argparse.Namespace) -> None:
    """Refuses a bad --sort or --top. Whether --by is good depends on the profile's labels."""
    from opprof.analysis.sorting import column_named

    column_named(args.sort)
    top_rows(args.top)


def print_view(profile: "Profile", args: argparse.Namespace, file: TextIO | None) -> None:
    profile.report(args.sort, by=args.by, top=top_rows(args.top), hide_relay=args.hide_relay, file=file)


def top_rows(text: str) -> int | None:
    if text.lower() == "all":
        return None
    if text.isascii() and text.isdigit() and len(text) < 19:
        return int(text)
    raise UsageError(f'--top is "{text}"; give a whole number from 0 up, or "all".')
