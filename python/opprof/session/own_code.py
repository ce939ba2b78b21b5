"""Tells the core which files are installed code, so that ops and samples land on the user's lines."""

import os
import sys

from opprof import _native


def configure(own: str | None) -> None:
    """`own` is the flag: packages whose lines count as the user's."""
    _native.set_folders(_installed_folders(), _as_prefix(os.path.dirname(os.path.dirname(__file__))))
    _native.set_own_packages(own.split(",") if own else [])


def _installed_folders() -> list[str]:
    """Those besides site-packages, which the core knows by its name."""
    # Commands such as pytest and ipython are at the bottom of every stack that they run.
    folders = [os.path.dirname(getattr(os, "__file__", "")), os.path.join(sys.prefix, "bin")]
    if user_base := getattr(sys.modules.get("site"), "USER_BASE", None):
        folders.append(os.path.join(user_base, "bin"))
    prefixes = [_as_prefix(folder) for folder in folders if folder]
    # Libraries give this name to the code that they generate.
    if not _is_users_command():
        prefixes.append("<string>")
    return prefixes


def _is_users_command() -> bool:
    """Whether the program was given with -c, and is not a worker that was started that way."""
    # Those of multiprocessing, and of execnet, which pytest-xdist uses.
    commands = "from multiprocessing.", "import sys;exec(eval(sys.stdin.readline()))"
    is_worker = any(argument.startswith(commands) for argument in sys.orig_argv)
    return not is_worker and "-c" in (*sys.argv[:1], *sys.orig_argv)


def _as_prefix(folder: str) -> str:
    return os.path.join(folder, "")
