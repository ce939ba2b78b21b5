"""Which of a job's processes this one is. Its profile is tagged with that, and its file named by it."""

import os
import sys
import time
from typing import Any, NamedTuple

from opprof.process.program import Program, running_program


class JobRank(NamedTuple):
    rank: int | None = None
    world_size: int | None = None

    @property
    def has_peers(self) -> bool:
        return self.world_size is not None and self.world_size > 1


class WorkerIdentity(NamedTuple):
    """What a process tells a worker that it starts."""

    job: str
    job_rank: JobRank
    name: str
    parent_pid: int
    program: Program
    process_started_at: float | None


def _process_started_at() -> float | None:
    """In Unix time, rounded up to the kernel's tick."""
    try:
        with open("/proc/self/stat", "rb") as status:
            ticks = int(status.read().rpartition(b")")[2].split()[19])
    except (OSError, IndexError, ValueError):
        return None
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + (ticks + 1) / os.sysconf("SC_CLK_TCK")


class Identity:
    def __init__(self) -> None:
        # Each worker's `name`, `pid`, `rank` and whether it was `terminated`.
        self.workers: list[dict[str, Any]] = []
        self._job: str | None = None
        self._started_at = 0.0
        # A fork or a worker takes its parent's, as it runs code that the parent loaded.
        self.process_started_at = _process_started_at()
        self._as_worker: WorkerIdentity | None = None
        self._learned = JobRank()
        self._parent_pid: int | None = None
        self._pid = os.getpid()
        os.register_at_fork(after_in_child=self._after_fork)

    def begin_session(self) -> None:
        """A child's sessions all belong to its parent's job."""
        self._started_at = time.time()
        if self._parent_pid is None or self._job is None:
            self._job = os.urandom(8).hex()
            self.workers = []

    def learn_rank(self, rank: int, world_size: int) -> None:
        """From a library, which knows better than the variables unless it runs alone."""
        if world_size > 1:
            self._learned = JobRank(rank, world_size)

    def job_rank(self) -> JobRank:
        launched = self._learned if self._learned.has_peers else launcher_rank()
        if launched.has_peers:
            return launched
        if self._as_worker is not None:
            return self._as_worker.job_rank
        # The worker of a parent that is not profiled has only the number that `multiprocessing` gave it.
        if numbers := getattr(_from_multiprocessing("_current_process"), "_identity", ()):
            return JobRank(numbers[0] - 1)
        return launched

    def program(self) -> Program:
        return self._as_worker.program if self._as_worker else running_program()

    def is_child(self) -> bool:
        """A worker of `multiprocessing`, or a fork of a profiled process."""
        return self._parent_pid is not None or _from_multiprocessing("_parent_process") is not None

    def is_one_of_many(self) -> bool:
        own = self.job_rank()
        return own.has_peers or (own.rank is not None and own != launcher_rank())

    def next_worker(self, name: str) -> tuple[WorkerIdentity, dict[str, Any]]:
        """A rank's workers count as that rank. Any other process's are ranks, in the order of their start."""
        job_rank = self.job_rank() if self.is_one_of_many() else JobRank(len(self.workers))
        entry = {"name": name, "rank": job_rank.rank}
        self.workers.append(entry)
        return WorkerIdentity(
            self._job or "", job_rank, name, os.getpid(), self.program(), self.process_started_at
        ), entry

    def note_terminated(self, pid: int) -> None:
        for entry in reversed(self.workers):
            if entry.get("pid") == pid:
                entry["terminated"] = True
                return

    def become_worker(self, worker: WorkerIdentity) -> None:
        self._as_worker, self._job, self._parent_pid = worker, worker.job, worker.parent_pid
        self.process_started_at = worker.process_started_at
        self._started_at = time.time()

    def tags(self) -> dict[str, Any]:
        """The keys for a profile's `meta`. docs/reference/file-format.md describes them."""
        if self._job is None:
            return {}
        tags = {
            **self.job_rank()._asdict(),
            "program": self.program().name,
            "job": self._job,
            "process_started_at": self.process_started_at,
            "started_at": self._started_at,
            "taken_at": time.time(),
            "worker": self._as_worker and self._as_worker.name,
            "parent_pid": self._parent_pid,
            "workers": [entry for entry in self.workers if "pid" in entry] or None,
        }
        return {key: value for key, value in tags.items() if value is not None}

    def _after_fork(self) -> None:
        self._parent_pid = None if self._job is None else self._pid
        self._pid = os.getpid()
        self.workers = []


def _from_multiprocessing(name: str) -> object:
    """None if it is not imported, or another thread is still importing it."""
    return getattr(sys.modules.get("multiprocessing.process"), name, None)


def launcher_rank() -> JobRank:
    from opprof import _native

    return JobRank(*_native.launcher_rank())


identity = Identity()
