"""`%load_ext opprof`, and the magics `%opprof` and `%%opprof`."""

import argparse
import ast
import contextlib
import re
import shlex
from collections.abc import Iterator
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

# A word as a shell reads it, which may have spaces inside quotes.
_WORD = re.compile(r"""\s*((?:[^\s"']|"[^"]*"|'[^']*')+)""")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See %%opprof? for the options.")


def _parser() -> _Parser:
    parser = _Parser(
        usage="%%opprof [OPTION ...] STATEMENT, or %%%%opprof [OPTION ...] above a cell",
        description="Profile the code and show its report. profiler.result() gives the profile afterwards.",
        add_help=False,
        allow_abbrev=False,
    )
    flag_options.add_flag_options(parser, without=("save_every",))
    input_options.add_input_options(parser, reads_files=False)
    view_options.add_view_options(parser)
    return parser


def register(shell: Any) -> None:
    from IPython.core.magic import needs_local_scope, no_var_expand

    def line_magic(line: str, local_ns: dict[str, Any]) -> Any:
        return _profile_line(shell, line, local_ns)

    def cell_magic(line: str, cell: str) -> None:
        try:
            _profile_cell(shell, line, cell)
        except OpprofError as error:
            warn(str(error))

    line_magic.__doc__ = cell_magic.__doc__ = _parser().format_help()
    shell.register_magic_function(no_var_expand(needs_local_scope(line_magic)), "line", "opprof")
    shell.register_magic_function(cell_magic, "cell", "opprof")


def _profile_cell(shell: Any, options: str, cell: str) -> None:
    if shell.should_run_async(cell, transformed_cell=shell.transform_cell(cell)):
        raise UsageError("%%opprof cannot run a cell that awaits; use 'with profiler.profile():' in it.")
    with _profiled(options):
        # A comment stands for the magic's own line, so that line numbers are the cell's.
        outcome = shell.run_cell(cell if cell.lstrip().startswith("%%") else f"# %%opprof\n{cell}")
    if not outcome.success:
        raise _AlreadyShown


def _profile_line(shell: Any, line: str, local_names: dict[str, Any]) -> Any:
    """Gives the value of a last expression, as `%time` does."""
    options, statement = _split_line(line)
    source = shell.transform_cell(statement)
    file = shell.compile.cache(source, shell.execution_count)
    module = shell.transform_ast(shell.compile.ast_parse(source, file))
    last = module.body.pop().value if module.body and isinstance(module.body[-1], ast.Expr) else None
    steps = shell.compile(module, file, "exec")
    value = shell.compile(ast.Expression(last), file, "eval") if last else "None"
    try:
        if not statement:
            raise UsageError("give a statement after %opprof, or use %%opprof above a cell.")
        with _profiled(shell.var_expand(options)):
            exec(steps, shell.user_ns, local_names)
            return eval(value, shell.user_ns, local_names)
    except OpprofError as error:
        return warn(str(error))


def _split_line(line: str) -> tuple[str, str]:
    """The options, and the statement after them. That may begin with a minus, as `-x` does."""
    actions, end = _parser()._option_string_actions, 0
    while (word := _WORD.match(line, end)) and (word[1] in actions or word[1].startswith("--")):
        takes_value = word[1] in actions and actions[word[1]].nargs != 0
        end = ((takes_value and _WORD.match(line, word.end())) or word).end()
    return line[:end], line[end:].strip()


@contextlib.contextmanager
def _profiled(options: str) -> Iterator[None]:
    """Shows the report at the end, also after an exception."""
    from IPython.display import display

    try:
        words = shlex.split(options)
    except ValueError as error:
        raise UsageError(f"cannot read the options: {str(error).lower()}.") from None
    args = _parser().parse_args(words)
    flags = flag_options.given_flags(args)
    view_options.check_view(args)
    output = output_of(flags.pop("output", None))
    has_run = False
    try:
        with profiler.profile(**flags):
            has_run = bool(flags.get("enable", 1)) and can_profile()
            yield
    finally:
        if has_run:
            after_run = AfterRun(args)
            if output is not None:
                after_run.save(profiler.result(), output.path())
            display(_Report(*after_run.shaped(profiler.result()), args))  # type: ignore[no-untyped-call]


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
