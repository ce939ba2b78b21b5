"""`opprof diff`: what got faster or slower, and an exit status for CI."""

import argparse
from functools import partial
from typing import Any

from opprof.cli.launch import turns
from opprof.cli.options import input_options, view_options
from opprof.errors import UsageError

EXIT_REGRESSION = 1


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "diff",
        help="compare two sets of runs",
        usage="%(prog)s [OPTION ...] (OLD NEW | --old FILE ... --new FILE ... | --run OLD NEW)",
        description="Compare wall time, and each op's time, calls and bytes. OLD and NEW are each a profile, "
        "a folder or a quoted pattern. Verdicts need several runs: let --run make them.",
    )
    parser.add_argument("sides", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--old", metavar="FILE", nargs="+", action="extend", help="the old side's profiles")
    parser.add_argument("--new", metavar="FILE", nargs="+", action="extend", help="the new side's profiles")
    turns.add_options(parser)
    parser.add_argument(
        "--fail-over", metavar="PERCENT", help="exit with status 1 if a figure has grown by more, as in 10%%"
    )
    parser.add_argument(
        "--gate", metavar="FIGURES", help="what --fail-over checks (default: time,calls,bytes)"
    )
    parser.add_argument("--markdown", action="store_true", help="print Markdown instead of the table")
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="also write every row to a .md, .html or .csv file"
    )
    input_options.add_input_options(parser)
    table = parser.add_argument_group("the table")
    view_options.add_by(table, default="op")
    view_options.add_top(table)
    parser.set_defaults(handler=_diff)


def _diff(args: argparse.Namespace) -> int:
    from opprof.comparing import GATES, check_diff_path, checked_gates, checked_limit, diff, name_of_files

    old, new = _sides(args)
    top = view_options.top_rows(args.top)
    limit = None if args.fail_over is None else checked_limit(args.fail_over, "--fail-over")
    if limit is None and args.gate is not None:
        raise UsageError("--gate needs a limit; add --fail-over, as in --fail-over 10%.")
    gates = GATES if args.gate is None else checked_gates(args.gate, "--gate")
    if args.output is not None:
        check_diff_path(args.output)

    compare = partial(diff, by=args.by, fail_over=args.fail_over, gates=gates)
    if args.run:
        found = turns.compare_in_turns(old[0], new[0], args, compare)
    else:
        sides = [input_options.load_pooled(side, args) for side in (old, new)]
        found = compare(*sides, names=(name_of_files(old), name_of_files(new)))
    if args.output is not None:
        found.save(args.output)
    if args.markdown:
        print(found.to_markdown(top=top), end="")
    else:
        found.report(top=top)
    return EXIT_REGRESSION if found.regressions else 0


def _sides(args: argparse.Namespace) -> tuple[list[str], list[str]]:
    if args.time_limit is not None and not args.run:
        raise UsageError("--time-limit is for two commands; add --run.")
    if len(args.sides) == 2 and not args.old and not args.new:
        return args.sides[:1], args.sides[1:]
    if args.run:
        raise UsageError("--run needs two commands, each in quotes, as in --run 'old.py 10' 'new.py 10'.")
    if not args.sides and args.old and args.new:
        return args.old, args.new
    raise UsageError(
        "give two sides, as in 'opprof diff old.json new.json'. "
        "For several files a side, give two folders, or --old FILE ... --new FILE ..."
    )
