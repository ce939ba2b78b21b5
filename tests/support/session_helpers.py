"""Small ways to look at a session, and to run whole programs."""

import contextlib
import re
import textwrap
import threading
import time
from collections import Counter

import numpy as np

from opprof import profiler
from profiling import op_named, run_python

# Only a test that has already failed waits this long.
PATIENCE_S = 120

x = np.arange(8.0)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def counts(profile=None):
    """Calls by op name."""
    found = Counter()
    for record in (profile or profiler.result()).records:
        found[record.name] += record.calls
    return dict(found)


def runs_of(name):
    return op_named(profiler.result(), name).runs


def table_counts(text):
    """Calls by op name, from a printed table."""
    rows = re.findall(r"^(\w+) f64\s+\S+:\d+\+?\s+([\d,]+)\s", text, re.MULTILINE)
    return {name: int(count.replace(",", "")) for name, count in rows}


def write_program(folder, source, name="program.py"):
    """The program begins with `np`, and with an array `x` that took no arithmetic to make."""
    path = folder / name
    path.write_text("import os, sys\nimport numpy as np\nx = np.zeros(8)\n" + textwrap.dedent(source))
    return path


def opprof_run(*arguments, **options):
    return run_python("-m", "opprof", "run", *arguments, **options)


@contextlib.contextmanager
def thread_inside(work):
    """Runs `work(wait)` on a thread, and runs the block while that thread is held in `wait`."""
    arrived, released = threading.Event(), threading.Event()
    results = []

    def wait(value=None):
        arrived.set()
        assert released.wait(PATIENCE_S)
        return value

    thread = threading.Thread(target=lambda: results.append(work(wait)))
    thread.start()
    try:
        assert arrived.wait(PATIENCE_S)
        yield results
    finally:
        released.set()
        thread.join()
    assert results, "the thread raised"
