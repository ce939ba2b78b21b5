"""`opprof run -- PROGRAM`: profile a program that uses ggml's shared libraries or the C API."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from opprof.cli.launch.after_run import AfterRun
from opprof.cli.launch.child import die_of, run_child
from opprof.cli.launch.executables import obstacle_in
from opprof.cli.options.flag_options import flags_with_variables
from opprof.model.file.reader import read_contents
from opprof.model.processes import with_meta
from opprof.process.output import output_of
from opprof.profile import Profile
from opprof.session.flags import Values
from opprof.session.live import with_limits
from opprof.system.installed import GGML_PRELOAD, installed
from opprof.system.messages import warn

_WHAT_IS_NEEDED = (
    "opprof sees programs that compute graphs with ggml's shared libraries (build llama.cpp with "
    "-DBUILD_SHARED_LIBS=ON, not statically), and engines that call its C API. "
    "For Python, give the script itself, or -m and a module."
)


def run(path: str, words: Sequence[str], options: Values, args: argparse.Namespace) -> int:
    """Gives the program's exit status. A missing profile or a failed save turns 0 into 1."""
    flags = flags_with_variables(options)
    if not options.get("enable", 1):
        return _leave(run_child(path, words, {**os.environ, "PROFILER_ENABLE": "0"})[1])
    output = output_of(flags["output"])
    if obstacle := obstacle_in(path):
        warn(f"{words[0]} {obstacle} It runs without the profiler.")
        return _leave(run_child(path, words, os.environ)[1]) or 1

    with tempfile.TemporaryDirectory(prefix="opprof-", ignore_cleanup_errors=True) as folder:
        pid, status = run_child(path, words, _variables(flags, folder))
        saved = _saved(Path(folder), pid, os.path.basename(words[0]))
    profiles = {process: profile for process, profile in saved.items() if profile.records}
    succeeded = bool(profiles)
    if not profiles:
        warn(_why_nothing(words[0], status, was_reached=bool(saved)))
    for index, (process, profile) in enumerate(profiles.items()):
        if len(profiles) > 1 and not args.quiet:
            warn(f"process {process}:")
        file = (output.path_of_child if index else output.path)(process) if output else None
        succeeded &= AfterRun(args).report(profile, file, None if args.quiet else sys.stderr)
    return _leave(status) or (0 if succeeded else 1)


def _leave(status: int) -> int:
    return status if status >= 0 else die_of(-status)


def _variables(flags: Values, folder: str) -> dict[str, str]:
    preload = installed(GGML_PRELOAD)
    # LD_PRELOAD has no way to quote these.
    if {" ", ":"} & set(preload):
        os.symlink(preload, preload := os.path.join(folder, GGML_PRELOAD))
    flags = {**flags, "enable": 1, "output": os.path.join(folder.replace("%", "%%"), "%p.json")}
    return {
        **os.environ,
        **{f"PROFILER_{name.upper()}": str(value) for name, value in flags.items() if value is not None},
        # Last, as a sanitizer's library must be first.
        "LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {preload}".strip(),
        "OPPROF_SAVE_AT_SIGNAL": "1",
    }


def _saved(folder: Path, first_pid: int, program: str) -> dict[int, Profile]:
    """By process id, the program's own first."""
    files = {int(file.stem): file for file in folder.glob("*.json") if file.stem.isdigit()}
    return {
        pid: with_limits(
            with_meta(read_contents(files[pid].read_bytes(), "the profile"), {"program": program})
        )
        for pid in sorted(files, key=lambda pid: (pid != first_pid, pid))
    }


def _why_nothing(program: str, status: int, was_reached: bool) -> str:
    if status < 0:
        return f"{program} left no profile before it was killed ({signal.strsignal(-status)})."
    if status > 0:
        return f"nothing was recorded: {program} failed with status {status}."
    if was_reached:
        return f"nothing was recorded: {program} ran no op that could be timed."
    return f"nothing was recorded in {program}. {_WHAT_IS_NEEDED}"
