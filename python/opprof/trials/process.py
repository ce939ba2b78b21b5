"""The program's handle on the process in which trials run."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from typing import Any

from opprof.trials.job import OUT_OF_TIME, Failed, Job, Measured

# The worker ends a late trial by itself. This is for a worker that hangs in an import.
GRACE_S = 0.5

# Its own process group keeps Ctrl-C from it. Its own session would also change its share of the CPU.
_START = (
    "import os, sys; os.setpgid(0, 0); sys.path[:] = sys.argv[1:]; "
    "from opprof.trials.worker.server import serve; serve()"
)


class Worker:
    """It starts with the first job, and again if it has died."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def run(self, job: Job, memory: Any) -> list[Measured | Failed]:
        """An outcome for each candidate."""
        until = time.monotonic() + job.most_seconds + GRACE_S
        try:
            _, channel = self._running = self._running or _started()
            for data in (
                pickle.dumps(job),
                memoryview(memory)[: sum(span.size for span in job.values.spans)],
            ):
                channel.settimeout(max(0.01, until - time.monotonic()))
                # A program may have asked to die of SIGPIPE.
                channel.sendall(data, socket.MSG_NOSIGNAL)
            channel.settimeout(max(0.01, until - time.monotonic()))
            with channel.makefile("rb") as replies:
                outcomes: list[Measured | Failed] = pickle.load(replies)
            return outcomes
        except TimeoutError:
            reason = OUT_OF_TIME
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            reason = "the process for trials ended early"
        except OSError as error:
            reason = f"the process for trials could not start ({error.strerror})"
        except BaseException:
            # This job's reply would be taken for the next one's.
            self.close()
            raise
        self.close()
        return [Failed(reason)] * len(job.candidates)

    def close(self) -> None:
        if self._running is not None:
            (process, channel), self._running = self._running, None
            process.kill()
            # Its forks are in its group.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            channel.close()


def _started() -> tuple["subprocess.Popen[bytes]", socket.socket]:
    ours, theirs = socket.socketpair()
    environment = {name: it for name, it in os.environ.items() if not name.upper().startswith("PROFILER_")}
    try:
        with theirs:
            process = subprocess.Popen(
                [sys.executable or "python3", "-c", _START, *_library_path()],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=environment,
            )
    except OSError:
        ours.close()
        raise
    return process, ours


def _library_path() -> list[str]:
    """The program's folders come last, so that its files shadow no library."""
    entries = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str) and entry]
    homes = {os.path.dirname(os.__file__)}
    for name in ("opprof", "numpy", "scipy", "torch"):
        if file := getattr(sys.modules.get(name), "__file__", None):
            homes.add(os.path.dirname(os.path.dirname(file)))
    return sorted(entries, key=lambda entry: not entry.startswith(tuple(homes)))
