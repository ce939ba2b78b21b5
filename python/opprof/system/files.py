"""Checks the name of an output file, and writes the file whole or not at all."""

import contextlib
import os
import re
import stat
import zlib
from collections.abc import Sequence

from opprof.errors import ProfileFileError, UsageError

TRACE_EXTENSION = ".trace.json"


def cache_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "opprof")


def make_folder(path: str) -> None:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise ProfileFileError(f"cannot make the folder {path}: {error.strerror or error}.") from None


def extension_of(path: str | os.PathLike[str], known: Sequence[str]) -> str:
    """The first of the `known` extensions that the name ends in, in any letter case."""
    name = os.fsdecode(path)
    for extension in known:
        if name.lower().endswith(extension):
            return extension
    raise UsageError(f"cannot tell the format of {name!r}; end its name with one of {', '.join(known)}.")


def check_writable(path: str) -> None:
    """Raises if `write_atomically` is bound to fail, so that a long run can be refused before it starts."""
    try:
        target = os.path.realpath(path)
    except (OSError, ValueError) as error:
        raise ProfileFileError(f"cannot write {path!r}: {error}.") from None
    folder = os.path.dirname(target)
    if os.path.isdir(target):
        problem = "it is a folder. Give a file name"
    elif not os.path.isdir(folder):
        problem = f"there is no folder {folder}. Create it first"
    elif os.path.exists(target) and not os.access(target, os.W_OK):
        problem = "it is read-only. Give another name"
    elif not _is_stream(target) and not os.access(folder, os.W_OK | os.X_OK):
        problem = f"the folder {folder} is not writable. Give another"
    else:
        return
    raise ProfileFileError(f"cannot write {path}: {problem}.")


def write_atomically(path: str, content: str | bytes) -> None:
    """A reader sees the old file or the new one, even if the disk fills or the process is killed."""
    check_writable(path)
    data = content.encode() if isinstance(content, str) else content
    try:
        if _is_stream(path):
            with open(path, "wb") as stream:
                stream.write(data)
        else:
            # Replace what a link points at, not the link.
            _replace(os.path.realpath(path), data)
    except OSError as error:
        raise ProfileFileError(f"cannot write {path}: {error.strerror or error}.") from None


def scratch_path(folder: str) -> str:
    """A new name for a file or folder in the making. It first removes those that killed processes left."""
    # Only a process of this host and container can be seen to have ended.
    namespace = ""
    with contextlib.suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    prefix = f".opprof-{zlib.crc32(os.fsencode(os.uname().nodename + namespace)):x}"
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            match = re.fullmatch(rf"\{prefix}-([0-9]{{1,9}})-\w+\.tmp", name)
            if match and _has_ended(int(match[1])):
                _remove(os.path.join(folder, name))
    return os.path.join(folder, f"{prefix}-{os.getpid()}-{os.urandom(4).hex()}.tmp")


def _has_ended(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _remove(path: str) -> None:
    import shutil

    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        os.unlink(path)


def _is_stream(path: str) -> bool:
    """A pipe or a device, which must be written to and not replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def _replace(target: str, data: bytes) -> None:
    # Not tempfile: its files ignore the umask, so others could not read the result.
    scratch = scratch_path(os.path.dirname(target))
    try:
        with open(scratch, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        # There may be no old file, and some file systems have no modes.
        with contextlib.suppress(OSError):
            os.chmod(scratch, stat.S_IMODE(os.stat(target).st_mode))
        os.replace(scratch, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(scratch)
        raise
