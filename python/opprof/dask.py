"""Profiles the workers of a Dask cluster. docs/reference/ranks.md describes it.

with opprof.dask.profile(client) as run:
    total = array.sum().compute()
run.result().report(by="rank")
"""

import os
import socket
import time
from typing import Any

try:
    from distributed import Client, WorkerPlugin
except ImportError as error:
    raise ImportError(
        f'opprof.dask needs Dask ({error}). In the opprof clone, run: pip install ".[dask]"'
    ) from None

from opprof.analysis.compare.merge import merged
from opprof.errors import UsageError
from opprof.model.contents import Contents
from opprof.model.processes import with_meta
from opprof.process.output import output_of
from opprof.profile import Profile
from opprof.session.control import control
from opprof.session.flags import Values, checked
from opprof.session.settings import Block

__all__ = ["ClusterProfile", "ProfilerPlugin", "profile"]

# How long a worker that is on its way out may take to send its profile.
PATIENCE_S = 3

# What a worker tells the client: who it is, and in the end its `profile` as JSON and its `task_ns`.
Message = dict[str, Any]


class ProfilerPlugin(WorkerPlugin):
    """Profiles each worker while it is registered, also one that joins later.

    A worker logs an event under the plugin's `name` when it joins, and another with its profile if it leaves.
    """

    def __init__(self, **flags: Any) -> None:
        self.name = f"opprof-{os.urandom(8).hex()}"
        self._flags = checked(flags)
        self._block: Block | None = None
        self._task_s = 0.0

    def setup(self, worker: Any) -> None:
        self._worker = worker
        self._block = control.enter(dict(self._flags))
        worker.log_event(self.name, _worker_identity(worker))

    def transition(self, key: Any, start: Any, finish: Any, **kwargs: Any) -> None:
        if start in ("executing", "long-running") and (task := self._worker.state.tasks.get(key)):
            spans = [span for span in task.startstops if span["action"] == "compute"]
            if spans and finish in ("memory", "error"):
                self._task_s += max(0, spans[-1]["stop"] - spans[-1]["start"])

    async def teardown(self, worker: Any) -> None:
        if self._block is not None:
            # The scheduler may have closed the stream that `worker.log_event` uses.
            await worker.scheduler.log_event(topic=self.name, msg=self.finish())

    def finish(self) -> Message:
        if self._block is not None:
            control.exit(self._block)
            self._block = None
        figures = {"profile": control.result().to_json(), "task_ns": round(self._task_s * 1e9)}
        return _worker_identity(self._worker) | figures | {"taken_at": time.monotonic()}


def _worker_identity(dask_worker: Any) -> Message:
    return {
        "id": dask_worker.id,
        "name": str(dask_worker.name),
        "host": socket.gethostname(),
        "pid": os.getpid(),
    }


def _finish(name: str, dask_worker: Any) -> Message | None:
    plugin: ProfilerPlugin | None = dask_worker.plugins.get(name)
    return None if plugin is None else plugin.finish()


class ClusterProfile:
    """What `profile` returns: a `with` block, which has the `result()` once it has ended."""

    def __init__(self, client: Client, flags: Values) -> None:
        self._output = output_of(flags.pop("output", None))
        self._is_enabled = flags.pop("enable", 1)
        self._client: Any = client
        self._flags = flags
        self._result: Profile | None = None

    def __enter__(self) -> "ClusterProfile":
        self._result = None
        if self._is_enabled:
            self._plugin = ProfilerPlugin(**self._flags)
            # An event comes some time later, and so may never come from a worker that is killed.
            self._first: list[Message] = list(self._client.run(_worker_identity).values())
            self._client.register_plugin(self._plugin)
        return self

    def __exit__(self, *exception: object) -> None:
        self._result = Profile(Contents(()))
        if not self._is_enabled:
            return
        name = self._plugin.name
        try:
            messages = self._collect(name)
            self._client.unregister_worker_plugin(name)
        except Exception:
            # With the cluster gone, the program's own exception says more.
            if exception[0] is None:
                raise
            return
        self._result = Profile(_pooled(name, messages))
        if self._output is not None:
            self._result.save(self._output.path())

    def _collect(self, name: str) -> list[Message]:
        first = sorted(self._first, key=lambda message: (len(message["name"]), message["name"]))
        replies = list(filter(None, self._client.run(_finish, name, on_error="ignore").values()))
        give_up_at = time.monotonic() + PATIENCE_S
        while True:
            messages = [*first, *(message for _, message in self._client.get_events(name)), *replies]
            unheard = {m["id"] for m in messages} - {m["id"] for m in messages if "profile" in m}
            if not unheard or time.monotonic() > give_up_at:
                return messages
            time.sleep(0.05)

    def result(self) -> Profile:
        """The workers' profiles, merged. Each worker process is a rank."""
        if self._result is None:
            raise UsageError("the workers send their profiles when the block ends; call result() after it.")
        return self._result


def _pooled(job: str, messages: list[Message]) -> Contents:
    """Workers that are threads of one process share its profile, and so are one rank."""
    processes: dict[tuple[str, int], dict[str, Message]] = {}
    latest: dict[tuple[str, int], Message] = {}
    for message in messages:
        process = message["host"], message["pid"]
        processes.setdefault(process, {}).setdefault(message["id"], {}).update(message)
        # A session goes on until the last of its workers has finished.
        if "profile" in message and message["taken_at"] >= latest.get(process, message)["taken_at"]:
            latest[process] = message

    parts, absent = [], []
    for rank, (process, workers) in enumerate(processes.items()):
        name = "worker " + ", ".join(worker["name"] for worker in workers.values())
        if process not in latest:
            absent.append({"name": name, "pid": process[1], "rank": rank})
            continue
        task_ns = sum(worker.get("task_ns", 0) for worker in workers.values())
        tags = {"rank": rank, "world_size": len(processes), "worker": name, "job": job, "task_ns": task_ns}
        contents = Profile.from_json(latest[process]["profile"]).contents
        parts.append(with_meta(contents, {**tags, "parent_pid": None, "workers": None}))
    if not parts:
        return Contents((), notes=(f"None of the {len(processes):,} workers sent a profile.",))
    return merged([with_meta(parts[0], {"workers": absent or None}), *parts[1:]])


def profile(client: Client | None = None, **flags: Any) -> ClusterProfile:
    """Profiles every worker during a `with` block. `output` is saved by the client, and holds them all."""
    client = Client.current() if client is None else client  # type: ignore[no-untyped-call]
    if not isinstance(client, Client) or client.asynchronous:
        raise UsageError(f"client is {client!r}; give a distributed.Client that is not asynchronous.")
    return ClusterProfile(client, checked(flags))
