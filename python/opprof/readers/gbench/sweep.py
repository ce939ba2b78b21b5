"""Reads Google Benchmark JSON, opprof's or Comm|Scope's or any other suite's, as a `Sweep`."""

import os
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from opprof.errors import ProfileFileError
from opprof.model.file.checks import BadValue
from opprof.model.file.decoding import read_bytes
from opprof.model.limits import check_limits
from opprof.model.sweep import Sweep
from opprof.readers.gbench.document import NotBenchmarks, parse_document
from opprof.readers.gbench.points import points_of
from opprof.readers.gbench.series import series_of

_MOST_REASONS = 5


def load_sweep(path: str | os.PathLike[str], *more: str | os.PathLike[str]) -> Sweep:
    """Reads files, or the .json files in folders. What was left out is warned of, and is in `warnings`."""
    sweep = read_sweep([os.fsdecode(each) for each in (path, *more)])
    for warning in sweep.warnings:
        warnings.warn(warning, stacklevel=2)
    return sweep


def read_sweep(paths: Sequence[str]) -> Sweep:
    """A file that is named must be readable. One that is only found in a folder may be skipped."""
    sweeps: dict[str, Sweep] = {}
    skipped: list[str] = []
    seen: set[str] = set()
    for path in paths:
        is_folder = os.path.isdir(path)
        files = _json_files(path) if is_folder else [path]
        failures = []
        for file in files:
            try:
                data = read_bytes(file)
                if (real := os.path.realpath(file)) not in seen:
                    sweeps[file] = parse_sweep(data, file)
                    seen.add(real)
            except ProfileFileError as error:
                if not is_folder:
                    raise
                is_foreign = isinstance(error, NotBenchmarks)
                failures.append(f"{file}: it is not Google Benchmark JSON." if is_foreign else str(error))
        if len(failures) == len(files):
            reason = f" {failures[0]}" if failures else ""
            raise ProfileFileError(f"{path}: this folder holds no .json file of benchmarks.{reason}")
        skipped += [f"{failure} It is skipped." for failure in failures]
    return _joined(sweeps, skipped)


def parse_sweep(data: bytes, origin: str) -> Sweep:
    document = parse_document(data, origin)
    points, left_out = points_of(document.entries)
    problems = [f"{count:,} of its entries {why}" for why, count in left_out.most_common(_MOST_REASONS)]
    if others := left_out.total() - sum(count for _, count in left_out.most_common(_MOST_REASONS)):
        problems.append(f"{others:,} more of its entries")
    if not points:
        reason = document.damage or (f"left out {problems[0]}" if problems else "its list is empty")
        raise ProfileFileError(f"{origin}: it holds no measurement: {reason}. Run the benchmarks again.")
    notes = [f"{origin}: left out {problem}." for problem in problems]
    if document.damage:
        notes.append(f"{origin}: {document.damage}; its first {len(document.entries):,} entries are read.")
    try:
        limits = None if document.limits is None else check_limits(document.limits)
    except (BadValue, RecursionError):
        limits = None
        notes.append(f"{origin}: left out its limits, which are damaged.")
    return Sweep(tuple(series_of(points)), tuple(notes), limits)


def _json_files(folder: str) -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise ProfileFileError(f"{folder}: cannot read it: {error.strerror or error}.") from None
    paths = (os.path.join(folder, name) for name in names if not name.startswith("."))
    return [path for path in paths if path.lower().endswith(".json") and os.path.isfile(path)]


def _joined(sweeps: dict[str, Sweep], skipped: list[str]) -> Sweep:
    """Two files may be two machines, so a series that is in both stays two, each named after its file."""
    files_with = Counter(series.name for sweep in sweeps.values() for series in sweep.series)
    base_names = Counter(map(os.path.basename, sweeps))
    joined = []
    for path, sweep in sweeps.items():
        file = os.path.basename(path) if base_names[os.path.basename(path)] == 1 else path
        for series in sweep.series:
            if files_with[series.name] > 1:
                series = replace(
                    series, name=f"{series.name} ({file})", label=f"{series.label} ({file})".strip()
                )
            joined.append(series)
    notes = [warning for sweep in sweeps.values() for warning in sweep.warnings]
    limits = next(iter(sweeps.values())).limits if len(sweeps) == 1 else None
    return Sweep(tuple(joined), (*notes, *skipped), limits)
