"""A matrix product that cannot use BLAS. Slowness alone is no evidence: BLAS stalls on a busy machine."""

import ast
from collections.abc import Hashable, Iterator

from opprof.analysis.findings.estimates import BLAS_INTENSITY, blas_ns
from opprof.analysis.findings.kinds.strided import MAKE_CONTIGUOUS
from opprof.analysis.findings.operand_rewrites import convert_operands, with_operands_converted
from opprof.analysis.findings.operands import Array
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site, line_of
from opprof.analysis.traits import CUPY, NUMPY, TORCH
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.record import HOST_DEVICE
from opprof.model.rewrite import Rewrite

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
    for claim in search.claim_slow_lines(sites, _with_blas_ns, 3, _change_of):
        cause, advice = _cause_and_advice(claim.first) or ("", "")
        rate = units.op_rate(claim.total(lambda site: site.record.flops) / claim.time_ns * 1e9)
        has_floats = _BLAS_DTYPES.intersection(claim.first.record.dtypes or ())
        yield claim.finding(
            "blas",
            f"{claim.op_usage}, at {rate}: {cause}.{claim.elsewhere}",
            advice,
            for_caller="" if has_floats else "If the data is yours, pass it in as float32 or float64.",
            rewrites=_rewrites(search, claim.first),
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
        return (
            "BLAS has no kernel for half precision",
            f"Convert the operands with {convert('float32')}, which rounds less.",
        )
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
    # Converting the operands reads and writes them once more.
    return blas_ns(site, site.record.flops or 0, 3 * site.traffic_bytes, 3 * site.record.calls)


def _is_half(site: Site) -> bool:
    return not {"float16", "bfloat16"}.isdisjoint(site.record.dtypes or ())


def _change_of(site: Site) -> Hashable:
    """A model's or a program's precision is chosen once, for all of its lines."""
    return site.package if _is_half(site) else line_of(site)


def _rewrites(search: Search, site: Site) -> list[Rewrite]:
    statement = search.statement_of(site)
    call = statement.only_call("einsum" if site.op == "einsum" else "matmul") if statement else None
    arrays, result = site.operands.arrays, site.operands.result
    if statement is None or call is None or not isinstance(result, Array) or site.library == CUPY:
        return []
    draft = statement.draft(site)
    if site.op == "einsum" and isinstance(call.node, ast.Call) and result.kind in "fc":
        keywords = [
            *(k for k in call.node.keywords if k.arg != "optimize"),
            ast.keyword("optimize", ast.Constant(True)),
        ]
        return draft.replace(call.node, "X", X=ast.Call(call.node.func, call.node.args, keywords)).done()
    if not call.is_binary or len(arrays) != 2:
        return []
    if site.part("stacked_dot_calls") > 0.5:
        template = f"np.tensordot(A, B, (-1, {max(arrays[1].rank - 2, 0)}))"
        return draft.replace(call.node, template, A=call.arguments[0], B=call.arguments[1]).done()
    if result.kind in "fc" and not _is_half(site):
        return with_operands_converted(
            search, site, "packed", lambda a: None if a.is_contiguous else "np.ascontiguousarray(X)"
        )
    wide = _CONVERT[site.library].format("float32" if _is_half(site) else "float64")
    converted = convert_operands(statement, draft, call, site, "float", lambda _: f"X{wide}")
    narrow = _CONVERT[site.library].format(
        next(iter(site.record.dtypes or ()), "")
        if site.library == TORCH
        else result.dtype_name.replace("bool", "bool_")
    )
    if result.kind in "iu" and result.item_bytes < 8:
        # A sum that overflows wraps round, which a cast from a float does not.
        narrow = _CONVERT[site.library].format("int64") + narrow
    a, b = (converted.get(argument, argument) for argument in call.arguments)
    return draft.replace(call.node, f"(A @ B){narrow}", A=a, B=b).done(
        changes="precision" if _is_half(site) else "rounding"
    )
