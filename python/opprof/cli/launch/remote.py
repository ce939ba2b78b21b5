"""Has another Python process profile itself, through `sys.remote_exec`, and fetches the result."""

import contextlib
import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from opprof.errors import OpprofError
from opprof.profile import Profile
from opprof.session.flags import Values
from opprof.session.live import with_limits
from opprof.system.messages import warn

# Python runs the script when the job's main thread is next between two bytecodes.
ANSWER_TIMEOUT_S = 30

# It must not raise, as Python would print that in the job. With the command gone, it does nothing.
_SCRIPT = """
import _socket
command = _socket.socket(_socket.AF_UNIX)
try:
    command.connect({address!r})
    try:
        from opprof.system.imports import own_module
    except ImportError:
        raise Exception("it cannot import this opprof. Install it in the job's environment.")
    own_module("session.attached").serve(command, {flags!r}, {seconds!r})
except Exception as error:
    try:
        command.sendall(repr(str(error))[1:-1].encode() + b"\\n", _socket.MSG_NOSIGNAL)
    except OSError:
        pass
finally:
    command.close()
"""


def profile_process(pid: int, flags: Values, seconds: float) -> Profile:
    try:
        with _connection(pid, flags, seconds) as job, job.makefile("rb") as stream:
            answer = stream.readline()
            if answer != b"\n":
                raise OpprofError(answer.decode().strip() or "it ended.")
            try:
                warn(f"profiling process {pid} for {seconds:g} s.")
                stream.peek(1)
            except KeyboardInterrupt:
                job.sendall(b"\n")
            recorded = stream.read()
        if not recorded:
            raise OpprofError("it ended before it could send its profile.")
    except (OpprofError, ConnectionError) as error:
        raise OpprofError(f"cannot profile process {pid}: {error}") from None
    return with_limits(Profile.from_json(recorded).contents)


@contextlib.contextmanager
def _connection(pid: int, flags: Values, seconds: float) -> Iterator[socket.socket]:
    folder = Path(tempfile.mkdtemp(prefix="opprof-attach-"))
    script, address = folder / "attach.py", folder / "socket"
    is_awaited = False
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(address))
            listener.listen(1)
            listener.settimeout(ANSWER_TIMEOUT_S)
            script.write_text(_SCRIPT.format(address=str(address), flags=flags, seconds=seconds))
            _give_to_owner_of(pid, [script, address, folder])
            _remote_exec(pid, script)
            is_awaited = True
            job, _ = listener.accept()
            is_awaited = False
    except TimeoutError:
        raise OpprofError(
            f"its main thread ran no Python for {ANSWER_TIMEOUT_S} s. It may be in a long call, or stopped. "
            "Try again later."
        ) from None
    finally:
        address.unlink(missing_ok=True)
        # The job may yet run the script, and would print an error if it were gone.
        if not is_awaited:
            script.unlink(missing_ok=True)
            folder.rmdir()
    with job:
        yield job


def _give_to_owner_of(pid: int, paths: list[Path]) -> None:
    """For root, whose job may be another user's."""
    with contextlib.suppress(OSError):
        owner = os.stat(f"/proc/{pid}")
        for path in paths:
            os.chown(path, owner.st_uid, -1)


def _remote_exec(pid: int, script: Path) -> None:
    version = "{}.{}".format(*sys.version_info)
    if not hasattr(sys, "remote_exec"):
        raise OpprofError(
            f"attaching needs Python 3.14 or later, for the job and for opprof, which runs on {version}. "
            "Start the job with 'opprof run --save-every 60 -o run.json' instead."
        )
    try:
        os.kill(pid, 0)
        sys.remote_exec(pid, script)
    except ProcessLookupError:
        raise OpprofError("there is no such process.") from None
    except Exception as error:
        if any(isinstance(cause, PermissionError) for cause in _chain(error)):
            raise OpprofError(
                "permission was denied. Attaching needs the same right as a debugger: be root, or the job's "
                "user with kernel.yama.ptrace_scope at 0; in a container, add CAP_SYS_PTRACE."
            ) from None
        cause = str(error).rstrip(".")
        raise OpprofError(f"it must be Python {version} too, with remote debugging on ({cause}).") from None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
