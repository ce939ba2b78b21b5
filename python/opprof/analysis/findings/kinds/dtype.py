"""NumPy arithmetic in a dtype that the processor has no vector instructions for."""

from collections.abc import Iterator

from opprof.analysis.findings.estimates import streaming_ns
from opprof.analysis.findings.operand_rewrites import with_operands_converted
from opprof.analysis.findings.operands import Array
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.traits import NUMPY, is_streaming
from opprof.model.finding import Finding

LEAST_CALL_BYTES = 4096

_HALF = (
    "which NumPy converts one element at a time",
    "float32",
    "Compute in float32, which takes twice the memory and rounds less. "
    "Convert to float16 only to store the result.",
)
_EXTENDED = "which has no vector instructions"
_SLOW = {
    "float16": _HALF,
    "float128": (_EXTENDED, "float64", "Use float64, if its 16 digits are precise enough."),
    "complex256": (_EXTENDED, "complex128", "Use complex128, if its 16 digits are precise enough."),
}


def find(search: Search) -> Iterator[Finding]:
    sites = [
        site
        for site in search.sites
        if site.library == NUMPY
        and site.record.category in ("elementwise", "reduction", "gemm", "sort")
        and site.call_bytes >= LEAST_CALL_BYTES
        and _slow_dtype(site)
    ]
    for claim in search.claim_slow_lines(
        sites, _native_ns, 2, lambda site: (_slow_dtype(site), site.package)
    ):
        slow = _slow_dtype(claim.first) or ""
        why, fast, advice = _SLOW[slow]

        def conversion(array: Array, slow: str = slow, fast: str = fast) -> str | None:
            return f"X.astype(np.{fast})" if array.dtype_name == slow else None

        yield claim.finding(
            "dtype",
            f"{claim.op_usage} in {slow}, {why}.{claim.elsewhere}",
            advice,
            for_caller=f"If the data is yours, pass it in as {fast}, which changes the precision.",
            rewrites=with_operands_converted(search, claim.first, fast, conversion, "precision"),
        )


def _slow_dtype(site: Site) -> str | None:
    # A sum that only accumulates in a wider dtype has asked for the precision.
    dtypes = (site.record.dtypes or ())[: 1 if site.record.category == "reduction" else None]
    return next((dtype for dtype in dtypes if dtype in _SLOW), None)


def _native_ns(site: Site) -> float:
    is_cheap = is_streaming(site.record._replace(dtypes=None)) or site.record.category == "gemm"
    traffic_bytes = site.traffic_bytes * (2 if _slow_dtype(site) == "float16" else 0.5)
    return max(
        (0.08 if is_cheap else 0.3) * site.typical_ns,
        streaming_ns(site, traffic_bytes, site.record.calls) or 0,
    )
