"""A matrix product that cannot use BLAS. Slowness alone is no evidence: BLAS stalls on a busy machine."""

from collections.abc import Iterator

from opprof.analysis.findings.estimates import (
    BLAS_INTENSITY,
    REACHED,
    streaming_ns,
)
from opprof.analysis.findings.kinds.strided import MAKE_CONTIGUOUS
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.traits import CUPY, NUMPY, TORCH
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.record import HOST_DEVICE

_BLAS_DTYPES = frozenset({"float32", "float64", "complex64", "complex128"})
_CONVERT = {NUMPY: ".astype(np.{})", CUPY: ".astype(cupy.{})", TORCH: ".to(torch.{})"}


def find(search: Search) -> Iterator[Finding]:
    sites = [
        site
        for site in search.sites
        if site.record.category == "gemm"
        and (site.record.flops or 0) >= BLAS_INTENSITY * site.traffic_bytes > 0
        and _cause_and_advice(site)
    ]
    for claim in search.claim_slow_lines(sites, _with_blas_ns, least_ratio=3):
        cause, advice = _cause_and_advice(claim.first) or ("", "")
        rate = units.op_rate(claim.total(lambda site: site.record.flops) / claim.time_ns * 1e9)
        has_floats = _BLAS_DTYPES.intersection(claim.first.record.dtypes or ())
        yield claim.finding(
            "blas",
            f"{claim.first.name} takes {claim.usage}, at {rate}: {cause}.",
            advice,
            for_caller="" if has_floats else "If the data is yours, pass it in as float32 or float64.",
        )


def _cause_and_advice(site: Site) -> tuple[str, str] | None:
    dtypes, convert = set(site.record.dtypes or ()), _CONVERT[site.library].format
    if "object" in dtypes:
        return None
    if any(dtype.startswith(("int", "uint", "bool")) for dtype in dtypes) and not dtypes & _BLAS_DTYPES:
        advice = (
            f"Convert the operands with {convert('float64')}, which is exact while the sums stay below 2**53."
        )
        return "BLAS has no kernel for integers or booleans", advice
    if dtypes & {"float16", "bfloat16"} and not dtypes & _BLAS_DTYPES and site.record.device == HOST_DEVICE:
        return "BLAS has no kernel for half precision", f"Convert the operands with {convert('float32')}."
    if site.library != NUMPY or not dtypes <= _BLAS_DTYPES:
        return None
    if site.name == "einsum":
        return "it runs its own loops and not BLAS", "Pass optimize=True, or write the product with @."
    if site.part("stacked_dot_calls") > 0.5:
        advice = "Use @ or np.tensordot, or reshape the operand to two dimensions."
        return "past two dimensions, it works out one element at a time", advice
    if site.part("strided_calls") > 0.5:
        advice = f"Copy it with {MAKE_CONTIGUOUS[NUMPY]} first."
        return "BLAS cannot read an operand that has gaps along both axes", advice
    return None


def _with_blas_ns(site: Site) -> float | None:
    record = site.record
    threads = 1 if record.device == HOST_DEVICE else None
    peak = site.limits and site.limits.flops_per_second("float64", threads)
    # Converting the operands reads and writes them once more.
    moving_ns = streaming_ns(site, 3 * site.traffic_bytes, 3 * record.calls)
    if not peak or moving_ns is None:
        return None
    return (record.flops or 0) / (REACHED * peak) * 1e9 + moving_ns
