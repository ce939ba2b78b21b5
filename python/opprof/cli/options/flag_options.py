"""The flags as options, the same wherever a program is run."""

import argparse
import contextlib
from collections.abc import Collection
from typing import Any

from opprof.session.flags import FLAGS, MOST_SECONDS, Flag, Values, implied_by_output, seconds


def add_flag_options(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    group = parser.add_argument_group("flags")
    for flag in FLAGS.values():
        # That one is among the table's options.
        if flag.name not in ("hide_relay", *without):
            _add_flag(group, flag)


def given_flags(args: argparse.Namespace) -> Values:
    """Those that were given, and the recording that the output and the table need."""
    values = {flag: getattr(args, flag.name, None) for flag in FLAGS.values()}
    given = {
        flag.name: flag.check(value, _option(flag)) for flag, value in values.items() if value is not None
    }
    needed = implied_by_output(given.get("output"))
    if (args.by or "").lower() == "shape":
        needed["record_shape"] = 1
    if args.sort.lower() == "peek":
        needed["record_peek"] = 1
    return needed | given


def flags_with_variables(given: Values) -> Values:
    """Every flag, for another process: as given, or else from this one's variables."""
    flags = {name: given[name] if name in given else flag.from_environment() for name, flag in FLAGS.items()}
    return flags | implied_by_output(flags["output"]) | given


def seconds_option(text: str, *, may_be_zero: bool = False) -> float:
    """The `type` of an option that is a time. It is spelled as the flag `save_every` is."""
    with contextlib.suppress(ValueError):
        if (number := seconds(text)) or may_be_zero:
            return number
    bounds = f"from 0 to {MOST_SECONDS:,}" if may_be_zero else f"above 0 and up to {MOST_SECONDS:,}"
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds {bounds}")


def _option(flag: Flag) -> str:
    return "--" + flag.name.replace("_", "-")


def _add_flag(group: "argparse._ArgumentGroup", flag: Flag) -> None:
    help_text = flag.help.replace("%", "%%")
    how: dict[str, Any] = {"dest": flag.name, "metavar": flag.metavar}
    if flag.is_switch:
        how = {"dest": flag.name, "action": argparse.BooleanOptionalAction}
    group.add_argument(*(["-o"] if flag.name == "output" else []), _option(flag), help=help_text, **how)
    if "_" in flag.name:
        group.add_argument(f"--{flag.name}", help=argparse.SUPPRESS, **how)
