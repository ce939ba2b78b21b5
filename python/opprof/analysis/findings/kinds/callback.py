"""A Python function that NumPy or pandas calls for each element, row or group."""

import ast
import builtins
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from opprof.analysis.findings.code.calls import as_call, number_of
from opprof.analysis.findings.code.flow import value_of
from opprof.analysis.findings.code.module import Function, Module, last_own_line
from opprof.analysis.findings.code.whole_arrays import on_columns, on_elements, on_groups, on_rows
from opprof.analysis.findings.search import Search, statement_finding
from opprof.analysis.findings.statements import Statement, paid_ns
from opprof.analysis.traits import package_of
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.record import Record
from opprof.model.rewrite import Rewrite
from opprof.model.samples import Sample

# A call that takes longer is doing work of its own, which it would still have to do.
LONGEST_SMALL_CALL_NS = 30_000
# A few samples are no measure.
LEAST_TIME_NS = 5_000_000

_PANDAS = "apply", "transform", "agg", "aggregate", "map", "applymap", "filter"
_WRAPPERS = "vectorize", "frompyfunc"
_PARTS = {"rolling": "window", "expanding": "window", "groupby": "group", "resample": "group"}
_LOOPERS = None, "numpy", "pandas"
_ADVICE = {
    "vectorize": (
        "element",
        "It is only a loop. Write the function with array ops, and np.where for its branches. "
        "That works out both branches, which may warn, and an array's integers wrap where Python's grow.",
    ),
    "apply_along_axis": (
        "row",
        "It is only a loop. Give the ops inside an axis= and call them on the whole array.",
    ),
    "group": ("group", "Use the built-in methods of the groups, by name, as in .transform('mean')."),
    "row": (
        "row",
        "Work on whole columns, with np.where for branches. They keep their dtypes, so integers may wrap.",
    ),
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
    title: str


def find(search: Search) -> Iterator[Finding]:
    # The time may all be on the function's lines, so the call's own need not be costly.
    for statement in search.statements.calling(
        *_PANDAS, *_WRAPPERS, "apply_along_axis", or_op="(vectorized)"
    ):
        for callback in filter(None, (_callback(statement.module, node) for node in statement.nodes)):
            if finding := _finding(search, statement, callback):
                yield finding


def _finding(search: Search, statement: Statement, callback: _Callback) -> Finding | None:
    function = callback.function
    lines = {*range(statement.node.lineno, last_own_line(statement.node) + 1)}
    lines.update(range(function.lineno, (function.end_lineno or 0) + 1))
    ran = search.statements.ran_in(statement.file, sorted(lines))
    if callback.name in _PANDAS and "pandas" not in {
        *map(_package, ran.records),
        *map(_package, ran.samples),
    }:
        return None
    # What the function has another package do, such as fitting a model, stays too.
    work_ns = sum(paid_ns(it) for it in ran.records if _does_work(it) or _package(it) not in _LOOPERS)
    work_ns += sum(sample.ns for sample in ran.samples if _package(sample) not in _LOOPERS)
    saving_ns = 0.9 * (ran.time_ns - work_ns)
    if saving_ns < max(LEAST_TIME_NS, ran.time_ns / 2) or not search.claim_whole(ran, saving_ns):
        return None
    unit, advice = _ADVICE[callback.unit]
    evidence = (
        f"{callback.name} takes {units.duration(ran.time_ns)}, "
        f"calling {callback.title} from Python for each {unit}."
    )
    found = statement_finding(
        "callback", statement.ran, saving_ns, evidence, advice, _rewrites(statement, callback)
    )
    return replace(found, op=callback.name)


def _does_work(record: Record) -> bool:
    """Large ops stay, but not those that box and unbox the function's arguments and results."""
    is_boxing = "object" in (record.dtypes or ())
    return not record.relay and not is_boxing and paid_ns(record) > LONGEST_SMALL_CALL_NS * record.calls


def _package(part: Record | Sample) -> str | None:
    """None for the user's own code, and for the standard library's frozen modules."""
    frame = part.library_frame
    return None if frame is None or frame.file.startswith("<") else package_of(frame.package_source)


def _callback(module: Module, node: ast.AST) -> _Callback | None:
    if not isinstance(node, ast.Call):
        return None
    call, called = as_call(module, node), _defined(module, node.func)
    decorators = [getattr(it, "func", it) for it in getattr(called, "decorator_list", ())]
    if isinstance(called, ast.FunctionDef) and "numpy.vectorize" in map(module.path_of, decorators):
        return _Callback(node, "vectorize", "vectorize", called, called.name)
    if (wrapper := as_call(module, called, *_WRAPPERS)) and wrapper.library == "numpy":
        name, unit, given = wrapper.name, "vectorize", wrapper.argument(0, "pyfunc")
    elif call and call.name == "apply_along_axis":
        name, unit, given = call.name, call.name, call.argument(0, "func1d")
    elif call and call.path is None and call.name in _PANDAS:
        owner = ast.unparse(value_of(module, call.arguments[0]))
        unit = next((unit for method, unit in _PARTS.items() if f".{method}(" in owner), "row")
        name, given = call.name, call.argument(1, "func", "arg")
    else:
        return None
    if given is None:
        return None
    title = "a lambda" if isinstance(given, ast.Lambda) else ast.unparse(given)
    if isinstance(function := _defined(module, given), Function):
        return _Callback(node, name, unit, function, title)
    # pandas also takes a dict or a method's name there.
    if name in _PANDAS and not module.path_of(given) and title not in vars(builtins):
        return None
    return _Callback(node, name, unit, _as_lambda(given, node), title)


def _defined(module: Module, node: ast.expr) -> ast.AST:
    """The lambda, `def` or other value that a name stands for."""
    if (value := value_of(module, node)) is not node:
        return value if not isinstance(value, ast.Name) else module.function_named(value.id) or value
    if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
        return module.function_named(node.attr) or node
    return (module.function_named(node.id) if isinstance(node, ast.Name) else None) or node


def _as_lambda(function: ast.expr, place: ast.Call) -> ast.Lambda:
    """`lambda x: function(x)`, for a function whose body is out of sight."""
    made = ast.parse("lambda x: f(x)", mode="eval").body
    assert isinstance(made, ast.Lambda)
    assert isinstance(made.body, ast.Call)
    made.body.func = function
    return ast.copy_location(made, place)


def _rewrites(statement: Statement, callback: _Callback) -> list[Rewrite]:
    module, node, function = statement.module, callback.node, callback.function
    call, draft = as_call(module, node), statement.draft()
    if not _is_called_plainly(module, callback):
        return []

    def as_array(argument: ast.expr) -> ast.expr:
        """NumPy's loops take a list too."""
        if number_of(argument) is not None:
            return argument
        return draft.before(node, "array", draft.expression("np.asarray(X)", X=argument), like=argument)

    whole = None
    if callback.name == "vectorize" and not node.keywords:
        whole = on_elements(module, draft, function, node, list(map(as_array, node.args)))
        draft.absorb(node.func)
    elif call and callback.unit == "apply_along_axis" and len(call.arguments) == 3 and not call.keywords:
        whole = on_rows(module, draft, function, node, as_array(call.arguments[2]), call.arguments[1])
        draft.absorb(call.arguments[0])
    elif call and callback.unit == "group" and call.is_binary and call.name == "transform":
        whole = on_groups(module, draft, function, call.arguments[0])
        draft.absorb(call.arguments[1])
    elif call and callback.unit == "row" and call.takes(2, "axis") and call.name in ("apply", "map"):
        axis = call.keywords.get("axis")
        if len(call.arguments) == 2 and (axis is None or number_of(axis) == 1):
            whole = on_columns(module, draft, function, call.arguments[0], is_frame=axis is not None)
            draft.absorb(call.arguments[1])
    if whole is None or (
        callback.unit in ("vectorize", "row") and not _keeps_numbers(statement, callback, whole)
    ):
        return []
    draft.absorb(node, with_parts=False)
    return draft.replace(node, "X", X=whole).done()


def _is_called_plainly(module: Module, callback: _Callback) -> bool:
    """With no other decorator, and no option such as `otypes` or `signature`."""
    decorators = getattr(callback.function, "decorator_list", ())
    wrapper = as_call(module, _defined(module, callback.node.func), *_WRAPPERS)
    is_decorated = any(module.path_of(it) != "numpy.vectorize" for it in decorators)
    return not is_decorated and (wrapper is None or wrapper.takes(1))


def _keeps_numbers(statement: Statement, callback: _Callback, whole: ast.expr) -> bool:
    """The function got Python's numbers, and the new code gets the arrays'. Their boxing shows the dtypes."""
    steps = {record.dtypes for record in statement.ran.records if record.dtypes}
    numbers = statement.ran.dtypes - {"object", "bool"}
    # Narrow integers would wrap, and booleans would not add up.
    if ("bool", "object") in steps or numbers - {"int64"} not in (set(), {"float64"}, {"float32"}):
        return False
    if callback.name != "vectorize":
        # A column that needs no boxing holds objects, which array functions do not take.
        return bool(callback.node.keywords) or any(step[1:] == ("object",) for step in steps)
    # `vectorize` casts every result to the type of the first, and a branch such as `else 0` may decide that.
    is_cast = ("object", "int64") in steps and (numbers != {"int64"} or "/" in ast.unparse(whole))
    return not is_cast or _chooses_integers(whole)


def _chooses_integers(node: ast.expr) -> bool:
    if isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "where":
        return all(map(_chooses_integers, node.args[1:]))
    return isinstance(number_of(node), int)
