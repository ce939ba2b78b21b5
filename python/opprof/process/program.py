"""Which program this process runs."""

import os
import sys
from typing import NamedTuple


class Program(NamedTuple):
    """Both are None at a prompt, in a notebook and for `python -c`."""

    name: str | None  # as the user would say it: `solve.py`, or `package.module`
    file: str | None


def running_program() -> Program:
    main = sys.modules.get("__main__")
    # Not `__file__`, which Python deletes before `atexit` runs, nor `sys.argv`, which programs change.
    spec = getattr(main, "__spec__", None)
    file = getattr(spec, "origin", None) or getattr(getattr(main, "__loader__", None), "path", None)
    if not isinstance(file, str):
        return Program(None, None)
    if spec is None:
        return Program(os.path.basename(file), file)
    if spec.name == "__main__":  # of a folder or a zip file
        return Program(os.path.basename(os.path.dirname(file)), file)
    return Program(spec.name.removesuffix(".__main__"), file)
