"""An FFT whose length has a large prime factor."""

import ast
import itertools
from collections.abc import Iterator

from opprof.analysis.findings.operands import Array, Operands, axes_of
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.traits import CUPY, NUMPY, TORCH
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

# A prime factor of this size about doubles the time, and each more as much again.
DOUBLING_FACTOR = 80
# Past this the libraries turn to Bluestein's method: three complex transforms of over twice the length.
MOST_RATIO_COMPLEX, MOST_RATIO_REAL = 4, 8
MOST_RATIO_IN_TORCH = 3
MOST_LENGTH = 1 << 40

_FORWARD = "fft", "rfft", "fft2", "rfft2", "fftn", "rfftn", "dct", "dst"


def find(search: Search) -> Iterator[Finding]:
    sites = [site for site in search.sites_with_scipy if site.record.category == "fft" and site.is_on_host]
    sites = [site for site in sites if site.all_operands]

    def fast_ns(site: Site) -> float:
        return site.typical_ns / min(_ratio(site, operands) for operands in site.all_operands)

    def cause(site: Site) -> object:
        return _worst_length(site, site.operands), site.package

    for claim in search.claim_slow_lines(sites, fast_ns, 1.8, cause):
        length = _worst_length(claim.first, claim.first.operands)
        factor = _largest_factor(length)
        fault = "which is prime" if factor == length else f"which has the prime factor {factor:,}"
        yield claim.finding(
            "fft_length",
            f"{claim.op_usage} on {length:,} points, {fault}.{claim.elsewhere}",
            f"Pad to a length with only small factors, such as {fast_length(length):,}. That changes the "
            "frequency grid and the size of the result; a convolution is the same once it is cropped.",
            for_caller=f"Try padding or cropping the data to a length such as {fast_length(length):,}, "
            "which changes the result.",
            rewrites=[found for site in claim.on_line.sites for found in _rewrites(search, site)],
        )


def fast_length(least: int) -> int:
    """The first from `least` on with no factor above 5."""
    odd = (3**threes * 5**fives for threes, fives in itertools.product(range(26), range(18)))
    return int(min(part << (-(-least // part) - 1).bit_length() for part in odd))


def _largest_factor(number: int) -> int:
    """For a factor past 10,000, it may be a multiple."""
    for factor in range(2, 10_000):
        if factor * factor > number:
            break
        while number % factor == 0 and number > factor:
            number //= factor
    return number


def _lengths(site: Site, operands: Operands) -> list[int]:
    """Those of the real signal, along the axes that are transformed."""
    given, result, options = operands.array(0), operands.result, operands.options
    if given is None or not isinstance(result, Array) or result.rank != given.rank:
        return []
    if site.library == TORCH:
        axes = operands.input(1)
    elif site.library in (NUMPY, CUPY):
        count = (
            len(sizes)
            if isinstance(sizes := options.get("s"), tuple)
            else {"2": 2, "n": given.rank}.get(site.name[-1], 1)
        )
        axes = options.get("axis", options.get("axes", tuple(map(float, range(-count, 0)))))
    else:
        axes = options.get("axes")
    found = axes_of(axes, given.rank) or ()
    lengths = [result.shape[axis] for axis in found]
    if found and given.kind != "c" and result.kind == "c":
        asked = options.get("n", options.get("s", ()))
        asked = asked[-1] if isinstance(asked, tuple) and asked else asked
        lengths[-1] = int(asked) if isinstance(asked, float) and asked > 0 else given.shape[found[-1]]
    return [length for length in lengths if length <= MOST_LENGTH]


def _worst_length(site: Site, operands: Operands) -> int:
    return max(_lengths(site, operands), key=_largest_factor, default=1)


def _ratio(site: Site, operands: Operands) -> float:
    """Of the time to that at a fast length."""
    is_real = any(getattr(array, "kind", "c") != "c" for array in (operands.array(0), operands.result))
    most = (
        MOST_RATIO_IN_TORCH if site.library == TORCH else MOST_RATIO_REAL if is_real else MOST_RATIO_COMPLEX
    )
    ratios = [
        min(most, 1 + _largest_factor(n) // 20 * 20 / DOUBLING_FACTOR) for n in _lengths(site, operands)
    ]
    return sum(ratios) / len(ratios) if ratios else 1


def _rewrites(search: Search, site: Site) -> list[Rewrite]:
    statement = search.statement_of(site)
    call = statement.only_call(*_FORWARD, *(f"i{name}" for name in _FORWARD)) if statement else None
    alike = statement.ran.sites_of(site.op) if statement else []
    # The length goes into the code, and would crop a longer signal.
    lengths = {tuple(_lengths(site, operands)) for it in alike for operands in it.all_operands}
    if statement is None or call is None or call.name not in _FORWARD or len(lengths) != 1:
        return []
    if (
        len(call.arguments) != 1
        or not isinstance(call.node, ast.Call)
        or not all(it.always(bool) for it in alike)
    ):
        return []
    if call.name[-1] in "2n" and call.keywords.keys() & {"axes", "dim"}:
        return []
    (slow,), rewrites = lengths, []
    powers_of_two = tuple(1 << (length - 1).bit_length() for length in slow)
    for fast in dict.fromkeys((tuple(map(fast_length, slow)), powers_of_two)):
        name, value = ("s", fast) if call.name[-1] in "2n" else ("n", fast[0])
        draft = statement.draft(site)
        keywords = [keyword for keyword in call.node.keywords if keyword.arg != name]
        padded = ast.Call(
            call.node.func, call.node.args, [*keywords, ast.keyword(name, draft.expression(str(value)))]
        )
        rewrites += draft.replace(call.node, "X", X=padded).done(changes="meaning")
    return rewrites
