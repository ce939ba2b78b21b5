"""How long good code takes. The roofline's limits are bounds; a saving needs what is really reached."""

from opprof.analysis.findings.sites import SCIPY, Site
from opprof.analysis.traits import CUPY, NUMPY, TORCH, is_streaming
from opprof.model.limits import MEMORY, DeviceLimits
from opprof.model.record import HOST_DEVICE

# The part of the probes' rates that a library's own loops reach.
REACHED = 0.7
CALL_NS = {NUMPY: 500, SCIPY: 500, TORCH: 2_000, CUPY: 5_000}

PAGE_BYTES = 4 << 10
HUGE_PAGE_BYTES = 2 << 20
# NumPy asks for huge pages from this size on.
HUGE_ARRAY_BYTES = 4 << 20
# From this size on, malloc maps each array afresh.
MAPPED_BYTES = 32 << 20
# Below this many operations for each byte, a product only streams its operands, with BLAS or without.
BLAS_INTENSITY = 2


def ns_per_byte(limits: DeviceLimits | None, size_bytes: float) -> float | None:
    """For a streaming op with this working set, on one thread, so that a saving is never overstated."""
    if limits is None:
        return None
    threads = 1 if limits.device == HOST_DEVICE else None
    if limits.caches and limits.level(size_bytes, threads) == MEMORY:
        # Between two measured sizes a lookup gives the faster rate, which is right only for a bound.
        size_bytes *= 4
    rate = limits.bytes_per_second("triad", size_bytes, threads)
    rate = rate or limits.bytes_per_second("copy", size_bytes, threads)
    return None if rate is None else 1e9 / (REACHED * rate)


def streaming_ns(site: Site, traffic_bytes: float, calls: float) -> float | None:
    """The time of cheap calls on contiguous arrays, on the site's device.

    A program's small arrays are seldom still in the nearest caches, so only the last is counted on.
    """
    caches = sorted(cache.size_bytes for cache in site.limits.caches) if site.limits else []
    past_near_caches_bytes = 4 * caches[-2] if len(caches) > 1 else 0
    cost = ns_per_byte(site.limits, max(traffic_bytes / calls, past_near_caches_bytes))
    return None if cost is None else traffic_bytes * cost + calls * CALL_NS[site.library]


def blas_ns(site: Site, flops: float, traffic_bytes: float, calls: float) -> float | None:
    """The time of products in float64, on one thread."""
    peak = site.limits and site.limits.flops_per_second("float64", 1 if site.is_on_host else None)
    moving_ns = streaming_ns(site, traffic_bytes, calls)
    return flops / (REACHED * peak) * 1e9 + moving_ns if peak and moving_ns is not None else None


def fresh_pages_ns(site: Site) -> float:
    """The time that the site's page faults took; 0 if that is not known."""
    faults, new_bytes = site.page_faults, site.counter("new_bytes")
    limits = site.limits
    if not faults or limits is None or limits.fresh_ns_per_byte is None:
        return 0
    time_ns = faults * PAGE_BYTES * limits.fresh_ns_per_byte
    if new_bytes >= HUGE_ARRAY_BYTES * site.record.calls and limits.fresh_huge_ns_per_byte is not None:
        # Too few faults for the bytes: the rest came in huge pages.
        huge_bytes = min(max(0, new_bytes - faults * PAGE_BYTES), faults * HUGE_PAGE_BYTES)
        # Clearing one brings it into the cache, which gives the op some of that time back.
        time_ns += 0.8 * huge_bytes * limits.fresh_huge_ns_per_byte
    # Some of the time is always the work itself.
    record = site.record
    work_ns = 0.1 * site.typical_ns
    if is_streaming(record) and (cost := ns_per_byte(limits, site.call_bytes)):
        work_ns = max(work_ns, REACHED * cost * site.traffic_bytes)
    return max(0, min(time_ns, site.typical_ns - work_ns))
