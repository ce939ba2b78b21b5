"""An op that mixes float32 with float64, and the float64 work of its size that follows in its function."""

from collections.abc import Iterator, Sequence

from opprof.analysis.findings.estimates import BLAS_INTENSITY
from opprof.analysis.findings.operand_rewrites import with_operands_converted
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.roofline.evaluator import TINY_BYTES
from opprof.analysis.traits import CUPY, NUMPY, TORCH
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

_TO_FLOAT32 = {
    NUMPY: ".astype(np.float32), or float() for a scalar",
    CUPY: ".astype(cupy.float32), or float() for a scalar",
    TORCH: ".float()",
}


def find(search: Search) -> Iterator[Finding]:
    for chain in _chains(list(filter(search.is_free, search.sites))):
        if not (claim := search.claim(chain, sum(map(_float32_saving_ns, chain)))):
            continue
        first, later = claim.first, units.duration(claim.time_ns - claim.first.time_ns)
        after = f"; float64 work of that size after it takes {later} more" if chain[1:] else ""
        yield claim.finding(
            "upcast",
            f"{first.name} mixes float32 with float64, "
            f"so it takes {units.duration(first.time_ns)} in float64{after}.",
            "If float32 is precise enough, convert the float64 operand once, "
            f"with {_TO_FLOAT32[first.library]}.",
            for_caller="If you pass it both dtypes and float32 is precise enough, pass float32 alone.",
            rewrites=_rewrites(search, first),
        )


def _rewrites(search: Search, site: Site) -> list[Rewrite]:
    template = {NUMPY: "X.astype(np.float32)", TORCH: "X.float()"}.get(site.library)
    return with_operands_converted(
        search, site, "single", lambda array: template if array.dtype == "f8" else None, "precision"
    )


def _chains(sites: Sequence[Site]) -> list[list[Site]]:
    """For each function, the first op that widens to float64 and the ones that inherit the cost."""
    arithmetic = [s for s in sites if s.record.category in ("elementwise", "reduction", "gemm")]
    doubles = [
        s for s in arithmetic if "float64" in (s.record.dtypes or ()) and s.call_bytes >= 16 * TINY_BYTES
    ]
    functions: dict[object, list[Site]] = {}
    for site in sorted(doubles, key=lambda site: site.record.first_at_ns or 0):
        frame = site.record.library_frame or site.record.stack[0]
        chain = functions.get((frame.file, frame.function))
        if _widens(site):
            functions.setdefault((frame.file, frame.function), []).append(site)
        elif chain and 0.25 <= site.call_bytes / chain[0].call_bytes <= 4:
            chain.append(site)
    return list(functions.values())


def _widens(site: Site) -> bool:
    record = site.record
    dtypes = record.dtypes or ()
    if "float32" not in dtypes or record.category == "reduction":
        return False
    if record.category == "gemm":
        return True
    # If it reads as much as it writes, the float32 operand is a small one, or float64 was asked for.
    if 0.9 < (record.bytes_in or 0) / (record.bytes_out or 1) < 1.1:
        return False
    # Adding float32 into a float64 total, in place, is done for the precision.
    return dtypes[0] != "float64" or bool(site.counter("new_bytes") or site.counter("temporaries"))


def _float32_saving_ns(site: Site) -> float:
    """Half, for half the bytes and twice the lanes; more where converting an operand is much of the work."""
    is_heavy = (site.record.flops or 0) >= BLAS_INTENSITY * site.traffic_bytes
    return (0.65 if "float32" in (site.record.dtypes or ()) and not is_heavy else 0.5) * site.typical_ns
