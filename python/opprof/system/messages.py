"""Tells the user something without disturbing the program."""

import contextlib
import sys


def printable(text: str) -> str:
    """Spells out escapes, line breaks, direction overrides and lone surrogates, as Python would."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def how_to_record(flag: str) -> str:
    """The way out for an error about something that a profile lacks."""
    return f"Record it with {flag}=1, --{flag.replace('_', '-')} or PROFILER_{flag.upper()}=1."


def warn(message: str) -> None:
    """Not `warnings.warn`: the program may have made warnings errors."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            print(f"opprof: {printable(message)}", file=sys.stderr)
