"""A reduction or a broadcast whose inner loop has only a few turns, so that starting it takes the time."""

import ast
from collections.abc import Iterator, Sequence

from opprof.analysis.findings.code.calls import Call
from opprof.analysis.findings.code.draft import MODULE_OF
from opprof.analysis.findings.estimates import fresh_pages_ns, streaming_ns
from opprof.analysis.findings.inner_loops import InnerLoop, short_loop_finder
from opprof.analysis.findings.operands import WITH_GRADIENTS, Array
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.findings.statements import Statement
from opprof.analysis.traits import NUMPY, TORCH
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

# How two columns are combined. `{0}` is the module.
_PAIRWISE = {
    **dict.fromkeys(("sum", "mean", "norm"), "({1} + {2})"),
    "prod": "({1} * {2})",
    "max": "{0}.maximum({1}, {2})",
    "min": "{0}.minimum({1}, {2})",
    "any": "({1} | {2})",
    "all": "({1} & {2})",
}
_UFUNCS = (
    "add",
    "subtract",
    "multiply",
    "divide",
    "maximum",
    "minimum",
    "less",
    "less_equal",
    "greater",
    "greater_equal",
    "not_equal",
)
_STORE = {
    NUMPY: "store the array with a long axis innermost, as np.asfortranarray does",
    TORCH: "store the tensor with a long axis last",
}


def find(search: Search) -> Iterator[Finding]:
    sites = [
        s for s in search.sites if s.is_on_host and s.library in MODULE_OF and s.always(short_loop_finder(s))
    ]
    for claim in search.claim_slow_lines(sites, _by_columns_ns, least_ratio=2):
        site = claim.first
        loop = short_loop_finder(site)(site.operands)
        assert loop is not None
        statement = search.statement_of(site)
        yield claim.finding(
            "short_axis",
            f"{claim.op_usage} on {loop.array} elements. Its inner loop has only {loop.run} turns, "
            f"and is started {loop.array.size // loop.run:,} times a call.",
            f"Work on whole columns, or {_STORE[site.library]}."
            + " The last bits may differ."
            * (bool(loop.reduced) and site.op not in ("max", "min", "any", "all")),
            for_caller="If the array is one that you pass in, try it in the other order.",
            rewrites=_rewrites(statement, claim.on_line.sites) if statement else (),
        )


def _by_columns_ns(site: Site) -> float | None:
    """Each column is a strided pass of its own."""
    time_ns = streaming_ns(site, site.traffic_bytes, site.record.calls)
    if time_ns is None:
        return None
    is_reduction = site.record.category == "reduction"
    least_share = 0.12 if is_reduction and site.library == NUMPY else 0.35
    return max(time_ns * (1 if is_reduction else 1.5), least_share * site.typical_ns) + fresh_pages_ns(site)


def _rewrites(statement: Statement, sites: Sequence[Site]) -> list[Rewrite]:
    """The first mends every call that it can. The others are further ways to mend the costliest."""
    choices: list[tuple[Call, list[str]]] = []
    for op in dict.fromkeys(site.op for site in sites):
        alike = statement.ran.sites_of(op)
        loops = [short_loop_finder(site)(operands) for site in alike for operands in site.all_operands]
        forms = {loop and (loop.run, loop.reduced, loop.array.rank, loop.array.dtype) for loop in loops}
        if not alike or not all(
            statement.is_uniform(it) and it.always(short_loop_finder(it)) for it in alike
        ):
            continue
        loop, calls = loops[0], statement.calls(op)
        # Several calls of one op share a record, and nothing tells which had these operands.
        if loop and len(forms) == 1 and (len(calls) == 1 or (loop.reduced and len(alike) == 1)):
            templates = _for_reduction if loop.reduced else _for_broadcast
            calls = [call for call in calls if _has_same_gradient(call, alike[0])]
            choices += [(call, found) for call in calls if (found := templates(call, alike[0], loop))]
    plans = [[(call, templates[0]) for call, templates in choices]]
    plans += [[(call, template)] for call, templates in choices[:1] for template in templates]
    rewrites = []
    for plan in plans:
        draft = statement.draft()
        for call, template in plan:
            draft.replace(call.node, template, **dict(zip("XY", call.arguments, strict=False)))
        rewrites += draft.done()
    return list(dict.fromkeys(rewrites))


def _has_same_gradient(call: Call, site: Site) -> bool:
    """A root's is NaN at 0, ties share it in other parts, and a write spoils what autograd has saved."""
    return not site.counter(WITH_GRADIENTS) or not (call.is_in_place or site.op in ("norm", "max", "min"))


def _for_reduction(call: Call, site: Site, loop: InnerLoop) -> list[str]:
    array, module, op = loop.array, MODULE_OF[site.library], site.op
    axis = call.argument(2 if op == "norm" else 1, "axis", "dim")
    keep = call.keywords.get("keepdims") or call.keywords.get("keepdim")
    keeps = bool(getattr(keep, "value", None))
    gives_indices = site.name in ("aten::max", "aten::min")
    if not call.takes(1 if op == "norm" else 2, "axis", "dim", "keepdims", "keepdim") or gives_indices:
        return []
    if axis is None or (keep and not isinstance(keep, ast.Constant)) or not loop.is_along_last_axis:
        return []
    last, is_float = array.rank - 1, array.kind == "f" and array.item_bytes >= 4
    if loop.reduced == tuple(range(last)):
        function = f"{module}.linalg.norm" if op == "norm" else f"{module}.{op}"
        templates = [f"{module}.stack([{function}(X[..., j]) for j in range({loop.run})])"]
        if is_float and op in ("sum", "mean") and last == 1 and site.library == NUMPY:
            templates.insert(loop.run < 4, "np.ones(len(X), X.dtype) @ X" + " / len(X)" * (op == "mean"))
        return [f"({template})[{'None, ' * last}:]" if keeps else template for template in templates]
    if loop.reduced != (last,) or op not in _PAIRWISE:
        return []
    templates = [columns] if (columns := _combined_columns(op, module, array, loop.run)) else []
    if is_float and op in ("sum", "mean"):
        ones = f"np.ones({loop.run}, X.dtype)" if site.library == NUMPY else f"X.new_ones({loop.run})"
        templates.insert(loop.run < 4, f"X @ {ones}" + f" / {loop.run}" * (op == "mean"))
    if is_float and op == "norm":
        templates.insert(loop.run < 3, f"{module}.sqrt({module}.einsum('...i,...i->...', X, X))")
    return [f"({template})[..., None]" if keeps else template for template in templates]


def _combined_columns(op: str, module: str, array: Array, count: int) -> str | None:
    columns = [f"X[..., {at}]" if array.rank > 2 else f"X[:, {at}]" for at in range(count)]
    if op in ("any", "all") and array.kind != "b":
        return None
    if op in ("sum", "prod", "mean", "norm") and (array.kind != "f" or array.item_bytes < 4):
        if module != "np" or op == "norm" or array.kind == "f":
            return None
        # The reduction itself widens small integers.
        wide = "float64" if op == "mean" else "uint64" if array.kind == "u" else "int64"
        columns[0] += f".astype(np.{wide})" * (array.dtype_name != wide)
    combined, *others = [f"{column} ** 2" for column in columns] if op == "norm" else columns
    for column in others:
        combined = _PAIRWISE[op].format(module, combined, column)
    return {"mean": f"{combined} / {count}", "norm": f"{module}.sqrt({combined})"}.get(op, combined)


def _for_broadcast(call: Call, site: Site, loop: InnerLoop) -> list[str]:
    arrays = site.operands.arrays[:2]
    if site.op not in _UFUNCS or not call.is_binary or len(arrays) != 2 or not loop.is_along_last_axis:
        return []
    module = MODULE_OF[site.library]
    left, right = (f"{x}[..., {'j' if a.shape[-1] > 1 else 0}]" for x, a in zip("XY", arrays, strict=True))
    by_column = f"{module}.stack([{module}.{site.op}({left}, {right}) for j in range({loop.run})], -1)"
    # A vector's column is a scalar, which has less say in the result's dtype.
    by_columns = [by_column] * (arrays[0].dtype == arrays[1].dtype or min(a.rank for a in arrays) > 1)
    if site.library != NUMPY or loop.array.rank != 2:
        return by_columns
    # `order` picks the inner loop, and `out` keeps the layout that later lines expect.
    if isinstance(call.node, ast.AugAssign):
        return [f"np.{site.op}(X, Y, out=X, order='F')"]
    whole = [
        x
        for x, a in zip("XY", arrays, strict=True)
        if (a.shape, a.dtype) == (loop.array.shape, loop.array.dtype)
    ]
    return [*(f"np.{site.op}(X, Y, out=np.empty_like({x}), order='F')" for x in whole[:1]), *by_columns]
