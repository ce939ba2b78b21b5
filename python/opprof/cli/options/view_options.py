"""The options that shape the table, the same in every command that prints one."""

import argparse
from typing import TYPE_CHECKING, TextIO

from opprof.errors import UsageError

if TYPE_CHECKING:
    from opprof.profile import Profile

DEFAULT_SORT = "TotalTime"


def add_by(parser: "argparse._ActionsContainer", default: str | None = None) -> None:
    parser.add_argument(
        "--by",
        metavar="KEY",
        default=default,
        help="group by op, line, shape, scope, block, module, category, library, function, thread, device, "
        "or a label such as phase, layer or rank" + ("" if default is None else " (default: %(default)s)"),
    )


def add_top(parser: "argparse._ActionsContainer", default: str = "20") -> None:
    parser.add_argument(
        "--top", metavar="N", default=default, help="print this many rows, or 'all' (default: %(default)s)"
    )


def add_view_options(parser: argparse.ArgumentParser, default_sort: str = DEFAULT_SORT) -> None:
    group = parser.add_argument_group("the table")
    add_by(group)
    group.add_argument(
        "--sort",
        metavar="COLUMN",
        default=default_sort,
        help="sort by a column, largest first: TotalTime, Headroom, Count, InOut, Compute, ...; "
        "or the cache or memory table by one of its own: L1Misses, L1MissRate, Allocated, ... "
        "(default: %(default)s)",
    )
    add_top(group)
    group.add_argument(
        "--details",
        action="store_true",
        help="print every column that fits, all shapes and stacks, and the full legend",
    )
    group.add_argument(
        "--hide-relay",
        action=argparse.BooleanOptionalAction,
        help="leave out ops that only hand work on to others (default: as the profile was recorded)",
    )
    group.add_argument("--hide_relay", action=argparse.BooleanOptionalAction, help=argparse.SUPPRESS)


def check_view(args: argparse.Namespace) -> None:
    """Refuses a bad --sort or --top. Whether --by is good depends on the profile's labels."""
    from opprof.analysis.table.view import sort_title

    sort_title(args.sort)
    top_rows(args.top)


def print_view(profile: "Profile", args: argparse.Namespace, file: TextIO | None) -> None:
    profile.report(
        args.sort,
        by=args.by,
        top=top_rows(args.top),
        hide_relay=args.hide_relay,
        details=args.details,
        file=file,
    )


def top_rows(text: str) -> int | None:
    if text.lower() == "all":
        return None
    if text.isascii() and text.isdigit() and len(text) < 19:
        return int(text)
    raise UsageError(f'--top is "{text}"; give a whole number from 0 up, or "all".')
