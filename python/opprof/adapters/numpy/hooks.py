"""Finds NumPy's ops and hands them to the native hooks."""

import functools
import os
import sys
from types import FunctionType, ModuleType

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
        self._dispatchers: dict[object, _native.OpSpec] = {}
        self._searched: set[ModuleType] = set()
        self._without_ufuncs: set[str] = set()

    @staticmethod
    def cares_about(name: str) -> bool:
        is_numpy = name == "numpy" or (name.startswith("numpy.") and ".tests" not in name)
        return is_numpy or name in _TRUSTED_UFUNC_MODULES

    def attach(self, modules: dict[str, ModuleType]) -> str | None:
        numpy = modules.get("numpy")
        try:
            if numpy is not None:
                self._attach_core(numpy)
                # Its submodules were imported before it, and nothing could be hooked then.
                modules = modules if len(modules) > 1 else dict(sys.modules)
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
            _native.numpy_hook_c_function(vars(core.ndarray).get(attribute), op, True)

    def _hook_modules(self, modules: dict[str, ModuleType], core: ModuleType) -> None:
        self._hook_ufuncs(modules, type(core.add))
        for name in _TRUSTED_UFUNC_MODULES:
            _native.numpy_trust_ufuncs(modules.get(name), name.partition(".")[0])
        for name in [name for name in modules if type(name) is str and name.startswith("numpy")]:
            # By its type: asking a lazy module anything would import it.
            if (
                type(module := modules[name]) is ModuleType
                and module not in self._searched
                and self.cares_about(name)
            ):
                self._find_functions(module, core._ArrayFunctionDispatcher)
                self._searched.add(module)
        for dispatcher, op in list(self._dispatchers.items()):
            _native.numpy_hook_dispatcher(dispatcher, op)
        for hook in list(self._code_hooks.values()):
            hook.install()
        if type(modules.get("numpy.random")) is ModuleType:
            _hook_random(modules["numpy.random"])

    def _hook_ufuncs(self, modules: dict[str, ModuleType], ufunc_type: type) -> None:
        """Reading all modules' globals takes milliseconds, so a submodule with no ufunc is read once."""
        wanted = {name: module for name, module in modules.items() if name not in self._without_ufuncs}
        _native.numpy_hook_ufuncs(wanted)
        for name, module in wanted.items():
            is_submodule = type(module) is ModuleType and "." in str(name)
            if is_submodule and ufunc_type not in map(type, list(vars(module).values())):
                self._without_ufuncs.add(name)

    def _find_functions(self, module: ModuleType, dispatcher_type: type) -> None:
        """A function that is mocked in one module is still found in the one that defines it."""
        for attribute, function in list(vars(module).items()):
            # The `_with_like` ones take the name of another function, and one more argument.
            if type(function) is dispatcher_type and not attribute.endswith("_with_like"):
                about = vars(function)
                name = f"{about.get('__module__')}.{about.get('__name__', attribute)}".removeprefix("numpy.")
                if name not in catalog.NOT_OPS:
                    self._dispatchers[function] = _op(name, catalog.FUNCTIONS.get(name, catalog.UNKNOWN))
            elif attribute in catalog.PYTHON_FUNCTIONS and CodeHook.can_hook(function, "numpy"):
                self._add_code_hook(function)

    def _add_code_hook(self, function: FunctionType) -> None:
        kind = catalog.PYTHON_FUNCTIONS.get(name := function.__name__)
        if kind is not None and function.__module__ == "numpy" and function not in self._code_hooks:
            op = _op(name, kind)
            self._code_hooks[function] = CodeHook(function, lambda copy: _native.numpy_observed(copy, op))


def _hook_random(random: ModuleType) -> None:
    for generator in (random.Generator, random.RandomState):
        for name, method in vars(generator).items():
            if not name.startswith("_") and name not in catalog.NOT_DRAWS:
                op = _op(f"random.{name}", catalog.DRAWS.get(name, catalog.DRAW))
                _native.numpy_hook_c_function(method, op, False)
