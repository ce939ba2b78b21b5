"""The options that say how to read a file, the same in every command that loads one."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opprof.profile import Profile


def add_input_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading")
    group.add_argument(
        "--ops",
        metavar="KIND",
        help="what to load from another tool's file: kernels, cpu, copies, api or ranges "
        "(default: the first of these that it has)",
    )
    group.add_argument("--phase", metavar="NAME", help="keep one phase of llama.cpp: prompt or generation")
    group.add_argument(
        "--categories", metavar="RULES", help="a TOML file of category rules, tried before the built-in ones"
    )


def load_input(path: str, args: argparse.Namespace) -> "Profile":
    from opprof.profile import load

    profile = load(path, ops=args.ops, categories=args.categories)
    return profile if args.phase is None else profile.where(phase=args.phase)
