"""Fills in what older files did not record. This is the only place that guesses an op's library."""

import re
from dataclasses import replace

from opprof.model.contents import Contents
from opprof.model.record import HOST_DEVICE, Record

_COMPILED_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|cu|hip|h|hpp|rs|f90)$", re.IGNORECASE)


def with_libraries(contents: Contents) -> Contents:
    """A file that lists its `hooks`, or names any library, has recorded every one that is known."""
    if "hooks" in contents.meta or any(record.library for record in contents.records):
        return contents
    # NumPy's and CuPy's ops are recorded with a Python line, unless the limit on records took it away.
    has_lines = "producer" in contents.meta and "stack" not in contents.session.lost
    records = [
        record._replace(library=library) if (library := _guess(record, has_lines)) else record
        for record in contents.records
    ]
    return replace(contents, records=tuple(records))


def _guess(record: Record, has_lines: bool) -> str | None:
    if record.name.startswith("aten::"):
        return "torch"
    if record.name == "ggml_graph" or {"node", "backend"} <= record.labels.keys():
        return "ggml"
    if record.category in (None, "other") or not record.name.islower():
        return None
    if not record.dtypes and record.category != "barrier":
        return None
    if _COMPILED_SOURCE.search(record.stack[0].file) if record.stack else has_lines:
        return None
    return "numpy" if record.device == HOST_DEVICE else "cupy"
