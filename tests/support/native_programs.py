"""Builds and runs native programs under `opprof run`."""

import os
import shutil
import subprocess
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


def run_profiled(folder, command, *options, env=None):
    """The finished process and its profile. It must succeed."""
    path = folder / "run.json"
    done = opprof_command("run", "-o", path, *options, "--", *command, env=env, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr
    return done, opprof.load(path)


def run_plain(command, env=None):
    done = subprocess.run(
        list(map(str, command)),
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done
