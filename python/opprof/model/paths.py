"""Short names for files, which keep apart the files that share a name."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

_LINE_NUMBER = re.compile(r":\d")


def distinct_ends(paths: Iterable[str]) -> dict[str, str]:
    """Each file's name, with as many of its folders as tell it from the others."""
    parts = {path: path.split("/") for path in paths}
    ends: dict[str, str] = {}
    length = 0
    while len(ends) < len(parts):
        length += 1
        candidates = {path: "/".join(names[-length:]) for path, names in parts.items() if path not in ends}
        uses = Counter(candidates.values())
        ends |= {path: end for path, end in candidates.items() if uses[end] == 1}
    return ends


def short_sources(sources: Sequence[str], other_files: Iterable[str] = ()) -> list[str]:
    """`/home/app/solve.py:3` as `solve.py:3`, or beside another solve.py as `…/app/solve.py:3`."""
    files = [_LINE_NUMBER.split(source, maxsplit=1)[0] for source in sources]
    shorts = {
        file: end if "/" not in end else file if file in (end, f"/{end}") else f"…/{end}"
        for file, end in distinct_ends({*files, *other_files}).items()
    }
    return [shorts[file] + source[len(file) :] for file, source in zip(files, sources, strict=True)]
