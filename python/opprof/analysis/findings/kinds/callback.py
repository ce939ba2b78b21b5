"""A Python function that NumPy or pandas calls for each element, row or group."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from opprof.analysis.findings.code.calls import as_call, number_of
from opprof.analysis.findings.code.flow import value_of
from opprof.analysis.findings.code.module import Function, Module, last_own_line
from opprof.analysis.findings.code.whole_arrays import on_columns, on_elements, on_groups, on_rows
from opprof.analysis.findings.search import Search, statement_finding
from opprof.analysis.findings.statements import Activity, Statement, paid_ns
from opprof.analysis.traits import package_of
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.record import Record
from opprof.model.rewrite import Rewrite

# A call that takes longer is doing work of its own, which it would still have to do.
LONGEST_SMALL_CALL_NS = 30_000
# A few samples are no measure.
LEAST_TIME_NS = 5_000_000

_PANDAS = "apply", "transform", "agg", "aggregate", "map", "applymap", "filter"
_WRAPPERS = "vectorize", "frompyfunc"
_ADVICE = {
    "vectorize": (
        "element",
        "It is only a loop. Write the function with array ops, and np.where for its branches.",
    ),
    "apply_along_axis": (
        "row",
        "It is only a loop. Give the ops inside an axis= and call them on the whole array.",
    ),
    "group": ("group", "Use the built-in methods of the groups, by name, as in .transform('mean')."),
    "row": ("row", "Work on whole columns, with np.where for branches."),
    "window": (
        "window",
        "Use a built-in method of the windows, or array ops on np.lib.stride_tricks.sliding_window_view.",
    ),
}


class _Callback(NamedTuple):
    node: ast.Call
    name: str
    unit: str  # A key of the advice.
    function: Function


def find(search: Search) -> Iterator[Finding]:
    # The time may all be on the function's lines, so the call's own need not be costly.
    for statement in search.statements.calling(
        *_PANDAS, *_WRAPPERS, "apply_along_axis", or_op="(vectorized)"
    ):
        for callback in filter(None, (_callback(statement.module, node) for node in statement.nodes)):
            function, lines = (
                callback.function,
                set(range(statement.node.lineno, last_own_line(statement.node) + 1)),
            )
            lines |= set(range(function.lineno, (function.end_lineno or 0) + 1))
            ran = search.statements.ran_in(statement.file, sorted(lines))
            if callback.unit in ("group", "row", "window") and not _is_in_pandas(ran):
                continue
            work_ns = sum(paid_ns(r) for r in ran.records if _does_work(r))
            saving_ns = 0.9 * (ran.time_ns - work_ns)
            if saving_ns >= max(LEAST_TIME_NS, ran.time_ns / 2) and search.claim_whole(ran, saving_ns):
                unit, advice = _ADVICE[callback.unit]
                name = getattr(function, "name", "a lambda")
                found = statement_finding(
                    *("callback", statement.ran, saving_ns),
                    f"{callback.name} takes {units.duration(ran.time_ns)}, "
                    f"calling {name} in Python for each {unit}.",
                    advice,
                    _rewrites(statement, callback),
                )
                yield replace(found, op=callback.name)
                break


def _does_work(record: Record) -> bool:
    """Large ops stay, but not those that box and unbox the function's arguments and results."""
    is_boxing = "object" in (record.dtypes or ())
    return not record.relay and not is_boxing and paid_ns(record) > LONGEST_SMALL_CALL_NS * record.calls


def _is_in_pandas(ran: Activity) -> bool:
    frames = [record.library_frame for record in ran.records] + [
        sample.library_frame for sample in ran.samples
    ]
    return any(frame and package_of(frame.package_source) == "pandas" for frame in frames)


def _callback(module: Module, node: ast.AST) -> _Callback | None:
    if not isinstance(node, ast.Call):
        return None
    call, called = as_call(module, node), _defined(module, node.func)
    wrapper = as_call(module, called, *_WRAPPERS)
    if wrapper and wrapper.library == "numpy" and (given := wrapper.argument(0, "pyfunc")):
        name, unit, function = wrapper.name, "vectorize", _defined(module, given)
    elif isinstance(called, ast.FunctionDef) and any(
        module.path_of(getattr(it, "func", it)) == "numpy.vectorize" for it in called.decorator_list
    ):
        name, unit, function = "vectorize", "vectorize", called
    elif call and call.name == "apply_along_axis" and (given := call.argument(0, "func1d")):
        name, unit, function = call.name, call.name, _defined(module, given)
    elif call and call.path is None and call.name in _PANDAS and (given := call.argument(1, "func", "arg")):
        owner = ast.unparse(value_of(module, call.arguments[0]))
        unit = (
            "window"
            if ".rolling(" in owner or ".expanding(" in owner
            else "group"
            if ".groupby(" in owner or ".resample(" in owner
            else "row"
        )
        name, function = call.name, _defined(module, given)
    else:
        return None
    return _Callback(node, name, unit, function) if isinstance(function, Function) else None


def _defined(module: Module, node: ast.expr) -> ast.AST:
    """The lambda, `def` or other value that a name stands for."""
    if (value := value_of(module, node)) is not node or not isinstance(node, ast.Name | ast.Attribute):
        return value
    if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
        return node
    name = node.id if isinstance(node, ast.Name) else node.attr
    found = [it for it in ast.walk(module.tree) if isinstance(it, ast.FunctionDef) and it.name == name]
    return found[0] if len(found) == 1 else node


def _rewrites(statement: Statement, callback: _Callback) -> list[Rewrite]:
    module, node, function = statement.module, callback.node, callback.function
    call, draft = as_call(module, node), statement.draft()
    whole = None
    if callback.name == "vectorize" and not node.keywords:
        whole = on_elements(module, draft, function, node.args)
    elif call and callback.unit == "apply_along_axis" and len(call.arguments) == 3 and not call.keywords:
        whole = on_rows(module, draft, function, call.arguments[2], call.arguments[1])
    elif call and callback.unit == "group" and call.is_binary and call.name == "transform":
        whole = on_groups(module, draft, function, call.arguments[0])
    elif call and callback.unit == "row" and call.takes(2, "axis") and call.name in ("apply", "map"):
        axis = call.keywords.get("axis")
        if axis is None or number_of(axis) == 1:
            whole = on_columns(module, draft, function, call.arguments[0], is_frame=axis is not None)
    return [] if whole is None else draft.replace(node, "X", X=whole).done()
