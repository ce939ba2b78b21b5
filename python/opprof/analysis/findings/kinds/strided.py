"""A cheap op that steps across memory, where a contiguous operand would let it stream."""

from collections.abc import Iterator

from opprof.analysis.findings.estimates import fresh_pages_ns, streaming_ns
from opprof.analysis.findings.operand_rewrites import with_operands_converted
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.traits import CUPY, NUMPY, TORCH, is_streaming
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

# A shorter call may be mostly overhead, which contiguous operands would not mend.
LEAST_CALL_NS = 10_000

MAKE_CONTIGUOUS = {NUMPY: "np.ascontiguousarray", CUPY: "cupy.ascontiguousarray", TORCH: ".contiguous()"}


def find(search: Search) -> Iterator[Finding]:
    sites = [site for site in search.sites if site.part("strided_calls") > 0.5]
    for claim in search.claim_slow_lines(sites, _contiguous_ns, least_ratio=2):
        rate = units.byte_rate(claim.total(lambda site: site.traffic_bytes) / claim.time_ns * 1e9)
        yield claim.finding(
            "strided",
            f"{claim.op_usage}, at {rate}, because it steps across memory and not along it.",
            "Store the array in the order in which it is read, "
            f"or copy it once with {MAKE_CONTIGUOUS[claim.first.library]} and reuse the copy.",
            for_caller="If the array is one that you pass in, try it in the other order, or without gaps.",
            rewrites=_rewrites(search, claim.first),
        )


def _rewrites(search: Search, site: Site) -> list[Rewrite]:
    """A copy pays only if it is made once."""
    template = {NUMPY: "np.ascontiguousarray(X)", TORCH: "X.contiguous()"}.get(site.library)
    return with_operands_converted(
        search, site, "packed", lambda array: None if array.is_row_major else template, only_once=True
    )


def _contiguous_ns(site: Site) -> float | None:
    if not is_streaming(site.record) or site.typical_ns < LEAST_CALL_NS * site.record.calls:
        return None
    time_ns = streaming_ns(site, site.traffic_bytes, site.record.calls)
    return None if time_ns is None else time_ns + fresh_pages_ns(site)
