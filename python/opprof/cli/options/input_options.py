"""The options that say which records to take, the same in every command that has a profile."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opprof.profile import Profile

FILE_HELP = "a saved profile, a folder of them, or a file from rocprof, Nsight, PyTorch, JAX or the like"


def add_input_options(parser: argparse.ArgumentParser, *, reads_files: bool = True) -> None:
    group = parser.add_argument_group("the records")
    if reads_files:
        group.add_argument(
            "--ops",
            metavar="KIND",
            help="what to load from another tool's file: kernels, cpu, copies, api or ranges "
            "(default: the first of these that it has)",
        )
    group.add_argument(
        "--phase",
        metavar="NAME",
        help="keep one phase: forward, backward or optimizer for PyTorch; prompt or generation for llama.cpp",
    )
    group.add_argument(
        "--where",
        metavar="KEY=VALUE",
        action="append",
        type=_selection,
        default=[],
        help="keep one group of --by KEY, as in threads=2 or layer=0; give it again to narrow further",
    )
    group.add_argument(
        "--categories", metavar="RULES", help="a TOML file of category rules, tried before the built-in ones"
    )


def _selection(text: str) -> tuple[str, str]:
    key, sign, value = text.partition("=")
    if not (key and sign):
        raise argparse.ArgumentTypeError(f"{text!r} has no key; give one as in threads=2")
    return key, value


def add_trace_options(parser: argparse.ArgumentParser) -> None:
    """For the commands that show one file."""
    group = parser.add_argument_group("another tool's trace")
    group.add_argument(
        "--gpu",
        metavar="NAME",
        help="the GPU whose published peaks are the limits, such as H100 (default: the one that the file "
        "names); or your own peaks, such as bandwidth=2TB/s,bfloat16=300T",
    )
    group.add_argument(
        "--context",
        action="store_true",
        help="read the kernels' scopes and the GPU's waits from a large database too, which takes longer",
    )


def load_input(path: str, args: argparse.Namespace, *, needs_context: bool = False) -> "Profile":
    from opprof.profile import load

    by = getattr(args, "by", None) or "op"
    context = needs_context or args.context or by.lower() not in ("op", "category", "device")
    return _selected(
        load(path, ops=args.ops, categories=args.categories, context=context, gpu=args.gpu), args
    )


def load_pooled(sources: list[str], args: argparse.Namespace) -> "Profile":
    """Files, folders and patterns, merged."""
    from opprof.comparing import merge

    return _selected(merge(sources, ops=args.ops, categories=args.categories), args)


def _selected(profile: "Profile", args: argparse.Namespace) -> "Profile":
    return narrowed(profile if args.phase is None else profile.where(phase=args.phase), args.where)


def narrowed(profile: "Profile", selections: list[tuple[str, str]]) -> "Profile":
    for key, value in selections:
        profile = profile.where(**{key: value})
    return profile
