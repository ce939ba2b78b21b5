"""Finds NumPy's ops and hands them to the native hooks."""

import functools
import gc
import os
import sys
from types import ModuleType
from typing import Any

from opprof import _native
from opprof.adapters.numpy import catalog
from opprof.adapters.op_kind import native_op
from opprof.adapters.python_functions import CodeHook

OLDEST_VERSION = (1, 26)

_CORE_MODULES = ("numpy._core._multiarray_umath", "numpy.core._multiarray_umath")

# Their ufuncs are pure functions of their operands. Any other ufunc is timed, but never rerun.
_TRUSTED_UFUNC_MODULES = (*_CORE_MODULES, "scipy.special._ufuncs")

_op = functools.partial(native_op, "numpy")


class NumpyHooks:
    def __init__(self) -> None:
        self._core: ModuleType | None = None  # while attached
        self._code_hooks: dict[object, CodeHook] = {}
        self._dispatchers: dict[ModuleType, list[tuple[object, _native.OpSpec]]] = {}

    @staticmethod
    def cares_about(name: str) -> bool:
        is_numpy = name == "numpy" or (name.startswith("numpy.") and ".tests" not in name)
        return is_numpy or name in _TRUSTED_UFUNC_MODULES

    def attach(self, modules: dict[str, ModuleType]) -> str | None:
        numpy = modules.get("numpy")
        try:
            if numpy is not None:
                self._attach_core(numpy)
                modules = dict(sys.modules)
            if self._core is not None:
                self._hook_modules(modules, self._core)
        except (RuntimeError, AttributeError, TypeError, ValueError) as error:
            self.detach()
            version = getattr(sys.modules.get("numpy"), "__version__", "of unknown version")
            return (
                f"NumPy {version} is not recognised ({error}), so its ops are not profiled. "
                "opprof knows NumPy 1.26 and 2."
            )
        return None

    def detach(self) -> None:
        self._core = None
        _native.numpy_detach()
        for hook in self._code_hooks.values():
            hook.uninstall()

    def _attach_core(self, numpy: ModuleType) -> None:
        version = tuple(int(part) for part in numpy.__version__.split(".")[:2])
        if version < OLDEST_VERSION:
            raise RuntimeError("it is too old")
        core = sys.modules.get(_CORE_MODULES[0 if version[0] > 1 else 1])
        if core is None:
            raise RuntimeError("it has no _multiarray_umath")
        _native.numpy_attach(numpy, core)
        self._core = core
        _native.add_library_prefix(os.path.join(os.path.dirname(numpy.__file__ or ""), ""))

        for name, kind in catalog.C_FUNCTIONS.items():
            _native.numpy_hook_c_function(getattr(core, name), _op(name, kind), False)
        for attribute, kind in catalog.METHODS.items():
            op = _op(catalog.METHOD_NAMES.get(attribute, attribute), kind)
            _native.numpy_hook_c_function(vars(numpy.ndarray).get(attribute), op, True)
        for name, kind in catalog.PYTHON_FUNCTIONS.items():
            self._hook_python_function(getattr(numpy, name), _op(name, kind))
        # Those that `frompyfunc` made may be in no module.
        _native.numpy_hook_ufuncs(gc.get_objects(), False)

    def _hook_python_function(self, function: Any, op: _native.OpSpec) -> None:
        if not CodeHook.can_hook(function):
            return
        if function not in self._code_hooks:
            self._code_hooks[function] = CodeHook(function, lambda copy: _native.numpy_observed(copy, op))
        self._code_hooks[function].install()

    def _hook_modules(self, modules: dict[str, ModuleType], core: ModuleType) -> None:
        _native.numpy_hook_ufuncs(list(modules.values()), False)
        _native.numpy_hook_ufuncs([modules[name] for name in _TRUSTED_UFUNC_MODULES if name in modules], True)
        for name, module in modules.items():
            # By its type: asking a lazy module anything would import it.
            if not (isinstance(name, str) and self.cares_about(name) and type(module) is ModuleType):
                continue
            if module not in self._dispatchers:
                self._dispatchers[module] = _dispatchers_in(module, core._ArrayFunctionDispatcher)
            for dispatcher, op in self._dispatchers[module]:
                _native.numpy_hook_dispatcher(dispatcher, op)
            if name == "numpy.random":
                _hook_random(module)


def _dispatchers_in(module: ModuleType, dispatcher_type: type) -> list[tuple[object, _native.OpSpec]]:
    found: list[tuple[object, _native.OpSpec]] = []
    for attribute, function in list(vars(module).items()):
        # The `_with_like` ones take the name of another function, and one more argument.
        if type(function) is not dispatcher_type or attribute.endswith("_with_like"):
            continue
        about = vars(function)
        name = f"{about.get('__module__')}.{about.get('__name__', attribute)}".removeprefix("numpy.")
        if name not in catalog.NOT_OPS:
            found.append((function, _op(name, catalog.FUNCTIONS.get(name, catalog.UNKNOWN))))
    return found


def _hook_random(random: ModuleType) -> None:
    for generator in (random.Generator, random.RandomState):
        for name, method in vars(generator).items():
            if not name.startswith("_") and name not in catalog.NOT_DRAWS:
                op = _op(f"random.{name}", catalog.DRAWS.get(name, catalog.DRAW))
                _native.numpy_hook_c_function(method, op, False)
