"""Narrows two profiles to what both could see, so that a baseline from an older opprof still holds."""

from dataclasses import replace

from opprof.analysis.traits import CUPY, NUMPY, TORCH, is_unmodelled
from opprof.model.contents import Contents
from opprof.model.processes import process_metas
from opprof.model.record import Record

_COMPILED_HOOKS = "compiled"
# Those whose ops are seen without the hooks on compiled calls. `None` is the user's own.
_OTHER_LIBRARIES = (None, NUMPY, CUPY, TORCH, "ggml", "engine")


def common_ground(old: Contents, new: Contents, by: str) -> tuple[Contents, Contents, list[str]]:
    """The two sides, and notes on what was changed in them."""
    old_seen, old_notes = _as_seen_by(old, new, by, "old", "new")
    new_seen, new_notes = _as_seen_by(new, old, by, "new", "old")
    return old_seen, new_seen, old_notes + new_notes


def _hooks(contents: Contents) -> set[str] | None:
    """`None` if some process was recorded before profiles listed them."""
    listed = [meta.get("hooks") for meta in process_metas(contents)]
    known = [set(map(str, hooks)) for hooks in listed if isinstance(hooks, tuple)]
    return set.intersection(*known) if len(known) == len(listed) else None


def _as_seen_by(
    side: Contents, other: Contents, by: str, name: str, other_name: str
) -> tuple[Contents, list[str]]:
    hooks, other_hooks = _hooks(side), _hooks(other)
    if any("imported" in meta for contents in (side, other) for meta in process_metas(contents)):
        return side, []
    if hooks is None:
        return side if other_hooks is None else _sorted_like(side, other, by), []
    records, notes = list(side.records), []
    if _COMPILED_HOOKS in hooks - (other_hooks or set()):
        seen = {record.name for record in other.records}
        records = [record for record in records if record.name in seen or not _is_compiled_call(record)]
        if calls := sum(record.calls for record in side.records) - sum(record.calls for record in records):
            notes.append(
                f"The {other_name} side could not see calls into compiled code, so {calls:,.0f} of the "
                f"{name} side's count as time outside ops. Record both with this opprof to compare those."
            )
    if other_hooks is None and by in ("line", "function") and any(r.library_frame for r in records):
        records = list(map(_on_innermost_line, records))
        notes.append(f"The {other_name} side names lines inside packages, so both are compared by those.")
    return replace(side, records=tuple(records)), notes


def _on_innermost_line(record: Record) -> Record:
    """An older opprof gave that line as the op's source, and named its file by the whole path."""
    frame = record.library_frame or next(iter(record.stack), None)
    return record if frame is None else record._replace(stack=(frame._replace(package_path=None),))


def _sorted_like(older: Contents, newer: Contents, by: str) -> Contents:
    """An older file has guessed libraries and fewer categories. An op belongs in one row on both sides."""
    if by not in ("library", "category"):
        return older
    fields = {(record.name, record.device): {by: getattr(record, by)} for record in newer.records}
    records = tuple(
        record._replace(**fields.get((record.name, record.device), {})) for record in older.records
    )
    return replace(older, records=records)


def _is_compiled_call(record: Record) -> bool:
    # Any library's ufuncs, such as those of scipy.special, are seen by the hooks on NumPy.
    return is_unmodelled(record) or (
        record.library not in _OTHER_LIBRARIES and record.category != "elementwise"
    )
