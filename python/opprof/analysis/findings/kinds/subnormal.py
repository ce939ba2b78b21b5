"""Arithmetic on subnormal numbers, which many processors hand to microcode."""

from collections.abc import Iterator

from opprof.analysis.findings.estimates import blas_ns, fresh_pages_ns, streaming_ns
from opprof.analysis.findings.operand_rewrites import with_operands_converted
from opprof.analysis.findings.operands import Array
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.traits import TORCH, is_streaming
from opprof.model.finding import Finding

LEAST_PART = 0.2
# More than any of the libraries' functions takes for an operation on normal numbers.
NORMAL_NS_PER_FLOP = 10

_FLUSH = "Set them to zero where they arise: x[np.abs(x) < np.finfo(x.dtype).tiny] = 0."
_FLUSH_IN_TORCH = "Call torch.set_flush_denormal(True) at the start."


def find(search: Search) -> Iterator[Finding]:
    sites = [
        site
        for site in search.sites_with_scipy
        # Strides would be cause enough.
        if site.part("subnormal_calls") >= LEAST_PART and not site.counter("strided_calls")
    ]
    for claim in search.claim_slow_lines(sites, _normal_ns, 4, lambda site: site.library == TORCH):
        is_torch = claim.first.library == TORCH
        advice = (
            f"{_FLUSH_IN_TORCH if is_torch else _FLUSH} "
            "That loses values below 1e-38 in float32, or 2e-308 in float64."
        )
        yield claim.finding(
            "subnormal",
            f"{claim.op_usage} on subnormal numbers, which this processor is slow at.{claim.elsewhere}",
            advice,
            for_caller=advice,
            rewrites=()
            if is_torch
            else with_operands_converted(
                search, claim.first, "flushed", _flushed, "precision", only_once=True
            ),
        )


def _flushed(array: Array) -> str | None:
    return "np.where(np.abs(X) < np.finfo(X.dtype).tiny, 0, X)" if array.kind == "f" and array.rank else None


def _normal_ns(site: Site) -> float | None:
    record = site.record
    if record.category == "gemm" and site.name != "einsum":
        return blas_ns(site, record.flops or 0, site.traffic_bytes, record.calls)
    time_ns = streaming_ns(site, site.traffic_bytes, record.calls)
    if time_ns is None:
        return None
    return (
        time_ns
        + fresh_pages_ns(site)
        + (0 if is_streaming(record) else NORMAL_NS_PER_FLOP * (record.flops or 0))
    )
