"""A power with a small whole exponent, which a few multiplications would give sooner."""

from collections.abc import Iterator

from opprof.analysis.findings.estimates import fresh_pages_ns, streaming_ns
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.model.finding import Finding


def find(search: Search) -> Iterator[Finding]:
    sites = [site for site in search.sites if site.counter("small_power_calls")]
    for claim in search.claim_slow_lines(sites, _multiplied_ns, least_ratio=1.5):
        yield claim.finding(
            "power",
            f"{claim.first.name} takes {claim.usage}, using the general routine for a small whole exponent.",
            "Multiply instead: y = x * x, then y *= x for a cube or y *= y for a fourth power. "
            "The last bit may differ.",
        )


def _multiplied_ns(site: Site) -> float | None:
    multiplies = site.counter("small_power_multiplies")
    result_bytes = (site.record.bytes_out or 0) / site.record.calls
    time_ns = streaming_ns(site, 2.5 * result_bytes * multiplies, multiplies) if multiplies else None
    if time_ns is None:
        return None
    part = site.part("small_power_calls")
    return time_ns + part * fresh_pages_ns(site) + (1 - part) * site.typical_ns
