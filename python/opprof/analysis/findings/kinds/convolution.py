"""A direct convolution with a kernel so long that going through an FFT takes less."""

import math
from collections.abc import Iterator

from opprof.analysis.findings.operands import Operands
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.findings.statements import Statement
from opprof.analysis.traits import NUMPY
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

# The three transforms, for each padded point and each doubling of their number.
FFT_NS = 2
FFT_CALL_NS = 100_000
LEAST_WEIGHTS = 49

_DIRECT = "convolve", "correlate", "convolve2d", "correlate2d"


def find(search: Search) -> Iterator[Finding]:
    sites = [
        site
        for site in search.sites_with_scipy
        if (site.name in _DIRECT[:2] and site.library == NUMPY)
        or site.name in ("signal.convolve2d", "signal.correlate")
        if site.always(_has_long_kernel)
    ]
    for claim in search.claim_slow_lines(sites, _through_fft_ns, least_ratio=3):
        statement = search.statement_of(claim.first)
        kernel = min(claim.first.operands.arrays[:2], key=lambda array: array.size)
        yield claim.finding(
            "convolution",
            f"{claim.op_usage}, summing {kernel} terms for each output.",
            "Use scipy.signal.fftconvolve. "
            "Its rounding is relative to the largest output, and a NaN spreads to all.",
            rewrites=_rewrites(statement, claim.first) if statement else (),
        )


def _has_long_kernel(operands: Operands) -> bool:
    arrays = operands.arrays[:2]
    is_exact = not any(array.kind in "fc" for array in arrays)
    return (
        len(arrays) == 2
        and arrays[0].rank == arrays[1].rank
        and not is_exact
        and min(a.size for a in arrays) >= LEAST_WEIGHTS
    )


def _through_fft_ns(site: Site) -> float:
    data, kernel = site.operands.arrays[:2]
    points = math.prod(a + b for a, b in zip(data.shape, kernel.shape, strict=True))
    return site.record.calls * (FFT_CALL_NS + FFT_NS * points * math.log2(points))


def _rewrites(statement: Statement, site: Site) -> list[Rewrite]:
    call = statement.only_call(*_DIRECT)
    if call is None or not call.takes(3, "mode") or len(call.arguments) < 2:
        return []
    data, kernel = site.operands.arrays[:2]
    given = call.argument(2, "mode")
    default = "valid" if (call.library, call.name) == ("numpy", "correlate") else "full"
    mode = getattr(given, "value", None) if given else default
    # The libraries agree on which operand slides, and on the centre, only in the usual case.
    is_usual = all(
        _is_usual(operands, mode == "same" and call.name != "convolve")
        for other in statement.ran.sites_of(site.op)
        for operands in other.all_operands
    )
    # Each operand is transformed in its own precision, and an integer one in float64.
    dtypes = {"f8" if array.kind in "biu" else array.dtype for array in (data, kernel)}
    if (
        mode not in ("full", "valid", "same")
        or not is_usual
        or not (dtypes <= {"f8", "c16"} or data.dtype == kernel.dtype != "f2")
    ):
        return []
    template = f"scipy.signal.fftconvolve(X, K, {mode!r})"
    if call.name.startswith("correlate"):
        template = f"scipy.signal.correlate(X, K, {mode!r}, method='fft')"
    return statement.draft(site).replace(call.node, template, X=call.arguments[0], K=call.arguments[1]).done()


def _is_usual(operands: Operands, needs_centre: bool) -> bool:
    if len(operands.arrays) < 2:
        return False
    data, kernel = operands.arrays[:2]
    return all(a >= b and (b % 2 or not needs_centre) for a, b in zip(data.shape, kernel.shape, strict=False))
