"""Finds the profiles in a folder, where other files may lie too."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from opprof.analysis.compare.merge import merged
from opprof.analysis.compare.merge_notes import listed
from opprof.errors import ProfileFileError
from opprof.model.contents import Contents
from opprof.model.processes import is_merged, processes_of
from opprof.system.files import TRACE_EXTENSION

MOST_FILES = 100_000
ERRORS_SHOWN = 3

_JSON = (".json", ".json.gz")
_TABLES = (".csv", ".csv.gz", ".tsv", ".txt", ".sqlite", ".db")


def read_folder(folder: str, read: Callable[[str], Contents]) -> Contents:
    """Merges the folder's profiles. A file that cannot be read is skipped, with a note."""
    names = _names_in(folder)
    found, errors = _read_all(folder, [name for name in names if _may_be_profile(name)], read)
    if own := {name: contents for name, contents in found.items() if "imported" not in contents.meta}:
        found = own
    else:
        others = [
            name for name in names if name.lower().endswith(_JSON + _TABLES) and not _may_be_profile(name)
        ]
        tables, more_errors = _read_all(folder, others, read)
        found, errors = found | tables, errors + more_errors
    if not found:
        cause = f" {errors[0]}" if errors else " Record each process into it with -o FOLDER/."
        raise ProfileFileError(f"{folder}: the folder holds no profile.{cause}")
    for name in _cut_too_early(found):
        del found[name]
        errors.append(f"{os.path.join(folder, name)}: it is cut off before what the other files hold.")
    _check_one_kind(folder, found)

    notes = [f"Not read: {error}" for error in errors[:ERRORS_SHOWN]]
    if len(errors) > ERRORS_SHOWN:
        notes.append(f"{len(errors) - ERRORS_SHOWN:,} more files were not read.")
    if derived := _derived(found):
        notes.append(f"Left out, as made from other profiles here: {listed(derived)}.")
    pooled = merged([contents for name, contents in found.items() if name not in derived])
    return replace(pooled, notes=(*pooled.notes, *notes))


def _names_in(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_file() and not entry.name.startswith(".")]
    except OSError as error:
        raise ProfileFileError(f"{folder}: cannot read the folder: {error.strerror}.") from None
    if len(names) > MOST_FILES:
        raise ProfileFileError(f"{folder}: it holds over {MOST_FILES:,} files. Give the profiles by name.")
    # rank2 before rank10.
    return sorted(names, key=lambda name: (len(name), name))


def _may_be_profile(name: str) -> bool:
    """An exported trace repeats a profile, so it is skipped."""
    name = name.lower()
    return name.endswith(_JSON) and not name.endswith(TRACE_EXTENSION)


def _read_all(
    folder: str, names: Sequence[str], read: Callable[[str], Contents]
) -> tuple[dict[str, Contents], list[str]]:
    found, errors = {}, []
    for name in names:
        try:
            found[name] = read(os.path.join(folder, name))
        except ProfileFileError as error:
            errors.append(str(error))
    return found, errors


def _cut_too_early(found: dict[str, Contents]) -> list[str]:
    """Kernels come last in a trace, so the trace of a killed rank would load as CPU ops only."""
    kinds = {contents.meta.get("imported") for contents in found.values() if not contents.meta.get("cut_off")}
    return [name for name, contents in found.items() if kinds and contents.meta.get("imported") not in kinds]


def _check_one_kind(folder: str, found: dict[str, Contents]) -> None:
    """A vendor's tool writes one run as a summary, a trace and a table of API calls, side by side."""
    examples = {contents.meta.get("imported"): name for name, contents in found.items()}
    if len(examples) > 1:
        kinds = listed([f"{name} ({kind})" for kind, name in examples.items()])
        raise ProfileFileError(
            f"{folder}: it holds files of several kinds, which may count the same calls: {kinds}. "
            "Give those of one kind to 'opprof merge'."
        )


def _derived(found: dict[str, Contents]) -> list[str]:
    """Merges and differences that were saved beside their inputs, and would count them twice."""
    names = [name for name, contents in found.items() if "steady_step" in contents.meta]
    if len(names) == len(found):
        return []
    seen: set[tuple[object, ...]] = set()
    for name, contents in sorted(found.items(), key=lambda item: len(processes_of(item[1]))):
        own = {(p.job, p.host, p.pid, p.rank, p.taken_at) for p in processes_of(contents)}
        if is_merged(contents) and own & seen:
            names.append(name)
        elif name not in names:
            seen |= own
    return names
