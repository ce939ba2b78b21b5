"""`opprof bandwidth`: measure this machine's limits, or show sweeps that were saved."""

import argparse
import os
import sys
from typing import TYPE_CHECKING, Any

from opprof.cli.options.flag_options import seconds_option
from opprof.errors import UsageError
from opprof.system.messages import warn

if TYPE_CHECKING:
    from opprof.model.sweep import Sweep

_FORMATS = ("pdf", "png", "svg")


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "bandwidth",
        help="measure this machine's bandwidth and arithmetic, or plot saved sweeps",
        description="With no file, measure bandwidth against size and peak arithmetic, and keep the result "
        "for later reports. With files, show the Google Benchmark JSON in them.",
    )
    parser.add_argument("files", nargs="*", metavar="FILE", help="Google Benchmark JSON, or a folder of it")
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="OUT",
        help="also write a .pdf, .png or .svg plot; a folder, for a plot of each pattern; or, when "
        "measuring, a .json file. May be given more than once",
    )
    parser.add_argument(
        "--format", type=str.lower, choices=_FORMATS, help="of the plots in a folder (default: pdf)"
    )
    measuring = parser.add_argument_group("measuring")
    measuring.add_argument("--quick", action="store_true", help="the sweep that a first report makes")
    measuring.add_argument(
        "--device",
        action="append",
        type=str.lower,
        metavar="NAME",
        help="cpu, cuda, hip, or one GPU such as cuda:1; may be given more than once (default: all)",
    )
    measuring.add_argument(
        "--seconds",
        metavar="N",
        type=seconds_option,
        help="leave out what does not fit in about this time (default: 12 for the CPU, and 5 for the GPUs)",
    )
    parser.set_defaults(handler=_bandwidth)


def _bandwidth(args: argparse.Namespace) -> int:
    from opprof.readers.gbench.sweep import parse_sweep, read_sweep
    from opprof.system.files import write_atomically

    _check(args)
    if args.files:
        sweep = read_sweep(args.files)
        notes = list(sweep.warnings)
    else:
        from opprof.cli.commands.measuring import measure

        text, notes = measure(args.device, args.quick, args.seconds)
        for path in filter(_is_json, args.output):
            write_atomically(path, text)
        sweep = parse_sweep(text.encode(), "the sweep")
    try:
        _plot(sweep, args)
    finally:
        _print(sweep)
        for note in notes:
            warn(note)
    return 0


def _check(args: argparse.Namespace) -> None:
    """Refuses now what would fail after the sweep."""
    from opprof.render.plots.canvas import check_plot_path, is_plot_path, require_matplotlib
    from opprof.system.files import check_writable

    if args.files and (args.quick or args.device or args.seconds):
        raise UsageError("--quick, --device and --seconds are for measuring; leave them out, or the files.")
    if args.format and not any(map(_is_folder, args.output)):
        raise UsageError(
            "--format is for a folder of plots; give -o FOLDER, or let a file's extension choose."
        )
    for path in args.output:
        if _is_folder(path):
            require_matplotlib()
            if os.path.exists(path) and not os.path.isdir(path):
                raise UsageError(
                    f"{path} is a file; give a folder, or a name that ends in .pdf, .png or .svg."
                )
        elif _is_json(path) and not args.files:
            check_writable(path)
        elif is_plot_path(path) or args.files:
            check_plot_path(path)
        else:
            raise UsageError(
                f"cannot tell the format of {path!r}; end its name with one of .json, .pdf, .png, .svg, "
                "or with / for a folder."
            )


def _is_folder(path: str) -> bool:
    return bool(path) and (os.path.isdir(path) or "." not in os.path.basename(path))


def _is_json(path: str) -> bool:
    return path.lower().endswith(".json") and not _is_folder(path)


def _plot(sweep: "Sweep", args: argparse.Namespace) -> None:
    from opprof.render.plots.bandwidth import save_plot, save_plots

    for path in args.output:
        if _is_folder(path):
            save_plots(sweep, path, args.format or _FORMATS[0])
        elif not _is_json(path):
            save_plot(sweep, path)


def _print(sweep: "Sweep") -> None:
    from opprof.render.text.screen import screen_of
    from opprof.render.text.sweep_table import sweep_lines

    if sys.stdout is not None:
        print(*sweep_lines(sweep, screen_of(sys.stdout)), sep="\n", flush=True)
