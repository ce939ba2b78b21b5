"""An expression that writes large intermediate arrays to memory, only to read them back."""

from collections.abc import Hashable, Iterator, Sequence

from opprof.analysis.findings.estimates import CALL_NS, MAPPED_BYTES, fresh_pages_ns, ns_per_byte
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site, costliest_first, grouped, line_of
from opprof.analysis.traits import CUPY, NUMPY, TORCH, is_streaming
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.record import HOST_DEVICE

# The advised size of each array's block. A few of them fit a second-level cache.
BLOCK_BYTES = 128 << 10
LARGE_BYTES = 1 << 20


def find(search: Search) -> Iterator[Finding]:
    steps = [
        s
        for s in search.sites
        if s.record.category in ("elementwise", "reduction") and s.call_bytes >= LARGE_BYTES
    ]
    chains = [chain for chain in grouped(steps, _expression_of) if all(map(search.is_free, chain))]
    savings = {
        id(site): saving / len(chain)
        for chain in chains
        if (saving := _saving_ns(search, chain)) > 0
        for site in chain
    }
    # Working in blocks mends a whole function at once.
    for sites in grouped((site for site in steps if id(site) in savings), _function_of):
        if claim := search.claim(costliest_first(sites), sum(savings[id(site)] for site in sites)):
            line = claim.on_line
            count, temporary_bytes, expressions = _counts(line.sites)
            yield claim.finding(
                "temporaries",
                f"The expression takes {units.duration(line.time_ns)}, and each time writes "
                f"{round(count / expressions)} temporaries of {units.size(temporary_bytes / count)} "
                f"only to read them back.{claim.elsewhere}",
                _advice(claim.first),
                for_caller="If it can work on a part of the data at a time, call it on smaller batches.",
            )


def _expression_of(site: Site) -> Hashable:
    return site.source, site.record.library_source


def _function_of(site: Site) -> Hashable:
    frame = site.record.stack[0]
    return line_of(site) if site.package else (frame.file, frame.function)


def _counts(chain: Sequence[Site]) -> tuple[float, float, float]:
    """The temporaries, their bytes, and how often the expression ran. Each step but its last makes one."""
    count = sum(site.counter("temporaries") for site in chain)
    expressions = max(1, sum(site.record.calls for site in chain) - count)
    return count, sum(site.counter("temporary_bytes") for site in chain), expressions


def _saving_ns(search: Search, chain: Sequence[Site]) -> float:
    count, temporary_bytes, expressions = _counts(chain)
    if count < 2 * expressions or temporary_bytes < LARGE_BYTES * count:
        return 0
    # Each temporary is written once and read once.
    spared = min(1, 2 * temporary_bytes / sum(site.traffic_bytes for site in chain))
    result_bytes = sum(site.record.bytes_out or 0 for site in chain) - temporary_bytes
    new_bytes = sum(site.counter("new_bytes") for site in chain)
    # Smaller arrays share the heap, whose faults would only move to the next line that makes it grow.
    is_mapped = temporary_bytes >= MAPPED_BYTES * count
    # The expression's own result still needs its pages.
    pages_spared = max(0, 1 - result_bytes / new_bytes) if is_mapped and new_bytes else 0
    saving_ns = sum(pages_spared * fresh_pages_ns(site) + _traffic_saving_ns(site, spared) for site in chain)
    return saving_ns / search.shortfall(chain[0])


def _advice(site: Site) -> str:
    fuser = {NUMPY: "numexpr", CUPY: "@cupy.fuse", TORCH: "torch.compile"}[site.library]
    if site.record.device != HOST_DEVICE:
        return f"Put it in a function under {fuser}, which makes one kernel of it."
    return (
        f"Work through the arrays in blocks of about {BLOCK_BYTES >> 10} KiB, which stay in the cache, "
        f"or fuse it with {fuser}."
    )


def _traffic_saving_ns(site: Site, spared: float) -> float:
    """The gain if this share of the traffic stayed in a near cache, or in a fused kernel's registers."""
    if not is_streaming(site.record) or site.counter("strided_calls"):
        return 0
    if site.record.device != HOST_DEVICE:
        return spared * site.typical_ns
    far = ns_per_byte(site.limits, site.call_bytes)
    near = ns_per_byte(site.limits, 3 * BLOCK_BYTES)
    if far is None or near is None:
        return 0
    moving_ns = min(site.typical_ns - fresh_pages_ns(site), far * site.traffic_bytes)
    blocks = site.traffic_bytes / (3 * BLOCK_BYTES)
    return spared * (moving_ns - near * site.traffic_bytes) - blocks * CALL_NS[site.library]
