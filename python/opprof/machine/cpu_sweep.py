"""Sweeps the processor's bandwidth against size, and measures its arithmetic, on one thread and on all."""

import statistics
from time import monotonic
from typing import NamedTuple

from opprof import _native
from opprof.machine.host import Host
from opprof.machine.load import others_were_busy, usage
from opprof.machine.plan import (
    KIB,
    LEAST_BYTES,
    MIB,
    Plan,
    Progress,
    SweepError,
    doublings,
    ends_first,
    no_progress,
    power_above,
    power_below,
    spare_bytes,
)
from opprof.machine.timings import Line, Repetition, Timings, best_rate, repetitions_of, timestamp
from opprof.model.limits import ZERO, Curve, DeviceLimits, Limits, Peak
from opprof.model.units import counted

PATTERNS = ("copy", "read", "write", "triad", "update")
# A machine's speed drifts, so a point is visited at several moments.
_ROUNDS = 3
_THREAD_BYTES = 2 * KIB
_ASSUMED_CACHE_BYTES = 32 * MIB


class CpuSweep(NamedTuple):
    timings: Timings
    limits: Limits


def sweep_cpu(host: Host, plan: Plan, progress: Progress = no_progress) -> CpuSweep:
    """Raises SweepError if the memory or the threads cannot be had."""
    timings, peaks = Timings(), list[Peak]()
    end, before = monotonic() + plan.cpu_seconds, usage()
    counts = sorted({1, len(host.cpus)})
    try:
        fresh, fresh_huge = _fresh_ns_per_byte(MIB, False), _fresh_ns_per_byte(8 * MIB, True)
        for index, threads in enumerate(counts):
            # Alone, a thread takes longer over the same sizes.
            share = 1 if threads == counts[-1] else 0.6
            team = _Team(host, threads, plan, timings, share * (end - monotonic()))
            visits = team.visits()
            for step, size_bytes in enumerate(visits):
                progress(
                    f"measuring the cpu on {counted(threads, 'thread')}",
                    (index + step / len(visits)) / len(counts),
                )
                team.visit(size_bytes)
            peaks += team.peaks()
            instructions = team.finish()
    except MemoryError:
        raise SweepError("there is too little free memory for a sweep.") from None
    except RuntimeError as error:
        raise SweepError(f"a sweep's threads could not be started ({error}).") from None

    device = DeviceLimits(
        device="cpu",
        name=host.model,
        threads=len(host.cpus),
        instructions=instructions,
        caches=host.caches,
        bandwidth=tuple(
            Curve(line.pattern, timings.best_points(line), line.threads or 1) for line in timings.lines
        ),
        arithmetic=tuple(peaks),
        fresh_ns_per_byte=fresh,
        fresh_huge_ns_per_byte=fresh_huge,
    )
    kind = "partial" if timings.notes else plan.name
    is_busy = timings.is_busy or others_were_busy(before, usage())
    return CpuSweep(timings, Limits(host.identity, (device,), kind, is_busy, timestamp()))


class _Team:
    """The part of a sweep that runs on one number of threads."""

    def __init__(self, host: Host, threads: int, plan: Plan, timings: Timings, seconds: float) -> None:
        self.threads, self.plan, self.timings = threads, plan, timings
        self.seconds, self.end = seconds, monotonic() + seconds
        self.caches = [c.size_bytes if threads == 1 else c.total_bytes or c.size_bytes for c in host.caches]
        self.cache_bytes = max(self.caches, default=_ASSUMED_CACHE_BYTES)
        self.cheap_bytes = self.cache_bytes // 8
        self.least_bytes = max(LEAST_BYTES, power_above(threads * _THREAD_BYTES))
        self.arithmetic: dict[str, list[Repetition]] = {"float32": [], "float64": []}
        self.measured: set[int] = set()
        self.skipped: set[int] = set()

        wanted_bytes = power_above(plan.cache_multiple * self.cache_bytes)
        wanted_bytes = min(wanted_bytes, plan.most_bytes * max(1, threads // 8))
        self.probe, mapped_bytes = self._map(host.cpus[:threads], max(wanted_bytes, self.least_bytes))
        self.most_bytes = self._grow(mapped_bytes)
        self.sizes = self._sizes()
        self.needed = self._needed_sizes()

    def _map(self, cpus: tuple[int, ...], wanted_bytes: int) -> tuple[_native.CpuProbe, int]:
        # The threads' stacks and the page tables count too.
        room_bytes = min(wanted_bytes, spare_bytes() * 15 // 16)
        for size_bytes in reversed(doublings(self.least_bytes, power_below(room_bytes))):
            try:
                return _native.CpuProbe(cpus, size_bytes), size_bytes
            except MemoryError:
                continue
        raise MemoryError

    def _grow(self, mapped_bytes: int) -> int:
        """A virtual machine can be very slow to give new pages; the sweep then uses less memory."""
        for size_bytes in doublings(min(max(self.least_bytes, 8 * MIB), mapped_bytes), mapped_bytes):
            self.probe.grow(size_bytes)
            is_enough = self.threads > 1 or size_bytes >= 2 * self.cache_bytes
            if is_enough and self.end - monotonic() < 0.7 * self.seconds:
                break
        return size_bytes

    def _sizes(self) -> list[int]:
        """An op gets the limit of the nearest smaller size, so measure a size just past each cache."""
        sizes = doublings(self.least_bytes, self.most_bytes)
        for cache in self.caches[:-1] if self.plan.is_quick else self.caches:
            if self.least_bytes < cache * 3 // 2 < min(power_above(cache + 1), self.most_bytes):
                sizes.append(cache * 3 // 2)
        return sorted(set(sizes))

    def _needed_sizes(self) -> list[int]:
        """Sizes measured even past the deadline. On one thread, they include each cache's end."""
        needed = [self.least_bytes, self.most_bytes]
        if self.threads == 1:
            edges = [
                *(cache + 1 for cache in self.caches),
                power_below(self.cache_bytes),
                2 * self.cache_bytes,
            ]
            needed += [next((size for size in self.sizes if size >= edge), self.most_bytes) for edge in edges]
        return needed

    def visits(self) -> list[int]:
        """Sizes in the order to visit them."""
        ordered = ends_first(self.sizes)
        cheap = [size for size in ordered if size <= self.cheap_bytes]
        later = cheap if self.plan.is_quick else cheap + [size for size in ordered if size not in cheap]
        return list(dict.fromkeys(self.needed + cheap + ordered)) + later * (_ROUNDS - 1)

    def visit(self, size_bytes: int) -> None:
        is_needed = size_bytes in self.needed and size_bytes not in self.measured
        warms_up = not self.plan.is_quick or size_bytes <= self.cache_bytes
        budget_ns = int(1e9 * self.seconds / (2 * len(PATTERNS)))
        effort = _native.ProbeEffort(self.plan.repetitions, self.plan.sample_ns, budget_ns, warms_up)
        # The large sizes must leave time for the small ones' later rounds.
        end = self.end if size_bytes <= self.cheap_bytes else self.end - self.seconds / 6
        for pattern in (ZERO, *PATTERNS):
            if not is_needed and monotonic() > end:
                self.skipped.add(size_bytes)
                return
            measurement = self.probe.bandwidth(getattr(_native.ProbePattern, pattern), size_bytes, effort)
            self.timings.add(Line(pattern, self.threads), size_bytes, measurement)
        self.measured.add(size_bytes)
        for dtype, runs in self.arithmetic.items():
            runs += repetitions_of(self.probe.arithmetic(dtype == "float64", effort))

    def peaks(self) -> list[Peak]:
        return [Peak(dtype, best_rate(runs), self.threads) for dtype, runs in self.arithmetic.items()]

    def finish(self) -> str:
        """Gives the memory back before the next team takes its own, and names the instructions used."""
        threads = counted(self.threads, "thread")
        if self.most_bytes < 2 * self.cache_bytes:
            self.timings.notes.append(
                f"On {threads} the sweep stopped before it was well past the last cache, "
                "for lack of memory or time."
            )
        if missed := self.skipped - self.measured:
            self.timings.notes.append(
                f"On {threads} the time ran out with {counted(len(missed), 'size')} left."
            )
        instructions = self.probe.instructions
        del self.probe
        return instructions


def _fresh_ns_per_byte(size_bytes: int, prefers_huge_pages: bool) -> float | None:
    """The median and not the best, because this is a typical cost and not an upper bound."""
    if size_bytes > spare_bytes():
        return None
    runs = repetitions_of(_native.touch_fresh_pages(size_bytes, prefers_huge_pages, 3))
    return float(f"{statistics.median(run.cpu_ns / run.work for run in runs):.3g}")
