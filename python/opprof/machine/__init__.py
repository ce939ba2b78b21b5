"""This machine's limits: measured when first needed, and kept in the user's cache folder."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial

from opprof import _native
from opprof.errors import ProfileFileError
from opprof.machine import store
from opprof.machine.cpu_sweep import sweep_cpu
from opprof.machine.gpu_sweep import Gpu, sweep_gpus
from opprof.machine.host import this_host
from opprof.machine.plan import QUICK, SweepError
from opprof.model.limits import Limits
from opprof.system.messages import warn

VARIABLE = "OPPROF_LIMITS"
_OFF = ("0", "off", "false", "no", "none")
_ON = ("", "1", "on", "true", "yes")


def limits(devices: Iterable[str | None] = (), *, may_measure: bool = True) -> Limits | None:
    """The CPU's limits, and those of each GPU among `devices`, such as `"cuda:0"`.

    A failure is a warning and gives less, or `None`: a profile is worth having without its limits.
    """
    setting = os.environ.get(VARIABLE, "").strip()
    if setting.lower() in _OFF:
        return None
    if setting.lower() not in (*_ON, "cached"):
        return _given(setting)
    may_measure = may_measure and setting.lower() in _ON
    host = this_host()
    try:
        found = store.recall(host.identity, (lambda: sweep_cpu(host, QUICK).limits) if may_measure else None)
    except SweepError as error:
        _warn_once(f"this machine's limits are unknown: {error}")
        return None
    if found is None:
        return None
    for name in sorted({device for device in devices if device}):
        if (gpu := _gpu_limits(name, may_measure)) is not None:
            # The ordinal of a device depends on which ones the process is shown.
            found = replace(found, devices=(*found.devices, replace(gpu.devices[0], device=name)))
    return found


def _gpu_limits(name: str, may_measure: bool) -> Limits | None:
    try:
        gpu = Gpu.named(name)
    except _native.DeviceError:
        # An engine may give any name to a device of its own.
        return None
    if gpu is None:
        return None
    try:
        return store.recall(gpu.identity, partial(_measure_gpu, gpu) if may_measure else None)
    except SweepError as error:
        _warn_once(f"the limits of {name} are unknown: {error}")
        return None


def _measure_gpu(gpu: Gpu) -> Limits:
    sweep = sweep_gpus([gpu], QUICK)
    if not sweep.limits:
        raise SweepError(" ".join(sweep.timings.notes))
    return sweep.limits[0]


def _given(path: str) -> Limits | None:
    try:
        return store.read_limits(path)
    except ProfileFileError as error:
        _warn_once(f'no limits: {error} Set {VARIABLE} to a file of limits, "cached" or "off".')
        return None


@lru_cache
def _warn_once(message: str) -> None:
    warn(message)
