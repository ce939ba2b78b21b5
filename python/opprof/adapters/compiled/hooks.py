"""Decides which extension modules are hooked, and what their ops are called."""

import _imp
import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from itertools import takewhile
from types import ModuleType

from opprof import _native
from opprof.adapters.compiled.jit import JaxRuntime, NumbaEvents
from opprof.adapters.compiled.recipe import Kind, Recipe, Recipes

_SUFFIXES = tuple(EXTENSION_SUFFIXES)

# These have adapters of their own, or switch stacks, so that a call would hold other tasks' time.
_SKIPPED_PACKAGES = frozenset(
    {"opprof", "numpy", "cupy", "cupy_backends", "cupyx", "mpi4py", "greenlet", "gevent", "uvloop"}
)
# Nothing of these is hooked but what has a recipe: their other work is seen in another way.
_PACKAGES_BY_RECIPE = frozenset({"torch", "functorch", "jaxlib", "numba"})
_LIBRARY_NAMES = {"jaxlib": "jax"}

_PREFIXES = {"_fblas": "blas", "_flapack": "lapack", "_superlu": "superlu"}
# Alone, these would say too little, or be taken for NumPy's.
_VAGUE_PREFIXES = frozenset({"linalg", "fft", "random", "lib", "core", "utils", "capi"})

_ALWAYS = Recipe(Kind.ALWAYS)
_RECIPES: dict[str, Recipes] = {
    "numba._dispatcher": {"Dispatcher.__call__": Recipe(Kind.JIT)},
    "numexpr.interpreter": {"NumExpr.__call__": Recipe(Kind.ALWAYS, "numexpr.evaluate")},
    # These take no array, and run for long.
    "pandas._libs.parsers": dict.fromkeys(["TextReader.read", "TextReader.read_low_memory"], _ALWAYS),
    "scipy.optimize._highspy._core": {"_Highs.run": _ALWAYS},
    # The dispatcher never sees the time that these spend on Python's lists.
    "torch._C": {
        **{
            f"_VariableFunctionsClass.{name}": Recipe(Kind.UNLESS_OVERRIDDEN, f"torch.{name}")
            for name in ("tensor", "as_tensor", "asarray")
        },
        "TensorBase.tolist": Recipe(Kind.UNLESS_OVERRIDDEN, "Tensor.tolist"),
    },
    # It only chooses a backend, and calls its Python.
    "scipy._lib._uarray._uarray": {"_Function.__call__": Recipe(Kind.IGNORED)},
}


class CompiledHooks:
    def __init__(self) -> None:
        # They are kept, as their callables are, so that each is searched only once.
        self._known_modules: set[ModuleType] = set()
        self._module_ids: dict[str, int] = {}
        self._numba_events = NumbaEvents()
        self._jax_runtime = JaxRuntime()

    @staticmethod
    def cares_about(name: str) -> bool:
        """The native hook on `exec_dynamic` reports extension modules."""
        return name == NumbaEvents.MODULE

    def attach(self, modules: dict[str, ModuleType]) -> str | None:
        uses_jit = hasattr(sys, "_jit") and sys._jit.is_enabled()
        _native.compiled_attach(_imp.exec_dynamic, self._add_module, watch_callbacks=not uses_jit)
        # Thousands of modules may be imported, and nearly all were there at the last start.
        for name, module in modules.items():
            if self._module_ids.get(name) != id(module):
                self._module_ids[name] = id(module)
                self._add_module(module)
        if events := modules.get(NumbaEvents.MODULE):
            self._numba_events.listen(events)
        return None

    def detach(self) -> None:
        _native.compiled_detach()
        self._numba_events.stop_listening()
        self._jax_runtime.stop_listening()

    def _add_module(self, module: ModuleType) -> None:
        # By its type: asking a lazy module anything would import it.
        if type(module) is not ModuleType or module in self._known_modules:
            return
        path = vars(module).get("__file__")
        if type(path) is not str or not path.endswith(_SUFFIXES):
            return
        self._known_modules.add(module)
        name = getattr(vars(module).get("__spec__"), "name", None)
        # With no spec it is a submodule, and is found through its parent.
        if not isinstance(name, str):
            return
        package = name.partition(".")[0]
        if package in _SKIPPED_PACKAGES or package in sys.stdlib_module_names or "lib-dynload" in path:
            return
        recipes = self._recipes_for(name, module)
        only_recipes = package in _PACKAGES_BY_RECIPE
        if recipes or not only_recipes:
            library = _LIBRARY_NAMES.get(package, package)
            prefix = _prefix(name, library)
            _native.compiled_add_extension(module, os.fsencode(path), library, prefix, recipes, only_recipes)

    def _recipes_for(self, name: str, module: ModuleType) -> Recipes:
        if name == "torch._C" and (check := vars(module).get("_has_torch_function_unary")):
            _native.compiled_set_override_check(check)
        if name in _RECIPES:
            return _RECIPES[name]
        if name.startswith("jaxlib."):
            return self._jax_runtime.recipes_for(module)
        if name.startswith("scipy."):
            from opprof.adapters.compiled import scipy_ops

            return scipy_ops.recipes_for(name, module)
        return {}


def _prefix(module_name: str, library: str) -> str:
    """The innermost public package: `sparse` for `scipy.sparse._sparsetools`."""
    parts = module_name.split(".")
    if parts[-1] in _PREFIXES:
        return _PREFIXES[parts[-1]]
    packages = list(takewhile(lambda part: not part.startswith("_"), parts[1:-1]))
    if not packages:
        return library.lstrip("_") or library
    return f"{library}.{packages[-1]}" if packages[-1] in _VAGUE_PREFIXES else packages[-1]
