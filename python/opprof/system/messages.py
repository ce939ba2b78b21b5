"""Tells the user something without disturbing the program."""

import contextlib
import sys


def warn(message: str) -> None:
    """Not `warnings.warn`: the program may have made warnings errors."""
    from opprof.render.text.escaping import printable

    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            print(f"opprof: {printable(message)}", file=sys.stderr)
