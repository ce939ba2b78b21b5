"""Tries each device and library, and says in words what worked."""

import importlib
import os
import platform
from collections.abc import Callable, Iterator
from types import ModuleType

from opprof import __version__, _native, profiler
from opprof.adapters.other_profilers import tell_package_folders
from opprof.model import units
from opprof.model.gpu_peaks import published_bandwidth
from opprof.session import sampling

# Past any GPU's cache, and small beside its memory.
PROBE_TRAFFIC_BYTES = 1 << 29

Check = tuple[str, list[str]]


def checks() -> Iterator[Check]:
    yield "opprof", [f"{__version__} on Python {platform.python_version()}, {platform.machine()}"]
    yield "cpu", _cpu()
    yield "sampler", _sampler()
    yield from _gpus("CUDA", _native.cuda_driver)
    yield from _gpus("HIP", _native.hip_driver)
    yield "NumPy", _library("numpy", "pip install numpy")
    yield "CuPy", _library("cupy", 'pip install ".[cuda13]" (or cuda12, or rocm) in the opprof clone')
    yield "PyTorch", _library("torch", "pip install torch")


def _cpu() -> list[str]:
    cache_bytes = _native.largest_cache_bytes()
    cache = "cache size unknown" if cache_bytes is None else f"largest cache {units.size(cache_bytes)}"
    reading = units.duration(_native.clock_cost_ns())
    return [
        f"{units.counted(len(os.sched_getaffinity(0)), 'core')}, {cache}",
        f"Can measure: time (a clock reading costs {reading}), Peek, flush_cache.",
    ]


def _sampler() -> list[str]:
    if reason := _native.unsupported_interpreter() or sampling.why_not():
        return [f"Not usable: {reason.rstrip('.')}.", "The time outside ops will have no line and no kind."]
    return ["Can measure: the time outside ops, by line and kind."]


def _gpus(vendor: str, load: Callable[[], _native.GpuDriver]) -> Iterator[Check]:
    try:
        driver = load()
        found = f"{driver.library}, version {driver.version()}, {units.counted(driver.devices, 'device')}"
    except _native.DeviceError as error:
        yield vendor, [f"Not usable: {error}."]
        return
    yield vendor, [found, _cuda_timer() if vendor == "CUDA" else "Ops are timed by events."]
    for ordinal in range(driver.devices):
        yield f"{vendor.lower()}:{ordinal}", list(_gpu(driver, ordinal))


def _cuda_timer() -> str:
    tell_package_folders()
    try:
        library = _native.check_cupti()
    except _native.DeviceError as error:
        return f"Ops are timed by events, because {error}."
    if profiler.flags.gpu_timer == "events":
        return f"Ops are timed by events, as gpu_timer asks. Activity records could be had from {library}."
    return f"Ops are timed by activity records, from {library}."


def _gpu(driver: _native.GpuDriver, ordinal: int) -> Iterator[str]:
    try:
        facts = driver.facts(ordinal)
        cache = units.size(facts.l2_bytes or None)
        peak = facts.peak_bytes_per_second or published_bandwidth(facts.model)
        rated = f", rated at {units.byte_rate(peak)}" if peak else ""
        yield f"{facts.model}, {units.size(facts.memory_bytes)}, L2 cache {cache}{rated}"
        rate = driver.copy_bytes_per_second(ordinal, PROBE_TRAFFIC_BYTES)
    except _native.DeviceError as error:
        yield f"Not usable: {error}."
        return
    if rate is None:
        yield f"Timing was not tried: {units.size(PROBE_TRAFFIC_BYTES)} of memory could not be spared."
        return
    flushing = (
        ", flush_cache" if facts.last_cache_bytes else "; not flush_cache, as the cache's size is unknown"
    )
    yield f"Can measure: time, Peek (a large copy moved {units.byte_rate(rate)}){flushing}."


def _library(name: str, remedy: str) -> list[str]:
    try:
        module = importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == name:
            return [f"Not installed: {remedy}."]
        return [f"It cannot be imported: {_first_line(error)}"]
    return [f"{module.__version__}, in {os.path.dirname(module.__file__ or '')}", _trial(module)]


def _trial(module: ModuleType) -> str:
    for enable, failure in (
        (0, "It cannot make an array, even without opprof"),
        (1, "It fails under opprof"),
    ):
        try:
            with profiler.profile(enable=enable, warmup=0, rerun=0):
                module.zeros(8)
        except Exception as error:
            return f"{failure}: {_first_line(error)}"
    profile = profiler.result()
    if devices := [op.device for op in profile.ops if "zero" in op.name]:
        return f"Its ops are profiled, on {devices[0]}."
    return " ".join(profile.notes) or "Its ops are not seen."


def _first_line(error: Exception) -> str:
    lines = [line for line in str(error).splitlines() if any(map(str.isalpha, line))]
    return f"{type(error).__name__}: {lines[0] if lines else ''}"
