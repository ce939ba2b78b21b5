"""`%load_ext opprof` and the `%%opprof` cell magic."""

import argparse
import shlex
from typing import Any, NoReturn

from opprof import profiler
from opprof.cli.launch.after_run import AfterRun
from opprof.cli.options import flag_options, input_options, view_options
from opprof.errors import OpprofError, UsageError
from opprof.process.output import output_of
from opprof.profile import Profile
from opprof.render.reports import display_bundle
from opprof.session.interpreter import can_profile
from opprof.system.messages import warn


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See %%opprof? for the options.")


def _parser() -> _Parser:
    parser = _Parser(
        prog="%%%%opprof",
        description="Profile the cell and show its report. profiler.result() gives the profile afterwards.",
        add_help=False,
        allow_abbrev=False,
    )
    flag_options.add_flag_options(parser)
    input_options.add_input_options(parser, reads_files=False)
    view_options.add_view_options(parser)
    return parser


def register(shell: Any) -> None:
    def opprof(line: str, cell: str) -> None:
        try:
            _profile_cell(shell, line, cell)
        except OpprofError as error:
            warn(str(error))

    opprof.__doc__ = _parser().format_help()
    shell.register_magic_function(opprof, "cell")


def _profile_cell(shell: Any, line: str, cell: str) -> None:
    from IPython.display import display

    try:
        words = shlex.split(line)
    except ValueError as error:
        raise UsageError(f"cannot read the options: {str(error).lower()}.") from None
    args = _parser().parse_args(words)
    flags = flag_options.given_flags(args)
    view_options.check_view(args)
    if shell.should_run_async(cell, transformed_cell=shell.transform_cell(cell)):
        raise UsageError("%%opprof cannot run a cell that awaits; use 'with profiler.profile():' in it.")
    output = output_of(flags.pop("output", None))
    with profiler.profile(**flags):
        # A comment stands for the magic's own line, so that line numbers are the cell's.
        outcome = shell.run_cell(cell if cell.lstrip().startswith("%%") else f"# %%opprof\n{cell}")
    if flags.get("enable", 1) and can_profile():
        after_run = AfterRun(args)
        if output is not None:
            after_run.save(profiler.result(), output.path())
        display(_Report(*after_run.shaped(profiler.result()), args))  # type: ignore[no-untyped-call]
    if not outcome.success:
        raise _AlreadyShown


class _AlreadyShown(Exception):
    """Stops "run all", as the cell's own exception would have. That one has been printed."""

    def _render_traceback_(self) -> list[str]:
        return []


class _Report:
    def __init__(self, profile: Profile, sort_key: str, args: argparse.Namespace) -> None:
        self._bundle = display_bundle(
            profile._view(sort_key, args.hide_relay), view_options.top_rows(args.top)
        )

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return self._bundle
