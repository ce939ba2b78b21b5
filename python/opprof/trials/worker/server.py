"""Reads jobs, and forks for each. It only imports, so no library has started threads or run yet."""

import contextlib
import gc
import importlib
import os
import pickle
import resource
import signal
import time
import warnings
from collections.abc import Iterator
from typing import BinaryIO, NoReturn

from opprof.trials.job import OUT_OF_TIME, Failed, Job, Measured


def serve() -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    # LAPACK, for one, prints its complaints there.
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while requests.peek(1):
        job: Job = pickle.load(requests)
        memory = requests.read(sum(span.size for span in job.values.spans))
        began = time.monotonic()
        try:
            for name in ("opprof.trials.worker.trial", *job.modules):
                importlib.import_module(name)
            # An import serves the later jobs too, so it comes out of the time for all.
            until = min(time.monotonic() + job.seconds, began + job.most_seconds)
            outcomes = list(_outcomes(job, memory, until, began + job.most_seconds))
        except ImportError as error:
            outcomes = [Failed(f"a trial could not import {error.name}")] * len(job.candidates)
        del memory
        replies.write(pickle.dumps(outcomes))
        replies.flush()


def _outcomes(job: Job, memory: bytes, until: float, killed_at: float) -> Iterator[Measured | Failed]:
    """After a crash, another fork takes up the next candidate."""
    done = 0
    while done < len(job.candidates):
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            _try_in_fork(job, memory, done, until, killed_at, os.fdopen(writer, "wb"))
        os.close(writer)
        with os.fdopen(reader, "rb") as pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                yield pickle.load(pipe)
                done += 1
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if done < len(job.candidates):
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            yield Failed(OUT_OF_TIME if code == -signal.SIGALRM else f"the trial crashed ({cause})")
            done += 1


def _try_in_fork(
    job: Job, memory: bytes, first: int, until: float, killed_at: float, pipe: BinaryIO
) -> NoReturn:
    try:
        from opprof.trials.worker.trial import Trials

        _limit_memory(job.most_bytes)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        # A full collection would go through every imported object, in the time of one side.
        gc.freeze()
        trials = Trials(job, memory)
        for index in range(first, len(job.candidates)):
            now, left = time.monotonic(), len(job.candidates) - index
            # One that hangs leaves time for the others.
            if (limit_s := (killed_at - now) * (1 if left == 1 else 0.6)) <= 0:
                outcome: Measured | Failed = Failed(OUT_OF_TIME)
            else:
                signal.setitimer(signal.ITIMER_REAL, limit_s)
                latest = now + 0.8 * limit_s
                outcome = trials.run(job.candidates[index], min(latest, now + (until - now) / left), latest)
            pipe.write(pickle.dumps(outcome))
            pipe.flush()
        os._exit(0)
    finally:
        os._exit(1)


def _limit_memory(most_bytes: int) -> None:
    with contextlib.suppress(OSError, ValueError):
        with open("/proc/self/statm") as figures:
            data_bytes = int(figures.read().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (data_bytes + most_bytes,) * 2)
    # If the machine runs out all the same, the kernel should end this and not the program.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
