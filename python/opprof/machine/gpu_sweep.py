"""Sweeps copies to, from, within and between GPUs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from time import monotonic
from typing import NamedTuple

from opprof import _native
from opprof.machine.host import identity_of
from opprof.machine.plan import (
    LEAST_BYTES,
    MIB,
    Plan,
    Progress,
    doublings,
    ends_first,
    no_progress,
    power_above,
    power_below,
    spare_bytes,
)
from opprof.machine.timings import Line, Timings, timestamp
from opprof.model.limits import Cache, Curve, DeviceLimits, Limits

VENDORS = ("cuda", "hip")
_HOST = -1
_MANAGED = {"_managed": "managed", "_managed_prefetch": "prefetched"}


@dataclass(frozen=True)
class Gpu:
    name: str
    ordinal: int
    driver: _native.GpuDriver
    facts: _native.GpuFacts

    @classmethod
    def named(cls, name: str) -> "Gpu | None":
        """`None` unless the name is like `cuda:0`. Raises DeviceError if there is no such device."""
        if not (match := re.fullmatch(r"(cuda|hip):([0-9]{1,4})", name)):
            return None
        driver = _driver(match[1])
        return cls(name, int(match[2]), driver, driver.facts(int(match[2])))

    @property
    def identity(self) -> str:
        return identity_of(self.driver.library, self.facts.model, self.facts.memory_bytes)


class GpuSweep(NamedTuple):
    timings: Timings
    limits: tuple[Limits, ...]  # one for each GPU that could copy within itself


class _Route(NamedTuple):
    pattern: str
    source: Gpu | None
    destination: Gpu | None
    memory: str

    @property
    def line(self) -> Line:
        return Line(
            self.pattern, places=tuple(g.name if g else "cpu" for g in (self.source, self.destination))
        )

    @property
    def gpus(self) -> list[Gpu]:
        return [gpu for gpu in (self.source, self.destination) if gpu]


def gpu_names(vendor: str) -> list[str]:
    """Raises DeviceError, saying why, if the vendor has no driver or no device here."""
    return [f"{vendor}:{ordinal}" for ordinal in range(_driver(vendor).devices)]


def sweep_gpus(gpus: Sequence[Gpu], plan: Plan, progress: Progress = no_progress) -> GpuSweep:
    """A route that fails is left out from there on, with a note."""
    timings, end = Timings(), monotonic() + plan.gpu_seconds
    failures: dict[str, list[str]] = {}
    sizes: dict[_Route, list[int]] = {}

    def fail(route: _Route, why: str) -> None:
        failures.setdefault(why, []).append("/".join((route.pattern, *route.line.places)))
        sizes[route] = []

    for route in _routes(gpus, plan):
        try:
            sizes[route] = ends_first(_sizes(route, plan))
            if not sizes[route]:
                fail(route, "there is too little free memory")
        except (RuntimeError, MemoryError) as error:
            fail(route, str(error))

    # Every route gets its smallest size before any gets its largest, and so on.
    visits = [(step, r) for step in range(max(map(len, sizes.values()), default=0)) for r in sizes]
    budget_ns = int(1e9 * plan.gpu_seconds / (4 * max(1, len(sizes))))
    effort = _native.ProbeEffort(plan.repetitions + 2, plan.sample_ns, budget_ns, True)
    skipped = 0
    for done, (step, route) in enumerate(visits):
        if step >= len(sizes[route]):
            continue
        # A device's own limit needs both ends of its curve.
        if step > (route.pattern == "device_to_device") and monotonic() > end:
            skipped += 1
            continue
        progress("measuring " + ", ".join(gpu.name for gpu in gpus), done / len(visits))
        try:
            timings.add(route.line, sizes[route][step], _measure(route, sizes[route][step], effort))
        except (RuntimeError, MemoryError) as error:
            fail(route, str(error))

    timings.notes += [
        f"Not measured in full, as {why}: {', '.join(names)}." for why, names in failures.items()
    ]
    if skipped:
        timings.notes.append(f"The time for GPUs ran out with {skipped:,} points left.")
    limits = (_limits(gpu, timings, plan, is_whole=not skipped) for gpu in gpus)
    return GpuSweep(timings, tuple(filter(None, limits)))


def _driver(vendor: str) -> _native.GpuDriver:
    return _native.cuda_driver() if vendor == "cuda" else _native.hip_driver()


def _routes(gpus: Sequence[Gpu], plan: Plan) -> Iterator[_Route]:
    """The quick sweep may run in the user's process, which must not be left with peer access enabled."""
    managed = {} if plan.is_quick else _MANAGED
    for gpu in gpus:
        for suffix, memory in {"": "plain", **managed}.items():
            yield _Route("device_to_device" + suffix, gpu, gpu, memory)
        for suffix, memory in {"_pageable": "plain", "_pinned": "pinned", **managed}.items():
            yield _Route("host_to_device" + suffix, None, gpu, memory)
            yield _Route("device_to_host" + suffix, gpu, None, memory)
    for source, destination in permutations(() if plan.is_quick else gpus, 2):
        if source.driver.library == destination.driver.library:
            for suffix, memory in {"": "plain", **managed}.items():
                yield _Route("peer" + suffix, source, destination, memory)


def _sizes(route: _Route, plan: Plan) -> list[int]:
    wanted_bytes = (16 if plan.is_quick else 128) * MIB
    if route.pattern == "device_to_device":
        cache_bytes = route.gpus[0].facts.last_cache_bytes or 32 * MIB
        wanted_bytes = max(wanted_bytes, power_above(plan.cache_multiple * cache_bytes // 2))
    # Both buffers may lie on one side.
    rooms = [_native.free_device_bytes(gpu.driver, gpu.ordinal) // 8 for gpu in route.gpus]
    if route.pattern not in ("device_to_device", "peer"):
        rooms.append(spare_bytes() // 2)
    return doublings(LEAST_BYTES, power_below(min(wanted_bytes, plan.most_bytes, *rooms)))


def _measure(route: _Route, size_bytes: int, effort: _native.ProbeEffort) -> _native.ProbeMeasurement:
    source, destination = (gpu.ordinal if gpu else _HOST for gpu in (route.source, route.destination))
    memory = getattr(_native.ProbeMemory, route.memory)
    return _native.probe_transfer(route.gpus[0].driver, source, destination, memory, size_bytes, effort)


def _limits(gpu: Gpu, timings: Timings, plan: Plan, is_whole: bool) -> Limits | None:
    within = Line("device_to_device", places=(gpu.name, gpu.name))
    if within not in timings.lines:
        return None
    # A copy within the device touches, and moves, twice its size.
    curves = [Curve("copy", tuple((2 * size, 2 * rate) for size, rate in timings.best_points(within)))]
    curves += [
        Curve(line.pattern, timings.best_points(line))
        for line in timings.lines
        if set(line.places) == {"cpu", gpu.name}
    ]
    caches = (Cache("L2", gpu.facts.l2_bytes),) if gpu.facts.l2_bytes else ()
    device = DeviceLimits(gpu.name, gpu.facts.model, caches=caches, bandwidth=tuple(curves))
    return Limits(gpu.identity, (device,), plan.name if is_whole else "partial", measured_at=timestamp())
