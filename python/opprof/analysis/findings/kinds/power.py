"""A power that a few multiplications and a square root, or an exponential, would give sooner."""

import ast
import math
from collections.abc import Iterator, Sequence

from opprof.analysis.findings.code.calls import Call, number_of
from opprof.analysis.findings.code.draft import MODULE_OF
from opprof.analysis.findings.code.module import Module
from opprof.analysis.findings.estimates import fresh_pages_ns, streaming_ns
from opprof.analysis.findings.operands import Array, Operands
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.findings.statements import Statement
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

MOST_EXPONENT = 8
# For each float64 element. A division takes about as long as a square root.
ROOT_NS = 0.8
# An exponential takes about this much of a power's time.
EXPONENTIAL_SHARE = 0.45


def find(search: Search) -> Iterator[Finding]:
    sites = [
        s for s in search.sites if s.counter("small_power_calls") or (s.op == "power" and s.all_operands)
    ]
    for claim in search.claim_slow_lines(sites, _spelled_out_ns, least_ratio=1.5):
        site = claim.first
        exponent, statement = _exponent(site.operands), search.statement_of(site)
        if _base(site.operands):
            what = "a fixed base"
            advice = (
                "Use exp: b ** x is exp(x * log(b)), and 2 ** x is exp2(x). "
                "With exp, 10 ** 2 is no longer exactly 100."
            )
        elif exponent is None or (exponent > 0 and exponent.is_integer()):
            what = "a small whole exponent"
            advice = "Multiply instead: y = x * x, then y *= x for a cube or y *= y for a fourth power."
        else:
            what = f"the exponent {exponent:g}"
            advice = f"Write it out, as {_template(exponent, MODULE_OF.get(site.library, 'np')).lower()}."
        yield claim.finding(
            "power",
            f"{claim.op_usage}, using the general routine for {what}.",
            f"{advice} The last bits may differ.",
            rewrites=_rewrites(statement, claim.on_line.sites) if statement else (),
        )


def _exponent(operands: Operands) -> float | None:
    base, exponent = operands.array(0), operands.input(1)
    if base is None or not isinstance(exponent, float) or not _can_spell_out(exponent):
        return None
    return exponent if base.kind in "fc" or _keeps_dtype(operands) else None


def _keeps_dtype(operands: Operands) -> bool:
    result = operands.result
    return isinstance(result, Array) and all(
        array.dtype_name == result.dtype_name for array in operands.arrays
    )


def _can_spell_out(exponent: float) -> bool:
    return float(2 * exponent).is_integer() and abs(exponent) <= MOST_EXPONENT and exponent not in (0, 1)


def _base(operands: Operands) -> float | None:
    base, exponents = operands.input(0), operands.array(1)
    return base if isinstance(base, float) and base > 0 and exponents and exponents.kind == "f" else None


def _spelled_out_ns(site: Site) -> float | None:
    if site.always(_base):
        return EXPONENTIAL_SHARE * site.typical_ns
    record, part = site.record, site.part("small_power_calls")
    steps, roots = site.counter("small_power_multiplies"), 0.0
    exponents = [_exponent(operands) for operands in site.all_operands]
    if part < 1 and exponents and None not in exponents:
        known = [exponent for exponent in exponents if exponent is not None]
        part, each = 1, record.calls / len(known)
        roots = each * sum((exponent < 0) + (not exponent.is_integer()) for exponent in known)
        steps = roots + each * sum(min(4, max(0, math.ceil(abs(exponent)) - 1)) for exponent in known)
    result_bytes = (record.bytes_out or 0) / record.calls
    time_ns = streaming_ns(site, 2.5 * result_bytes * steps, steps) if steps else None
    if time_ns is None:
        return None
    roots_ns = roots * result_bytes / 8 * ROOT_NS if site.is_on_host else 0
    return time_ns + roots_ns + part * fresh_pages_ns(site) + (1 - part) * site.typical_ns


def _template(exponent: float, module: str) -> str:
    whole = int(abs(exponent))
    # The libraries have a quick path for a square.
    factors = {2: ["X * X"], 4: ["(X * X) ** 2"], 6: ["(X * X * X) ** 2"], 8: ["((X * X) ** 2) ** 2"]}
    terms = [
        *factors.get(whole - whole % 2, ()),
        *["X"] * (whole % 2),
        *[f"{module}.sqrt(X)"] * (whole != abs(exponent)),
    ]
    product = " * ".join(terms)
    return product if exponent > 0 else f"1 / ({product})" if " " in product else f"1 / {product}"


def _rewrites(statement: Statement, sites: Sequence[Site]) -> list[Rewrite]:
    module, draft = statement.module, statement.draft()
    ran, calls = statement.ran.only("power"), [it for it in statement.calls("power") if it.is_binary]
    seen = [operands for site in ran.sites for operands in site.all_operands]
    slow = {(_base(it), _exponent(it)) for site in sites for it in site.all_operands}
    if not all(map(_keeps_dtype, seen)):
        return []
    # A record tells only a few sets of operands, so a long polynomial's last terms may be missing.
    is_complete = all(site.always(bool) for site in sites)
    literals = [_literals(module, call) for call in calls]
    replaced: set[ast.AST] = set()
    for call, (base, exponent) in zip(calls, literals, strict=True):
        if (base is None) == (exponent is None) or not replaced.isdisjoint(module.ancestors(call.node)):
            continue
        if exponent is not None and (exponent == 2 or not _can_spell_out(exponent)):
            continue
        if isinstance(exponent, int) and exponent > 0:
            # Multiplying is right for any operand, also for a Python number, which no record shows.
            is_right = (base, exponent) in slow or not is_complete
        else:
            is_sure = literals.count((base, exponent)) == 1 and len(ran.dtypes) == 1
            # The gradient of a root is NaN at 0.
            is_right = (
                (base, exponent) in slow and is_sure and not (ran.has_gradients and (exponent or 0) % 1)
            )
        if is_right and not (call.is_in_place and ran.has_gradients):
            template = _template_for(base, exponent, MODULE_OF.get(sites[0].library, "np"))
            draft.replace(call.node, template, X=call.arguments[exponent is None])
            replaced.add(call.node)
    return draft.done()


def _literals(module: Module, call: Call) -> tuple[float | None, float | None]:
    """The base and the exponent. A variable's value is not to be written into the code."""
    base, exponent = call.arguments
    return math.e if module.path_of(base) in ("numpy.e", "math.e") else number_of(base), number_of(exponent)


def _template_for(base: float | None, exponent: float | None, module: str) -> str:
    if base is None:
        return _template(exponent or 1, module)
    return f"{module}." + {2: "exp2(X)", math.e: "exp(X)"}.get(base, f"exp(X * {math.log(base)!r})")
