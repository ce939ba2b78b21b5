"""A result that is written to a new array, only to be copied into an old one."""

import ast
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import Call, as_call, indices_of, is_same
from opprof.analysis.findings.code.changes import may_share_memory
from opprof.analysis.findings.code.draft import MODULE_OF
from opprof.analysis.findings.estimates import CALL_NS, fresh_pages_ns
from opprof.analysis.findings.kinds.allocation import can_fill, stand_in_words
from opprof.analysis.findings.operands import Array, PythonList, is_scalar
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.findings.statements import Statement
from opprof.analysis.traits import NUMPY
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

# What takes `out=` under this name in both libraries.
_WRITES_TO_OUT = frozenset(
    """add subtract multiply divide negative maximum minimum less less_equal greater greater_equal not_equal
    abs sqrt square exp log sin cos tanh clip sum mean cumsum matmul concatenate stack""".split()  # noqa: SIM905
)


def find(search: Search) -> Iterator[Finding]:
    for statement in search.costly_statements:
        target, call = _copied(statement)
        copies = statement.ran.sites_of("setitem", "copyto", "copy")
        if target is None or call is None or not copies or (copy := copies[0]).library not in MODULE_OF:
            continue
        value = _value(copy)
        makers = [site for site in statement.ran.sites_of(call.name) if _gives(site, value)]
        # Autograd allows no `out=`.
        has_gradients = statement.ran.has_gradients or statement.ran.has_backward
        if (
            value is None
            or not makers
            or has_gradients
            or call.name == "where"
            or _overlaps(statement, target, call)
        ):
            continue
        # Without the copy to bring it into the cache, the op itself has to write to the target.
        saving_ns = (
            0.8 * copy.typical_ns + fresh_pages_ns(makers[0]) - copy.record.calls * CALL_NS[copy.library]
        )
        others = [site for site in statement.ran.sites if site is not copy and search.is_free(site)]
        if saving_ns < 0.2 * statement.ran.time_ns or not (claim := search.claim([copy, *others], saving_ns)):
            continue
        yield claim.finding(
            "copy_into_place",
            f"{claim.op_usage}, "
            f"copying the {units.size(value.size_bytes)} result of {makers[0].name} into place.",
            f"Have the op write there itself, with out=.{stand_in_words(makers[0])}",
            rewrites=_rewrites(statement, target, call, copy, makers[0]),
        )


def _rewrites(statement: Statement, target: ast.expr, call: Call, copy: Site, maker: Site) -> list[Rewrite]:
    is_ufunc = maker.library == NUMPY and maker.record.category == "elementwise"
    is_known = call.name in _WRITES_TO_OUT or (is_ufunc and call.path in (None, f"numpy.{maker.name}"))
    if not is_known or call.is_in_place or copy.is_transfer or not _is_view_of_its_shape(target, copy):
        return []
    if call.name == "matmul" and any(array.rank > 2 for array in maker.operands.arrays):
        return []
    draft = statement.draft(copy, maker)
    if isinstance(statement.node, ast.Expr):
        draft.absorb(statement.node.value, with_parts=False)
    # `np.dot` would take only a contiguous target.
    function = getattr(call.node, "func", None) if call.path and call.name != "matmul" else None
    function = function or draft.expression(f"{MODULE_OF[copy.library]}.{call.name}")
    keywords = [ast.keyword(name, given) for name, given in (*call.keywords.items(), ("out", target))]
    return draft.replace(statement.node, "X", X=ast.Call(function, list(call.arguments), keywords)).done()


def _is_view_of_its_shape(target: ast.expr, copy: Site) -> bool:
    """An assignment also broadcasts, and takes a list of indices. `out=` would get a copy for that."""
    value, arrays = _value(copy), _arrays(copy)
    if value is None or copy.record.bytes_out != copy.record.calls * value.size_bytes:
        return False
    if copy.op != "setitem" or not isinstance(target, ast.Subscript):
        return arrays[0].shape == value.shape
    written, index = indices_of(target), copy.operands.input(1)
    given = index if isinstance(index, tuple) and isinstance(target.slice, ast.Tuple) else (index,)
    picks = [
        it
        for node, it in zip(written, given, strict=False)
        if not isinstance(node, ast.Slice) and ast.unparse(node) != "..."
    ]
    return all(map(is_scalar, picks)) and len(arrays[0].shape) - len(picks) == value.rank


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


def _arrays(copy: Site) -> list[Array | PythonList]:
    """The target first."""
    inputs = copy.operands.inputs
    arrays = [
        it
        for value in inputs
        for it in (value if isinstance(value, tuple) else (value,))
        if isinstance(it, Array | PythonList)
    ]
    arrays = [it for it in arrays if it.shape]
    out = copy.operands.options.get("dst")
    return [out, *arrays] if isinstance(out, Array) else arrays


def _value(copy: Site) -> Array | None:
    """What is copied, if it goes to a view as it is: with no index array, and in the same dtype."""
    arrays = _arrays(copy)
    if len(arrays) != 2 or not isinstance(arrays[0], Array) or not isinstance(arrays[1], Array):
        return None
    is_whole = (copy.record.bytes_out or 0) <= 2 * copy.record.calls * arrays[1].size_bytes
    return arrays[1] if arrays[0].dtype == arrays[1].dtype and is_whole else None


def _gives(site: Site, value: Array | None) -> bool:
    result = site.operands.result
    is_alike = (
        value and isinstance(result, Array) and (result.shape, result.dtype) == (value.shape, value.dtype)
    )
    return bool(is_alike) and can_fill(site)


def _overlaps(statement: Statement, target: ast.expr, call: Call) -> bool:
    """An op that reads another view of its target has to copy, or else goes wrong."""
    is_elementwise = call.name not in ("matmul", "concatenate", "stack", "cumsum")
    return any(
        may_share_memory(statement.module, target, argument)
        and not (is_elementwise and is_same(argument, target))
        for argument in call.arguments
    )
