"""The measuring half of `opprof bandwidth`: chooses devices, shows progress and keeps the limits."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from opprof import _native
from opprof.errors import ProfileFileError, UsageError
from opprof.machine import store
from opprof.machine.cpu_sweep import sweep_cpu
from opprof.machine.gbench_json import to_gbench_json
from opprof.machine.gpu_sweep import VENDORS, Gpu, gpu_names, sweep_gpus
from opprof.machine.host import this_host
from opprof.machine.plan import FULL, QUICK, Plan, Progress, SweepError
from opprof.model.limits import Limits
from opprof.system.messages import warn


def measure(devices: Sequence[str] | None, is_quick: bool, seconds: float | None) -> tuple[str, list[str]]:
    """The sweep as Google Benchmark JSON, and what the user should know of it."""
    has_cpu, gpus = devices is None or "cpu" in devices, _gpus(devices)
    plan = _timed(QUICK if is_quick else FULL, seconds, has_cpu, bool(gpus))
    sweeps, found = [], list[Limits]()
    with _progress() as progress, store.turn_to_sweep(lambda: progress("waiting for another sweep", 0)):
        if has_cpu:
            cpu = sweep_cpu(this_host(), plan, progress)
            sweeps.append(cpu.timings)
            found.append(cpu.limits)
        if gpus:
            gpu = sweep_gpus(gpus, plan, progress)
            sweeps.append(gpu.timings)
            found += gpu.limits
        notes = [note for timings in sweeps for note in timings.notes]
        if not any(timings.lines for timings in sweeps):
            raise SweepError(" ".join(notes))
        notes += map(_keep, found)
    joined = replace(found[0], devices=tuple(limits.devices[0] for limits in found)) if found else None
    return to_gbench_json(sweeps, joined), notes


def _gpus(devices: Sequence[str] | None) -> list[Gpu]:
    gpus: dict[str, Gpu] = {}
    for wanted in VENDORS if devices is None else devices:
        names = [] if wanted == "cpu" else [wanted]
        try:
            names = gpu_names(wanted) if wanted in VENDORS else names
        except _native.DeviceError as error:
            if devices is not None:
                raise SweepError(f"cannot measure {wanted}: {error}. See 'opprof doctor'.") from None
            continue
        for name in names:
            try:
                gpu = Gpu.named(name)
            except _native.DeviceError as error:
                if devices is not None:
                    raise SweepError(f"cannot measure {name}: {error}. See 'opprof doctor'.") from None
                warn(f"{name} is left out: {error}.")
                continue
            if gpu is None:
                raise UsageError(f"--device is {name!r}; give cpu, cuda, hip, or one GPU such as cuda:0.")
            gpus[name] = gpu
    return list(gpus.values())


def _timed(plan: Plan, seconds: float | None, has_cpu: bool, has_gpus: bool) -> Plan:
    """With no CPU to sweep, the GPUs get all the time."""
    usual_seconds = plan.cpu_seconds + plan.gpu_seconds * has_gpus
    scale = 1 if seconds is None else seconds / usual_seconds
    gpu_seconds = plan.gpu_seconds if has_cpu else usual_seconds
    return replace(plan, cpu_seconds=plan.cpu_seconds * scale, gpu_seconds=gpu_seconds * scale)


def _keep(limits: Limits) -> str:
    name = limits.devices[0].device
    busy = (
        "Other work was running, so these figures may be low; measure again when it is done. " * limits.busy
    )
    try:
        if store.keep(limits):
            return f"{busy}The limits of {name} are kept in {store.path_of(limits.machine)}."
    except ProfileFileError as error:
        return f"{busy}The limits of {name} are not kept: {error}"
    return f"{busy}The limits of {name} from an earlier, better sweep are kept."


@contextlib.contextmanager
def _progress() -> Iterator[Progress]:
    """A bar on a terminal, and elsewhere a line for each stage."""
    if sys.stderr is None or not sys.stderr.isatty():
        said = set()

        def say(name: str, _done: float) -> None:
            if name not in said:
                said.add(name)
                warn(f"{name}...")

        yield say
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    # It is drawn only between points: a thread that redrew it would disturb them.
    with Bar(console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda name, done: bar.update(task, description=name, completed=done, refresh=True)
