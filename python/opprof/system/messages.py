"""Tells the user something without disturbing the program."""

import contextlib
import sys


def printable(text: str) -> str:
    """Spells out escapes, line breaks, direction overrides and lone surrogates, as Python would."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def warn(message: str) -> None:
    """Not `warnings.warn`: the program may have made warnings errors."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            print(f"opprof: {printable(message)}", file=sys.stderr)
