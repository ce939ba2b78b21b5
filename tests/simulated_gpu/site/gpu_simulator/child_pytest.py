"""A long-lived pytest on a simulated GPU, which runs the tests that its parent names and sends back reports.

Both wheels are called `cupy`, and the dynamic linker reads its path at start-up: hence a process for each.
"""

import os
import subprocess
import sys
import tempfile
from multiprocessing import Pipe
from multiprocessing.connection import Connection

import pytest
from _pytest.runner import runtestprotocol

from .environment import environment_for

_CONNECTION_VARIABLE = "OPPROF_SIMULATED_GPU_CONNECTION"
_TEST_TIMEOUT_S = 600


class ChildPytest:
    def __init__(self, vendor: str, config: pytest.Config, files: list[str]) -> None:
        self._config = config
        environment = environment_for(vendor)
        for variable in [name for name in environment if name.startswith("PYTEST_")]:
            del environment[variable]
        self._connection, theirs = Pipe()
        self._output = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        options = [f"--rootdir={config.rootpath}", f"--tb={config.option.tbstyle}", "-p", "no:cacheprovider"]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "pytest", *options, *files],
                cwd=config.invocation_params.dir,
                env={**environment, _CONNECTION_VARIABLE: str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
            )

    @property
    def is_alive(self) -> bool:
        return not self._connection.closed

    def run(self, item: pytest.Item) -> list[pytest.TestReport]:
        """The reports of the test's setup, call and teardown. A crash or a hang fails this test alone."""
        try:
            self._connection.send(item.nodeid)
            if self._connection.poll(_TEST_TIMEOUT_S):
                restore = self._config.hook.pytest_report_from_serializable
                return [restore(config=self._config, data=data) for data in self._connection.recv()]
            self._process.kill()
            problem = f"gave no answer in {_TEST_TIMEOUT_S} s"
        except (EOFError, ConnectionError):
            problem = "ended"
        output = self.close()
        message = f"The process on the simulated GPU {problem} (status {self._process.returncode}):\n{output}"
        return [pytest.TestReport(item.nodeid, item.location, {}, "failed", message, "call")]

    def close(self) -> str:
        """Ends the child, and returns what it printed."""
        self._connection.close()
        try:
            self._process.wait(timeout=30)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        with self._output:
            self._output.seek(0)
            return self._output.read()


def serve_parent(session: pytest.Session) -> bool:
    """Runs tests until the parent hangs up. False if this process is not such a child."""
    descriptor = os.environ.pop(_CONNECTION_VARIABLE, None)
    if descriptor is None:
        return False
    os.set_inheritable(int(descriptor), False)
    items = {item.nodeid: item for item in session.items}
    serialise = session.config.hook.pytest_report_to_serializable
    with Connection(int(descriptor)) as connection:
        while True:
            try:
                item = items[connection.recv()]
            except EOFError:
                return True
            reports = runtestprotocol(item, log=False, nextitem=None)
            connection.send([serialise(config=session.config, report=report) for report in reports])
