"""Loops that pay for each turn: in calls on next to no data, or in waiting for a device."""

import math
from collections.abc import Iterator, Sequence

from opprof.analysis.findings.estimates import ns_per_byte
from opprof.analysis.findings.sites import Lead, Site, by_line, costliest_first
from opprof.analysis.roofline.evaluator import is_bound_by_overhead
from opprof.model.record import HOST_DEVICE

LEAST_TINY_CALLS = 500
LEAST_TRANSFERS = 8
# The interpreter's work on a number that indexing gave or took, which no op's time holds.
SCALAR_NS = 40
# For a profile without limits.
SLOW_NS_PER_BYTE = 0.1


def overhead(sites: Sequence[Site]) -> Iterator[Lead]:
    repeated = [s for s in sites if s.record.calls >= LEAST_TINY_CALLS and not is_transfer(s)]
    for loop in _loops(repeated):
        tiny = [site for site in loop if _is_tiny(site)]
        tiny_ns = sum(map(_paid_ns, tiny))
        # Slicing a large job into blocks makes tiny calls too, and is no fault.
        if tiny_ns < 2 / 3 * sum(map(_paid_ns, loop)) or not tiny:
            continue
        line = max(by_line(tiny), key=lambda line: sum(map(_paid_ns, line)))
        others = [site for site in tiny if site.source != line[0].source]
        saving_ns = tiny_ns + sum(_scalar_ns(site) - _batched_ns(site) for site in tiny)
        yield Lead("overhead", (*costliest_first(line), *others), saving_ns)


def transfer(sites: Sequence[Site]) -> Iterator[Lead]:
    repeated = [s for s in sites if s.record.calls >= LEAST_TRANSFERS and s.record.device != HOST_DEVICE]
    kernels = [s for s in repeated if s.time_ns and s.counter("host_ns") and not is_transfer(s)]
    # A copy that the host does not wait for is overlapped already.
    blocking = [s for s in repeated if is_transfer(s) and 2 * s.counter("host_ns") >= s.time_ns]
    for line in by_line(blocking):
        calls = max(site.record.calls for site in line)
        alongside = [site for site in kernels if 2 * site.record.calls >= calls]
        if not alongside:
            continue
        # Waiting for earlier kernels is no loss. The copy is, and so is the idle time until the next launch.
        launch_ns = min(site.counter("host_ns") / site.record.calls for site in alongside)
        saving_ns = (1 - 1 / calls) * (sum(site.typical_ns for site in line) + calls * launch_ns)
        yield Lead("transfer", costliest_first(line), saving_ns)


def is_transfer(site: Site) -> bool:
    moves = site.counter("to_host_bytes") or site.counter("to_device_bytes")
    return bool(moves) or site.record.category == "barrier"


def _loops(sites: Sequence[Site]) -> list[list[Site]]:
    """Two ops take turns if one first ran before the other can have made all its calls."""
    loops: list[list[Site]] = []
    thread, busy_until_ns = None, -math.inf
    for site in sorted(sites, key=lambda site: (site.record.thread or 0, site.record.first_at_ns or 0)):
        start_ns = site.record.first_at_ns or 0
        if site.record.thread != thread or start_ns > busy_until_ns:
            loops.append([])
            thread, busy_until_ns = site.record.thread, start_ns
        loops[-1].append(site)
        busy_until_ns += _paid_ns(site)
    return loops


def _is_tiny(site: Site) -> bool:
    record = site.record
    sizes = (record.bytes_in or 0) / record.calls, (record.bytes_out or 0) / record.calls
    call_ns = site.limits and site.limits.memory_ns(*sizes)
    return is_bound_by_overhead(record, site.typical_ns, call_ns * record.calls if call_ns else None)


def _paid_ns(site: Site) -> float:
    return max(site.typical_ns, site.counter("host_ns"))


def _scalar_ns(site: Site) -> float:
    is_element = site.record.category == "index" and 0 < site.traffic_bytes <= 32 * site.record.calls
    return SCALAR_NS * site.record.calls if is_element else 0


def _batched_ns(site: Site) -> float:
    return site.traffic_bytes * (ns_per_byte(site.limits, site.traffic_bytes) or SLOW_NS_PER_BYTE)
