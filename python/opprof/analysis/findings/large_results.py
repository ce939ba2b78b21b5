"""Time that goes into large results: writing temporaries out, and touching fresh pages."""

from collections.abc import Iterator, Sequence

from opprof.analysis.findings.estimates import (
    CALL_NS,
    HUGE_PAGE_BYTES,
    PAGE_BYTES,
    fresh_pages_ns,
    ns_per_byte,
)
from opprof.analysis.findings.sites import Lead, Site, by_line, costliest_first
from opprof.analysis.traits import is_streaming
from opprof.model.record import HOST_DEVICE

# The advised size of each array's block. A few of them fit a second-level cache.
BLOCK_BYTES = 128 << 10
LARGE_BYTES = 1 << 20
LEAST_REPEATS = 3
# From this size on, malloc maps each array afresh.
MAPPED_BYTES = 32 << 20

# These make a new array each time, and have a form that fills a given one.
_TAKES_OUT = ("elementwise", "reduction", "gemm", "concat")


def temporaries(sites: Sequence[Site]) -> Iterator[Lead]:
    steps = [
        site
        for site in sites
        if site.record.category in ("elementwise", "reduction")
        and site.traffic_bytes >= LARGE_BYTES * site.record.calls
    ]
    for chain in by_line(steps):
        count = sum(site.counter("temporaries") for site in chain)
        temporary_bytes = sum(site.counter("temporary_bytes") for site in chain)
        # Every step of an expression makes a temporary, but for its last.
        expressions = max(1, sum(site.record.calls for site in chain) - count)
        if count < 2 * expressions or temporary_bytes < LARGE_BYTES * count:
            continue
        # Each is written once and read once.
        spared = min(1, 2 * temporary_bytes / sum(site.traffic_bytes for site in chain))
        result_bytes = sum(site.record.bytes_out or 0 for site in chain) - temporary_bytes
        new_bytes = sum(site.counter("new_bytes") for site in chain)
        # The expression's own result still needs its pages, unless the heap can keep them for the next.
        is_mapped = result_bytes >= MAPPED_BYTES * expressions
        pages_spared = max(0, 1 - result_bytes / new_bytes) if is_mapped and new_bytes else 1
        saving_ns = sum(
            pages_spared * fresh_pages_ns(site) + _traffic_saving_ns(site, spared) for site in chain
        )
        facts = {"temporaries": count / expressions, "temporary_bytes": temporary_bytes / count}
        yield Lead("temporaries", costliest_first(chain), saving_ns, facts)


def _traffic_saving_ns(site: Site, spared: float) -> float:
    """The gain if this share of the traffic stayed in a near cache, or in a fused kernel's registers."""
    if not is_streaming(site.record) or site.counter("strided_calls"):
        return 0
    if site.record.device != HOST_DEVICE:
        return spared * site.typical_ns
    far = ns_per_byte(site.limits, site.traffic_bytes / site.record.calls)
    near = ns_per_byte(site.limits, 3 * BLOCK_BYTES)
    if far is None or near is None:
        return 0
    moving_ns = min(site.typical_ns - fresh_pages_ns(site), far * site.traffic_bytes)
    blocks = site.traffic_bytes / (3 * BLOCK_BYTES)
    return spared * (moving_ns - near * site.traffic_bytes) - blocks * CALL_NS[site.library]


def allocation(sites: Sequence[Site]) -> Iterator[Lead]:
    faulting = [site for site in sites if site.counter("page_faults") and _allocates_again(site)]
    heap_faults = sum(site.page_faults for site in faulting if _is_from_heap(site))
    for line in by_line(faulting):
        # Lines share the heap: where several make it grow, mending one passes its faults to the next.
        if sum(site.page_faults for site in line if _is_from_heap(site)) < 2 / 3 * heap_faults:
            line = [site for site in line if not _is_from_heap(site)]
        if not line:
            continue
        # The one array that takes their place needs its pages once.
        saving_ns = sum(fresh_pages_ns(site) * (1 - 1 / site.record.calls) for site in line)
        yield Lead("allocation", costliest_first(line), saving_ns)


def _is_from_heap(site: Site) -> bool:
    return site.counter("new_bytes") < MAPPED_BYTES * site.record.calls


def _allocates_again(site: Site) -> bool:
    """Results that the program keeps need their pages whatever it does."""
    record = site.record
    # Some faults now and then are the heap finding its size. Past a huge page, few faults may be all of them.
    least_bytes = min(site.counter("new_bytes"), HUGE_PAGE_BYTES * record.calls) / 2
    return (
        record.category in _TAKES_OUT
        and (site.page_faults * PAGE_BYTES >= least_bytes or not _is_from_heap(site))
        and record.calls >= LEAST_REPEATS
        and site.counter("reallocated_bytes") >= 0.3 * site.counter("new_bytes") > 0
    )
