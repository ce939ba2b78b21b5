"""`merge`, `subtract` and `diff`. docs/reference/compare.md is the reference."""

import glob
import math
import numbers
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TextIO, get_args

from opprof.analysis.compare.diff import compared
from opprof.analysis.compare.gates import regressions
from opprof.analysis.compare.merge import merged
from opprof.analysis.compare.subtract import steady_step
from opprof.analysis.ranks.runs import absences
from opprof.analysis.table.view import checked_top
from opprof.errors import ProfileFileError, UsageError
from opprof.model.changes import Changes, Gate, Regression
from opprof.model.contents import Contents
from opprof.model.processes import SELECTION, is_merged, processes_of
from opprof.profile import Profile, load
from opprof.render.exports.diff_csv import diff_to_csv
from opprof.render.text.diff import diff_sheet, gate_lines
from opprof.render.text.screen import screen_of, stream_for
from opprof.render.text.sheet import Sheet, sheet_to_markdown, sheet_to_terminal
from opprof.system.files import check_writable, extension_of, write_atomically
from opprof.system.imports import with_own_modules

GATES: tuple[Gate, ...] = get_args(Gate)

Path = str | os.PathLike[str]
Source = Profile | Path
Sources = Source | Iterable[Source]


def merge(*sources: Sources, ops: str | None = None, categories: Path | None = None) -> Profile:
    """Pools profiles, files and folders. Each record is labelled with its host, rank and run."""
    return Profile(_pooled(sources, ops, categories))


def subtract(
    long: Sources, short: Sources, *, steps: float = 1, ops: str | None = None, categories: Path | None = None
) -> Profile:
    """The steady step: what the long run did beyond the short one, over the `steps` more that it made."""
    if isinstance(steps, bool) or not isinstance(steps, numbers.Real) or not 1 <= steps <= 1e15:
        raise UsageError(f"steps is {steps!r}; give how many more steps the long run made, from 1 up.")
    count = int(steps) if steps == int(steps) else float(steps)
    return Profile(steady_step(_pooled([long], ops, categories), _pooled([short], ops, categories), count))


def diff(
    old: Sources,
    new: Sources,
    *,
    by: str = "op",
    fail_over: float | str | None = None,
    gates: str | Iterable[str] = GATES,
    ops: str | None = None,
    categories: Path | None = None,
    names: tuple[str, str] | None = None,
    in_turns: bool = False,
) -> "Diff":
    """Compares two sides, each of one run or several. `fail_over` is a fraction, or a text such as "10%".

    `names` say what the sides are. With `in_turns`, each old run was made next to the new one of its number.
    """
    limit = None if fail_over is None else checked_limit(fail_over, "fail_over")
    chosen = checked_gates(gates, "gates")
    sources = _flattened(old), _flattened(new)
    sides = _pooled(sources[0], ops, categories), _pooled(sources[1], ops, categories)
    if limit is not None:
        _check_new_side_is_whole(*sides)
    old_name, new_name = map(_described, sides, names or map(name_of_files, sources))
    changes = replace(compared(*sides, by, in_turns), old_name=old_name, new_name=new_name)
    if in_turns and changes.old_runs != changes.new_runs:
        raise UsageError(
            f"in_turns needs pairs, but there are {changes.old_runs} old runs and {changes.new_runs} new."
        )
    _check_gates_can_fail(changes, chosen if limit is not None else GATES)
    found = () if limit is None else regressions(changes, limit, chosen)
    return Diff(**vars(changes), fail_over=limit, gates=chosen, regressions=found)


@dataclass(frozen=True, repr=False)
class Diff(Changes):
    """What `diff` found, and its views."""

    fail_over: float | None
    gates: tuple[Gate, ...]
    regressions: tuple[Regression, ...]

    @with_own_modules
    def report(self, *, top: int | None = 20, file: TextIO | None = None) -> None:
        """Prints the `top` rows that gained or lost most time."""
        sheet = self._sheet(top)
        stream = stream_for(file)
        stream.write(sheet_to_terminal(sheet, screen_of(stream)))

    @with_own_modules
    def to_markdown(self, *, top: int | None = None) -> str:
        return sheet_to_markdown(self._sheet(top))

    @with_own_modules
    def to_html(self) -> str:
        from opprof.render.html.page import diff_page

        return diff_page(self._sheet(None))

    @with_own_modules
    def to_csv(self) -> str:
        return diff_to_csv(self)

    @with_own_modules
    def save(self, path: Path) -> None:
        """Writes every row, as Markdown, HTML or CSV."""
        check_diff_path(path)
        write_atomically(os.fsdecode(path), _WRITERS[extension_of(path, list(_WRITERS))](self))

    def __repr__(self) -> str:
        return f"<Diff: {len(self.rows):,} rows by {self.by}; in total, {(self.wall or self.total).verdict}>"

    def _sheet(self, top: int | None) -> Sheet:
        lines = (
            [] if self.fail_over is None else gate_lines(self, self.regressions, self.fail_over, self.gates)
        )
        return diff_sheet(self, checked_top(top), lines)


_WRITERS: dict[str, Callable[[Diff], str]] = {
    ".md": Diff.to_markdown,
    ".html": Diff.to_html,
    ".csv": Diff.to_csv,
}


def name_of_files(sources: Sequence[Profile | str]) -> str:
    paths = [source for source in sources if isinstance(source, str)]
    return ", ".join(paths) if len(paths) < 3 else f"{paths[0]} and {len(paths) - 1:,} more files"


def _described(side: Contents, name: str) -> str:
    """The name, with the program and the selection where the profile tells them."""
    program, selection = side.meta.get("program"), side.meta.get(SELECTION)
    if isinstance(program, str) and program not in name:
        name = f"{name} ({program})" if name else program
    only = [f"only {key} {value}" for key, value in selection.items()] if isinstance(selection, dict) else []
    return ", ".join(filter(None, (name, *only)))


def check_diff_path(path: Path) -> None:
    extension_of(path, list(_WRITERS))
    check_writable(os.fsdecode(path))


def checked_limit(value: float | str, spelled: str) -> float:
    """A bare 10 might mean 10 % or tenfold, so a text must end in %, and a number must be below 1."""
    try:
        if isinstance(value, str):
            limit = float(value.strip().removesuffix("%").replace(",", ".")) / 100
            is_clear = value.strip().endswith("%") or limit == 0
        else:
            limit = float(value)
            is_clear = limit < 1
    except (TypeError, ValueError):
        limit, is_clear = math.nan, False
    if not is_clear or not 0 <= limit < math.inf:
        raise UsageError(f'{spelled} is {value!r}; give a percentage from 0 up with its sign, such as "10%".')
    return limit


def checked_gates(gates: str | Iterable[str], spelled: str) -> tuple[Gate, ...]:
    names = {str(name).strip().lower() for name in (gates.split(",") if isinstance(gates, str) else gates)}
    if not names or not names.issubset(GATES):
        raise UsageError(f"{spelled} is {gates!r}; give one or more of {', '.join(GATES)}.")
    return tuple(gate for gate in GATES if gate in names)


def _check_gates_can_fail(changes: Changes, gates: Sequence[Gate]) -> None:
    """Refuses a gate that these profiles could never fail."""
    if gates == ("time",) and changes.old_runs == changes.new_runs == 1:
        raise UsageError(
            "time cannot gate with only one run a side. Record with --repeat 5, or gate on calls and bytes."
        )
    if gates == ("bytes",) and changes.total.bytes_change is None:
        raise UsageError("bytes cannot gate: these profiles do not both have them. Gate on time or calls.")


def _check_new_side_is_whole(old: Contents, new: Contents) -> None:
    """A run that broke down did less, and would pass every gate."""
    if (gap := _gap(new)) is not None and _gap(old) is None:
        raise ProfileFileError(
            f"the new side cannot pass a gate: {gap}. Record it again, or compare without a limit."
        )


def _gap(side: Contents) -> str | None:
    processes = processes_of(side)
    if not side.records:
        return "it has no ops"
    if any(process.is_cut_off for process in processes):
        return "a file of it is cut off"
    if any(not absence.terminated for absence in absences(processes)):
        return "some of its processes left no profile"
    return None


def _pooled(given: Iterable[Sources], ops: str | None, categories: Path | None) -> Contents:
    sources = [source for some in given for source in _flattened(some)]
    if not sources:
        raise UsageError("there is no profile to read; give at least one profile, file or folder.")
    paths = [os.path.realpath(source) for source in sources if isinstance(source, str) and "\0" not in source]
    if len(set(paths)) < len(paths):
        twice = next(path for path in paths if paths.count(path) > 1)
        raise UsageError(f"{twice} is given twice, and would count as two runs. Give it once.")
    profiles = [
        load(source, ops=ops, categories=categories)
        if isinstance(source, str)
        else source
        if categories is None
        else source.with_categories(categories)
        for source in sources
    ]
    parts = [profile.contents for profile in profiles]
    return replace(parts[0], group_by=None) if len(parts) == 1 and is_merged(parts[0]) else merged(parts)


def _flattened(sources: Sources) -> list[Profile | str]:
    if isinstance(sources, Profile):
        return [sources]
    if isinstance(sources, str | bytes | os.PathLike):
        path = os.fsdecode(sources)
        # A pattern in quotes is one argument, and so one side of a diff.
        is_pattern = not os.path.exists(path) and "\0" not in path
        return [*sorted(glob.glob(path) if is_pattern else [])] or [path]
    if not isinstance(sources, Iterable):
        raise UsageError(f"{sources!r} is no profile; give a Profile, a file, a folder or a list of those.")
    return [source for some in sources for source in _flattened(some)]
