"""Builds and runs native programs under `opprof run`."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

import opprof
from opprof.system.installed import installed
from profiling import run_python


def compile_program(source, output, *options):
    compiler = "cc" if Path(source).suffix == ".c" else "c++"
    if shutil.which(compiler) is None:
        pytest.skip(f"there is no {compiler} to build the test's program with")
    done = subprocess.run(
        [compiler, source, "-o", output, *map(str, options)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return output


def c_api_options():
    folder = os.path.dirname(installed("libopprof.so"))
    return [f"-I{installed('include')}", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lopprof", "-pthread"]


def opprof_command(*arguments, **options):
    return run_python("-m", "opprof", *arguments, errors="replace", **options)


def _succeeded(run, command):
    """llama-completion prints from a thread that it does not wait for, so under load its output is cut."""
    is_completion = any(str(word).endswith("llama-completion") for word in command)
    for _ in range(10):
        done = run()
        assert done.returncode == 0, done.stderr
        if not is_completion or "graphs reused" in done.stderr:
            break
    return done


def run_profiled(folder, command, *options, env=None):
    """The finished process and its profile. It must succeed."""
    path = folder / "run.json"
    words = "run", "-o", path, *options, "--", *command
    done = _succeeded(partial(opprof_command, *words, env=env, stdin=subprocess.DEVNULL), command)
    return done, opprof.load(path)


def run_plain(command, env=None):
    run = partial(
        subprocess.run,
        list(map(str, command)),
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
    )
    return _succeeded(run, command)
