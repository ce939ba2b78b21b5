"""Ways to profile something from a test."""

import os
import subprocess
import sys
import textwrap

from opprof import profiler

# A test run in the background inherits an ignored SIGINT. `preexec_fn` could deadlock beside JAX's threads.
DEFAULT_SIGNALS = ["env", "--default-signal=INT,TERM"]


def profiled(function, **flags):
    """The profile of one call."""
    with profiler.profile(**flags):
        function()
    return profiler.result()


def op_named(profile, name):
    (op,) = (op for op in profile.ops if op.name == name)
    return op


def only_op(function, **flags):
    """The one op that a call makes."""
    ops = profiled(function, **flags).ops
    assert len(ops) == 1, [op.name for op in ops]
    return ops[0]


def run_python(*arguments, env=None, timeout=300, **options):
    """Runs a fresh interpreter. `env` adds to the variables."""
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )


def output_of(source, **options):
    """What a program prints. It must succeed."""
    done = run_python("-c", textwrap.dedent(source), **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
