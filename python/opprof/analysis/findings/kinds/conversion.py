"""An operand that each call converts or copies whole: for its dtype, byte order or layout, or as a list."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from opprof.analysis.findings.code.calls import Call, is_plain
from opprof.analysis.findings.code.changes import is_fixed_in_loop
from opprof.analysis.findings.code.effects import is_for_effect
from opprof.analysis.findings.estimates import BLAS_INTENSITY, streaming_ns
from opprof.analysis.findings.operands import Array, Operands, PythonList, Value
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import SCIPY, Site
from opprof.analysis.findings.statements import Statement
from opprof.analysis.traits import NUMPY, TORCH, is_streaming
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

LEAST_CALLS = 3
LEAST_LIST_ITEMS = 256
# No conversion is quicker than these, so a quicker call made none.
LEAST_NS_PER_ITEM, LEAST_NS_PER_ELEMENT = 8, 0.05
MOST_NS_PER_ITEM = 100

# Where the table is, and the keys.
_SEARCHES = {"searchsorted": (0, 1), "digitize": (1, 0), "interp": (1, 0), "take": (0, 1)}


class _Cause(NamedTuple):
    position: int
    why: str
    advice: str
    converted: str  # A template for the operand `X`, converted.
    share_left: float  # Of the time, once the operand needs no conversion.
    spans_lines: bool = False


def find(search: Search) -> Iterator[Finding]:
    sites = [s for s in search.sites_with_scipy if s.is_on_host and s.library != TORCH]
    causes = {id(site): cause for site in sites if (cause := _cause_of(search, site))}

    def fixed_ns(site: Site) -> float:
        # The operand must still be converted once.
        left = causes[id(site)].share_left
        return site.typical_ns * (
            left + (1 - left) / max(site.record.calls, 3 * causes[id(site)].spans_lines, 1)
        )

    def change_of(site: Site) -> object:
        cause = causes[id(site)]
        return cause.why if cause.spans_lines else site.source, site.package

    for claim in search.claim_slow_lines((s for s in sites if id(s) in causes), fixed_ns, 1.3, change_of):
        site, cause = claim.first, causes[id(claim.first)]
        statement = search.statement_of(site)
        yield claim.finding(
            "conversion",
            f"{claim.op_usage}, because each call {cause.why}.{claim.elsewhere}",
            cause.advice,
            for_caller=f"If the data is yours: {cause.advice[0].lower()}{cause.advice[1:]}",
            rewrites=_rewrites(statement, site, cause) if statement else (),
        )


def _cause_of(search: Search, site: Site) -> _Cause | None:
    operands = site.operands
    if not operands.inputs:
        return None
    if site.record.calls < LEAST_CALLS:
        return _byte_order(site, operands)
    return (
        _list(search, site, operands)
        or _table(site, operands)
        or _byte_order(site, operands)
        or _factor(site, operands)
    )


def _list(search: Search, site: Site, operands: Operands) -> _Cause | None:
    lists = [(at, value) for at, value in enumerate(operands.inputs) if isinstance(value, PythonList)]
    position, items = max(lists, key=lambda pair: pair[1].size, default=(0, PythonList((0,))))
    converting_ns = LEAST_NS_PER_ITEM * sum(value.size for _, value in lists) * site.record.calls
    if items.size < LEAST_LIST_ITEMS or site.typical_ns < converting_ns or site.record.category == "concat":
        return None
    statement = search.statement_of(site)
    call = _call_of(statement, site) if statement else None
    operand = call.argument(position) if call else None
    # A list that is new each time has to be converted each time, and `np.array` is the way to do it.
    is_explicit = site.record.category == "copy" and (statement is None or statement.calls(site.op))
    if is_explicit or isinstance(operand, ast.List | ast.ListComp | ast.Call):
        return None
    return _Cause(
        position,
        f"turns a list of {items.size:,} items into an array",
        "Convert the list once, with np.asarray, or keep the data in an array from the start.",
        "np.asarray(X)",
        max(0.03, 1 - MOST_NS_PER_ITEM / LEAST_NS_PER_ITEM * converting_ns / site.typical_ns),
    )


def _table(site: Site, operands: Operands) -> _Cause | None:
    if site.op not in _SEARCHES:
        return None
    position, keys = _SEARCHES[site.op][0], operands.input(_SEARCHES[site.op][1])
    table = operands.array(position)
    used = getattr(operands.result, "size", 1) * 20
    if (
        not table
        or table.size < 10 * used
        or site.typical_ns < LEAST_NS_PER_ELEMENT * table.size * site.record.calls
    ):
        return None
    wanted = {"interp": "float64", "take": table.dtype_name}.get(site.op) or _common_dtype(table, keys)
    why = f"converts its table of {table.size:,} {table.dtype_name} elements to {wanted}"
    if wanted != table.dtype_name and site.op == "searchsorted":
        advice = f"Convert the table once, or give the key its dtype if {table.dtype_name} holds it exactly."
    elif wanted != table.dtype_name:
        advice = f"Convert the table to {wanted} once."
    elif table.is_swapped or not table.is_row_major:
        why = f"copies its table of {table.size:,} elements, " + (
            "to change its byte order" if table.is_swapped else "which is not contiguous"
        )
        advice = "Copy the table once, with np.ascontiguousarray and a native dtype."
    else:
        return None
    dtype = f"np.{wanted}" if table.kind in "iufc" else "X.dtype"
    return _Cause(position, why, advice, f"np.ascontiguousarray(X, {dtype})", 0.02)


def _common_dtype(table: Array, keys: Value | None) -> str:
    """What NumPy promotes the two to. Here a Python number counts as 64 bits."""
    is_known = isinstance(keys, Array) or keys in ("int", "float")
    kind, size = (keys.kind, keys.item_bytes) if isinstance(keys, Array) else (str(keys)[0], 8)
    if not is_known or not {kind, table.kind} <= set("iuf"):
        return table.dtype_name
    if kind == table.kind:
        return Array(f"{kind}{max(size, table.item_bytes)}", (), (), True).dtype_name
    # The narrower kind needs twice its width in the wider one.
    (_, narrow), (wide_kind, wide) = sorted(
        [(kind, size), (table.kind, table.item_bytes)], key=_width_of_kind
    )
    size = max(wide, 2 * narrow)
    return "float64" if size > 8 else Array(f"{wide_kind}{size}", (), (), True).dtype_name


def _width_of_kind(dtype: tuple[str, int]) -> int:
    return "uif".index(dtype[0])


def _byte_order(site: Site, operands: Operands) -> _Cause | None:
    swapped = [
        at for at, value in enumerate(operands.inputs) if isinstance(value, Array) and value.is_swapped
    ]
    native_ns = streaming_ns(site, site.traffic_bytes, site.record.calls) if swapped else None
    if (
        site.record.category not in ("elementwise", "reduction", "gemm")
        or not native_ns
        or not site.typical_ns
    ):
        return None
    # Swapping costs about as much as one more pass, and under a nanosecond for each element on top.
    elements = sum(array.size for array in operands.arrays if array.is_swapped) * site.record.calls
    swapping_ns = min(native_ns + 0.7 * elements, max(site.typical_ns - native_ns, 0.4 * site.typical_ns))
    is_light = (
        site.record.category == "gemm" and (site.record.flops or 0) < BLAS_INTENSITY * site.traffic_bytes
    )
    if is_light or is_streaming(site.record._replace(dtypes=None)):
        swapping_ns = site.typical_ns - native_ns
    return _Cause(
        swapped[0],
        "swaps the bytes of an array that is not in the machine's order",
        "Convert it once, where it is loaded: x.astype(x.dtype.newbyteorder('=')).",
        "X.astype(X.dtype.newbyteorder('='))",
        max(0.15, 1 - swapping_ns / site.typical_ns),
        spans_lines=True,
    )


def _factor(site: Site, operands: Operands) -> _Cause | None:
    """Of a product that only streams its matrix, so that a copy is most of the work."""
    result, record = operands.result, site.record
    if record.category == "sparse" and site.op.endswith(("matvec", "matvecs")) and len(operands.arrays) >= 4:
        values, total = operands.arrays[-3], operands.arrays[-1]
        why = f"converts the sparse matrix's {values.dtype_name} values to {total.dtype_name}"
        advice = "Give the matrix and the vector one dtype, with .astype, before the loop."
        return (
            _Cause(0, why, advice, f"X.astype(np.{total.dtype_name})", 0.65)
            if values.dtype != total.dtype
            else None
        )
    result = result[0] if isinstance(result, tuple) and result else result
    is_product = record.category == "gemm" or (site.library, record.category) == (SCIPY, "linalg")
    if (
        not is_product
        or record.flops is None
        or not isinstance(result, Array)
        or site.op == "einsum"
        or not operands.arrays
    ):
        return None
    matrix = max(operands.arrays, key=lambda array: array.size)
    if (record.flops or 0) > 8 * BLAS_INTENSITY * site.traffic_bytes or matrix.size < 8 * result.size:
        return None
    position, name = operands.inputs.index(matrix), result.dtype_name
    if matrix.dtype != result.dtype and result.kind in "fc":
        why = f"converts a {matrix} array from {matrix.dtype_name} to {name}"
        advice = "Convert it once, or give the smaller operand its dtype if that is precise enough."
        advice = advice if matrix.kind == "f" == result.kind else f"Convert it to {name} once."
        return _Cause(position, why, advice, f"X.astype(np.{name})", 0.35)
    if (
        site.name.startswith(("blas.", "lapack."))
        and matrix.rank == 2
        and matrix.strides[0] != matrix.item_bytes
    ):
        advice = "Convert it once, with np.asfortranarray."
        return _Cause(
            position, f"copies a {matrix} array into Fortran order", advice, "np.asfortranarray(X)", 0.2
        )
    if site.library == NUMPY and site.name == "dot" and matrix.rank == 2 and not matrix.is_contiguous:
        why, advice = f"copies a {matrix} array that has gaps", "Copy it once, with np.ascontiguousarray."
        return _Cause(position, why, advice, "np.ascontiguousarray(X)", 0.35)
    return None


def _rewrites(statement: Statement, site: Site, cause: _Cause) -> list[Rewrite]:
    is_sparse = site.record.category == "sparse"
    call = _call_of(statement, site)
    operand = call.argument(cause.position) if call else None
    if (
        call is None
        or operand is None
        or (is_for_effect(statement.module, call) and not isinstance(call.node, ast.AugAssign))
        or (site.library == SCIPY and not is_sparse and not _lines_up(site, call))
    ):
        return []
    rewrites = []
    table, key = site.operands.array(0), call.argument(1, "v")
    if site.op == "searchsorted" and table and key and "key" in cause.advice and is_plain(operand):
        keys = site.operands.input(1)
        is_whole = keys == "int" or (isinstance(keys, Array) and keys.kind in "iu")
        template = "np.asarray(KEY, X.dtype)" if getattr(keys, "rank", 0) else "X.dtype.type(KEY)"
        if is_whole or table.kind == "f":
            draft = statement.draft(site).replace(key, template, KEY=key, X=operand)
            rewrites += draft.done(changes="rounding" if table.kind != "f" else "precision")
    # Any other operand of the same sort is converted too.
    sort = _sort_of(site.operands.input(cause.position))
    alike = [
        it for it, value in zip(call.arguments, site.operands.inputs, strict=False) if _sort_of(value) == sort
    ]
    draft, names = statement.draft(site), {}
    for each in dict.fromkeys([operand] if is_sparse else [operand, *alike]):
        if is_fixed_in_loop(statement.module, each):
            if (text := ast.unparse(each)) not in names:
                names[text] = draft.once("ready", cause.converted, X=each)
            draft.replace(each, "X", X=names[text])
    # Converting the table is right for any key. A Python integer that does not fit at least raises.
    is_key_safe = site.operands.input(1) == "int" and getattr(table, "kind", "f") != "f"
    return rewrites + draft.done() if is_key_safe else draft.done() + rewrites


def _call_of(statement: Statement, site: Site) -> Call | None:
    call = statement.only_call("matmul" if site.record.category == "sparse" else site.op)
    # A generator is no operand of its draws.
    is_method_of_generator = call and call.path is None and site.record.category == "random"
    return replace(call, arguments=call.arguments[1:]) if call and is_method_of_generator else call


def _sort_of(value: Value | None) -> object:
    return (value.dtype, value.shape, value.strides) if isinstance(value, Array) else type(value)


def _lines_up(site: Site, call: Call) -> bool:
    """Whether the recorded inputs are the call's arguments. A BLAS routine's scalars may not be."""
    return len(site.operands.inputs) == len(call.arguments)
