"""The source files that a profile names, where they can be trusted to be those that ran."""

import linecache
import os
import tokenize
from collections.abc import Sequence

from opprof.model.contents import Contents
from opprof.model.processes import process_metas

MOST_BYTES = 2_000_000
# A profile may come from anyone, and must not pull just any of the reader's files into a page.
_EXTENSIONS = (".py", ".pyw", ".pyx", ".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hpp", ".hip", ".rs")


def source_lines(contents: Contents, file: str) -> Sequence[str]:
    """Empty for another host's file, and for one that has changed since the process could have loaded it."""
    return read_source(contents, file)[0]


def read_source(contents: Contents, file: str) -> tuple[Sequence[str], str | None]:
    """The file's lines, or else none and the reason."""
    metas = [meta for meta in process_metas(contents) if meta.get("host") == os.uname().nodename]
    starts_ns: list[float] = [start for meta in metas if type(start := meta.get("began_at_unix_ns")) is int]
    if not starts_ns:
        return (), "the profile was not recorded on this host"
    starts_ns += [start * 1e9 for meta in metas if type(start := meta.get("process_started_at")) is float]
    # A notebook's cells are in no file. Only the process that ran them has them.
    cached: tuple[object, ...] = linecache.cache.get(file, ())
    if len(cached) == 4 and cached[1] is None and any(meta.get("pid") == os.getpid() for meta in metas):
        return linecache.getlines(file), None
    try:
        if not (os.path.realpath(file).endswith(_EXTENSIONS) and os.path.isfile(file)):
            return (), "there is no such source file"
        status = os.stat(file)
        if status.st_size > MOST_BYTES:
            return (), f"the file is over {MOST_BYTES // 10**6} MB"
        if status.st_mtime_ns > min(starts_ns):
            return (), "the file has changed since the run began"
        with tokenize.open(file) as text:
            return text.readlines(), None
    except (OSError, SyntaxError, ValueError):
        return (), "the file cannot be read"
