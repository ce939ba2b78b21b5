"""One side of a trial, the original or the fix, as something that can be run again and again."""

import ast
import builtins
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from opprof.analysis.fixes import syntax
from opprof.trials import libraries
from opprof.trials.capture import Values
from opprof.trials.worker.copies import Copy, as_variables

_USERS_CODE = (ast.Lambda, *syntax.SCOPES)
_NOT_ALONE = (
    ast.Yield,
    ast.YieldFrom,
    ast.Await,
    ast.Return,
    ast.Global,
    ast.Nonlocal,
    ast.Import,
    ast.ImportFrom,
)


class CannotRun(Exception):
    """The text is a clause that says why."""


class Side:
    """Statements of the user's, on kept values."""

    def __init__(self, kept: Values, body: str, imports: str = "", once: str = "", after: str = "") -> None:
        self._kept, self._imports = kept, imports
        self._trees = [ast.parse(text) for text in (once, body, after)]
        try:
            self.once, self.body, self.after = (compile(tree, "<trial>", "exec") for tree in self._trees)
        except SyntaxError:
            raise CannotRun("the lines cannot run outside their function or loop") from None
        self._nodes = [node for tree in self._trees for node in ast.walk(tree)]
        written = (path for tree in self._trees[1:] for path in syntax.paths_written(tree))
        self.written = {path.partition(".")[0] for path in written}

    def variables(self, copy: Copy) -> tuple[dict[str, Any], dict[str, Any]]:
        """Fresh ones, and the same values by path."""
        self._seed()
        values = copy.values()
        stores = [
            node
            for node in self._nodes
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        ]
        variables = as_variables(values, filter(None, (syntax.path_of(node.value) for node in stores)))
        # A builtin that the user has redefined must not stand in for their function.
        names = (libraries.BUILTINS - self._kept.unkept.keys()) | {"__import__"}
        variables["__builtins__"] = {name: getattr(builtins, name) for name in names}
        exec(self._imports, variables)
        self.refuse_more_than_computing(variables)
        return variables, values

    def runner(self, variables: dict[str, Any]) -> Callable[[], Any]:
        """Each run starts from the same variables, so that `x = np.append(x, y)` does not grow `x`."""
        names = sorted(syntax.names_assigned([self._trees[1]]))
        given = ", ".join(f"{name}={name}" for name in names if name in variables)
        function = ast.parse(f"def run_({given}):\n return locals_()")
        function.body[0].body[:0] = self._trees[1].body  # type: ignore[attr-defined]
        variables["locals_"] = locals
        exec(compile(function, "<trial>", "exec"), variables)
        run: Callable[[], Any] = variables.pop("run_")
        return run

    def refuse_more_than_computing(self, variables: dict[str, Any]) -> None:
        for node in self._nodes:
            if isinstance(node, _USERS_CODE):
                raise CannotRun("the line defines a function, and trials run none of yours")
            if isinstance(node, _NOT_ALONE):
                raise CannotRun("the lines cannot run outside their function or loop")
            called = getattr(node.func, "attr", "") if isinstance(node, ast.Call) else ""
            if libraries.has_effects(called):
                raise CannotRun(f"`{called}` may do more than compute")
        stored = {
            syntax.path_of(node) for node in self._nodes if isinstance(getattr(node, "ctx", None), ast.Store)
        }
        loads = [node for node in self._nodes if isinstance(getattr(node, "ctx", None), ast.Load)]
        inner = {id(node.value) for node in loads if isinstance(node, ast.Attribute)}
        for path in filter(None, (syntax.path_of(node) for node in loads if id(node) not in inner)):
            root, *attributes = path.split(".")
            unkept = next((it for it in self._kept.unkept if syntax.is_within(path, it)), None)
            if unkept and not {root, unkept} & stored:
                raise CannotRun(f"`{unkept}` {self._kept.unkept[unkept]}")
            if (
                not (root in variables or root in stored or root in variables["__builtins__"])
                or "__" in root[:2]
            ):
                raise CannotRun(f"`{root}` was not kept")
            value = variables.get(root)
            while isinstance(value, ModuleType):
                # A function may be called by another, as in `map(np.save, files, arrays)`.
                if not libraries.is_trusted_module(value.__name__) or any(
                    map(libraries.has_effects, attributes)
                ):
                    raise CannotRun(f"`{path}` may do more than compute")
                value = getattr(value, attributes.pop(0), None) if attributes else None

    @staticmethod
    def _seed() -> None:
        np.random.seed(0)
        if "torch" in sys.modules:
            sys.modules["torch"].default_generator.manual_seed(0)


class ScriptSide(Side):
    """One side of a rule's `Experiment`. Its variables carry over from run to run."""

    def __init__(self, setup: str, body: str) -> None:
        super().__init__(Values(), body)
        self._setup = setup
        self.written &= {"result"}

    def variables(self, copy: Copy) -> tuple[dict[str, Any], dict[str, Any]]:
        self._seed()
        variables: dict[str, Any] = {"__name__": "trial"}
        exec(self._setup, variables)
        return variables, {}

    def runner(self, variables: dict[str, Any]) -> Callable[[], Any]:
        return lambda: exec(self.body, variables)
