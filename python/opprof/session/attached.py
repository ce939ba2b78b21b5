"""The side of `opprof attach` that runs inside the job: profiles it for a while, and sends the result."""

import _socket
import atexit
import contextlib
import os

from opprof import _native
from opprof.errors import OpprofError
from opprof.process.termination import uninterrupted
from opprof.session.control import control
from opprof.session.flags import Values
from opprof.system.threads import start_thread

# How long the job waits for the command to read its profile.
SENDING_TIMEOUT_S = 30


@uninterrupted
def serve(connection: _socket.socket, flags: Values, seconds: float) -> None:
    """Sends an empty line once it has started, and later the profile as JSON."""
    if reason := _native.unsupported_interpreter():
        raise OpprofError(reason)
    if control.is_running:
        raise OpprofError("it is being profiled already.")
    attachment = _Attachment(connection, flags)
    try:
        start_thread("opprof attach", lambda: attachment.wait(seconds))
    except BaseException:
        attachment.end(sends=False)
        raise


class _Attachment:
    def __init__(self, connection: _socket.socket, flags: Values) -> None:
        # gevent patches `socket`, but not this.
        self._command = _socket.socket(fileno=os.dup(connection.fileno()))
        self._block = control.enter(flags)
        _attachments.add(self)

    def wait(self, seconds: float) -> None:
        """The command sends a byte to end it sooner. If it is killed, the connection closes."""
        is_wanted = False
        try:
            with _native.ProfilerTime():
                self._send(b"\n")
                self._command.settimeout(seconds)
                is_wanted = bool(self._command.recv(1))
        except OSError as error:
            is_wanted = isinstance(error, TimeoutError)
        finally:
            self.end(sends=is_wanted)

    @uninterrupted
    def end(self, sends: bool) -> None:
        if self not in _attachments:
            return
        _attachments.remove(self)
        with contextlib.closing(self._command), contextlib.suppress(OSError, OpprofError):
            control.exit(self._block)
            if sends:
                self._send(control.result(may_measure=False).to_json().encode())

    def _send(self, data: bytes) -> None:
        self._command.settimeout(SENDING_TIMEOUT_S)
        # The job may have chosen to die of SIGPIPE.
        self._command.sendall(data, _socket.MSG_NOSIGNAL)


def _end_all(sends: bool) -> None:
    for attachment in list(_attachments):
        attachment.end(sends)


_attachments: set[_Attachment] = set()
atexit.register(_end_all, sends=True)
# A forked child has the hooks, but not the thread that would take them out.
os.register_at_fork(after_in_child=lambda: _end_all(sends=False))
