"""Ops that take a slow path: strided, on objects, past BLAS, through pow, or in double precision."""

from collections.abc import Callable, Iterator, Sequence

from opprof.analysis.findings.estimates import REACHED, fresh_pages_ns, streaming_ns
from opprof.analysis.findings.sites import Lead, Site, by_line, costliest_first
from opprof.analysis.roofline.evaluator import TINY_BYTES
from opprof.analysis.traits import NUMPY, is_streaming
from opprof.model.record import HOST_DEVICE

BLAS_DTYPES = frozenset({"float32", "float64", "complex64", "complex128"})
# Below this many operations for each byte, a product only streams its operands, with BLAS or without.
LEAST_BLAS_INTENSITY = 2
# A shorter call may be mostly overhead, which contiguous operands would not mend.
LEAST_STRIDED_CALL_NS = 10_000


def strided(sites: Sequence[Site]) -> Iterator[Lead]:
    def contiguous_ns(site: Site) -> float | None:
        if not is_streaming(site.record) or site.typical_ns < LEAST_STRIDED_CALL_NS * site.record.calls:
            return None
        time_ns = streaming_ns(site, site.traffic_bytes, site.record.calls)
        return None if time_ns is None else time_ns + fresh_pages_ns(site)

    return _leads("strided", [s for s in sites if s.part("strided_calls") > 0.5], contiguous_ns, 2)


def objects(sites: Sequence[Site]) -> Iterator[Lead]:
    def numeric_ns(site: Site) -> float:
        return max(0.05 * site.typical_ns, streaming_ns(site, site.traffic_bytes, site.record.calls) or 0)

    return _leads("object", [s for s in sites if s.part("boxed_number_calls") > 0.5], numeric_ns, 2)


def power(sites: Sequence[Site]) -> Iterator[Lead]:
    def multiplied_ns(site: Site) -> float | None:
        multiplies = site.counter("small_power_multiplies")
        result_bytes = (site.record.bytes_out or 0) / site.record.calls
        time_ns = streaming_ns(site, 2.5 * result_bytes * multiplies, multiplies) if multiplies else None
        if time_ns is None:
            return None
        part = site.part("small_power_calls")
        return time_ns + part * fresh_pages_ns(site) + (1 - part) * site.typical_ns

    return _leads("power", [s for s in sites if s.counter("small_power_calls")], multiplied_ns, 1.5)


def blas(sites: Sequence[Site]) -> Iterator[Lead]:
    def with_blas_ns(site: Site) -> float | None:
        record = site.record
        threads = 1 if record.device == HOST_DEVICE else None
        peak = site.limits and site.limits.flops_per_second("float64", threads)
        # Converting the operands reads and writes them once more.
        moving_ns = streaming_ns(site, 3 * site.traffic_bytes, 3 * record.calls)
        if not peak or moving_ns is None:
            return None
        return (record.flops or 0) / (REACHED * peak) * 1e9 + moving_ns

    products = [
        site
        for site in sites
        if site.record.category == "gemm"
        and (site.record.flops or 0) >= LEAST_BLAS_INTENSITY * site.traffic_bytes > 0
        and why_no_blas(site)
    ]
    return _leads("blas", products, with_blas_ns, 3)


def why_no_blas(site: Site) -> str | None:
    """A slow product is no evidence alone: BLAS's threads stall on a busy machine."""
    dtypes = set(site.record.dtypes or ())
    if "object" in dtypes:
        return None
    if any(dtype.startswith(("int", "uint", "bool")) for dtype in dtypes) and not dtypes & BLAS_DTYPES:
        return "integers"
    if dtypes & {"float16", "bfloat16"} and not dtypes & BLAS_DTYPES and site.record.device == HOST_DEVICE:
        return "halves"
    if site.library != NUMPY or not dtypes <= BLAS_DTYPES:
        return None
    if site.record.name == "einsum":
        return "einsum"
    if site.part("stacked_dot_calls") > 0.5:
        return "stacks"
    return "gaps" if site.part("strided_calls") > 0.5 else None


def upcast(sites: Sequence[Site]) -> Iterator[Lead]:
    """The first op to mix the two in a function is to blame for the float64 work of its size after it."""
    arithmetic = [s for s in sites if s.record.category in ("elementwise", "reduction", "gemm")]
    doubles = [s for s in arithmetic if "float64" in (s.record.dtypes or ()) and not _is_tiny(s)]
    functions: dict[object, list[Site]] = {}
    for site in sorted(doubles, key=lambda site: site.record.first_at_ns or 0):
        frame = site.record.stack[0]
        chain = functions.get((frame.file, frame.function))
        if _widens(site):
            functions.setdefault((frame.file, frame.function), []).append(site)
        elif chain and 0.25 <= _bytes_a_call(site) / _bytes_a_call(chain[0]) <= 4:
            chain.append(site)
    for chain in functions.values():
        saving_ns = sum(_single_precision_saving(site) * site.typical_ns for site in chain)
        yield Lead("upcast", tuple(chain), saving_ns)


def _widens(site: Site) -> bool:
    record = site.record
    dtypes = record.dtypes or ()
    if "float32" not in dtypes or record.category == "reduction":
        return False
    if record.category == "gemm":
        return True
    # It reads as much as it writes: the float32 operand is a small one, or float64 was asked for.
    if 0.9 < (record.bytes_in or 0) / (record.bytes_out or 1) < 1.1:
        return False
    # Adding float32 into a float64 total, in place, is done for the precision.
    return dtypes[0] != "float64" or bool(site.counter("new_bytes") or site.counter("temporaries"))


def _single_precision_saving(site: Site) -> float:
    """Half the bytes and twice the lanes; more where converting an operand is much of the work."""
    is_heavy = (site.record.flops or 0) >= LEAST_BLAS_INTENSITY * site.traffic_bytes
    return 0.65 if "float32" in (site.record.dtypes or ()) and not is_heavy else 0.5


def _bytes_a_call(site: Site) -> float:
    return site.traffic_bytes / site.record.calls


def _is_tiny(site: Site) -> bool:
    return _bytes_a_call(site) < 16 * TINY_BYTES


def _leads(
    kind: str, sites: Sequence[Site], fixed_ns: Callable[[Site], float | None], least_ratio: float
) -> Iterator[Lead]:
    """One for each line. An estimate can be well off, so a site must take `least_ratio` times as long."""
    for line in by_line(sites):
        slow, saving_ns = [], 0.0
        for site in line:
            if (after_ns := fixed_ns(site)) is not None and site.typical_ns > least_ratio * after_ns:
                slow.append(site)
                saving_ns += site.typical_ns - after_ns
        if slow:
            yield Lead(kind, costliest_first(slow), saving_ns)
