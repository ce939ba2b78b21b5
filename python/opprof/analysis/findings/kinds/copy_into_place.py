"""A result that is written to a new array, only to be copied into an old one."""

import ast
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import Call, as_call, is_same
from opprof.analysis.findings.estimates import CALL_NS, fresh_pages_ns
from opprof.analysis.findings.kinds.allocation import TAKES_OUT
from opprof.analysis.findings.operands import Array, PythonList
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.findings.statements import Statement
from opprof.analysis.traits import NUMPY, TORCH
from opprof.model import units
from opprof.model.finding import Finding

_MODULE = {NUMPY: "np", TORCH: "torch"}


def find(search: Search) -> Iterator[Finding]:
    for statement in search.costly_statements:
        target, call = _copied(statement)
        copies = statement.ran.sites_of("setitem", "copyto", "copy")
        if target is None or call is None or not copies or (copy := copies[0]).library not in _MODULE:
            continue
        value = _value(copy)
        makers = [site for site in statement.ran.sites_of(call.name) if _gives(site, value)]
        # Autograd allows no `out=`.
        has_gradients = any(site.record.labels.get("phase") == "backward" for site in statement.ran.sites)
        if value is None or not makers or has_gradients or call.name == "where" or _overlaps(target, call):
            continue
        # Without the copy to bring it into the cache, the op itself has to write to the target.
        saving_ns = (
            0.8 * copy.typical_ns + fresh_pages_ns(makers[0]) - copy.record.calls * CALL_NS[copy.library]
        )
        others = [site for site in statement.ran.sites if site is not copy and search.is_free(site)]
        if saving_ns < 0.2 * statement.ran.time_ns or not (claim := search.claim([copy, *others], saving_ns)):
            continue
        function = call.node.func if isinstance(call.node, ast.Call) and call.path else None
        draft = statement.draft()
        function = function or draft.expression(f"{_MODULE[copy.library]}.{call.name}")
        keywords = [ast.keyword(name, given) for name, given in (*call.keywords.items(), ("out", target))]
        direct = ast.Call(function, list(call.arguments), keywords)
        yield claim.finding(
            "copy_into_place",
            f"{claim.op_usage}, "
            f"copying the {units.size(value.size_bytes)} result of {makers[0].name} into place.",
            "Have the op write there itself, with out=.",
            rewrites=draft.replace(statement.node, "X", X=direct).done(),
        )


def _copied(statement: Statement) -> tuple[ast.expr | None, Call | None]:
    """The target, and the op whose result goes there."""
    node, module = statement.node, statement.module
    copy = as_call(module, node.value, "copyto", "copy") if isinstance(node, ast.Expr) else None
    if copy and copy.is_binary:
        target, value = copy.arguments
    elif (
        isinstance(node, ast.Assign) and len(node.targets) == 1 and isinstance(node.targets[0], ast.Subscript)
    ):
        target, value = node.targets[0], node.value
    else:
        return None, None
    if isinstance(target, ast.Subscript) and ast.unparse(target.slice) in (":", "..."):
        target = target.value
    call = as_call(module, value)
    return target, call if call and not call.keywords.keys() & {"out", "**"} else None


def _value(copy: Site) -> Array | None:
    """What is copied, if it goes to a view as it is: with no index array, and in the same dtype."""
    inputs = copy.operands.inputs
    arrays = [
        it
        for value in inputs
        for it in (value if isinstance(value, tuple) else (value,))
        if isinstance(it, Array | PythonList)
    ]
    arrays = [it for it in arrays if it.shape]
    out = copy.operands.options.get("dst")
    arrays = [out, *arrays] if isinstance(out, Array) else arrays
    if len(arrays) != 2 or not isinstance(arrays[0], Array) or not isinstance(arrays[1], Array):
        return None
    is_whole = (copy.record.bytes_out or 0) <= 2 * copy.record.calls * arrays[1].size_bytes
    return arrays[1] if arrays[0].dtype == arrays[1].dtype and is_whole else None


def _gives(site: Site, value: Array | None) -> bool:
    result = site.operands.result
    is_alike = (
        value and isinstance(result, Array) and (result.shape, result.dtype) == (value.shape, value.dtype)
    )
    return bool(is_alike) and site.record.category in TAKES_OUT


def _overlaps(target: ast.expr, call: Call) -> bool:
    """An op that reads another view of its target has to copy, or else goes wrong."""

    def base(node: ast.expr) -> str:
        return ast.unparse(node).partition("[")[0].removesuffix(".T")

    is_elementwise = call.name not in ("matmul", "concatenate", "stack", "cumsum")
    return any(
        isinstance(argument, ast.Name | ast.Attribute | ast.Subscript)
        and base(argument) == base(target)
        and not (is_elementwise and is_same(argument, target))
        for argument in call.arguments
    )
