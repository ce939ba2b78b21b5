"""Finds CuPy's ops and hands them to the native hooks."""

import functools
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from opprof import _native
from opprof.adapters.cupy import catalog, kernels
from opprof.adapters.cupy.catalog import CupyKind, cupy_op, fitted
from opprof.adapters.numpy.catalog import DRAW, DRAWS, NOT_DRAWS
from opprof.adapters.python_functions import AttributeHook, CodeHook

MAJOR_VERSIONS = (13, 14)

_GENERATOR_MODULE = "cupy.random._generator_api"
_SCIPY_FFT_MODULE = "cupyx.scipy.fft"


class CupyHooks:
    def __init__(self) -> None:
        self._is_attached = False
        self._code_hooks: dict[object, CodeHook] = {}
        self._attribute_hooks: dict[tuple[type, str], AttributeHook] = {}
        self._capturing_streams: set[int] = set()

    @staticmethod
    def cares_about(name: str) -> bool:
        return name in ("cupy", _GENERATOR_MODULE, _SCIPY_FFT_MODULE)

    def attach(self, modules: dict[str, ModuleType]) -> str | None:
        cupy = modules.get("cupy")
        try:
            if cupy is not None:
                self._attach_core(cupy)
                modules = dict(sys.modules)
            if self._is_attached and _GENERATOR_MODULE in modules:
                self._hook_random(modules[_GENERATOR_MODULE].Generator)
            if self._is_attached and _SCIPY_FFT_MODULE in modules:
                self._hook_functions(modules[_SCIPY_FFT_MODULE], catalog.SCIPY_FUNCTIONS, "fft.")
        except (RuntimeError, AttributeError, TypeError, ValueError) as error:
            self.detach()
            version = getattr(sys.modules.get("cupy"), "__version__", "of unknown version")
            refusal = f"CuPy {version} is not supported ({error}), so its ops are not profiled."
            return f"{refusal} opprof knows CuPy {' and '.join(map(str, MAJOR_VERSIONS))}."
        return None

    def detach(self) -> None:
        self._is_attached = False
        _native.cupy_detach()
        hooks: list[CodeHook | AttributeHook] = [*self._code_hooks.values(), *self._attribute_hooks.values()]
        for hook in hooks:
            hook.uninstall()
        kernels.known.clear()
        self._capturing_streams.clear()
        _native.set_capturing(False)

    def _attach_core(self, cupy: ModuleType) -> None:
        if int(cupy.__version__.split(".")[0]) not in MAJOR_VERSIONS:
            raise RuntimeError("its insides may differ")
        callbacks = cupy.fft.config.get_current_callback_manager
        _native.cupy_attach(cupy, lambda: callbacks() is None, kernels.describe, kernels.known)
        self._is_attached = True
        folder = os.path.dirname(os.path.dirname(cupy.__file__ or ""))
        for package in ("cupy", "cupyx", "cupy_backends"):
            _native.add_library_prefix(os.path.join(folder, package, ""))
            # In a traceback, Cython's frames have the paths of CuPy's source tree.
            _native.add_library_prefix(f"{package}/")

        self._hook_kernels(cupy)
        self._hook_functions(cupy, catalog.FUNCTIONS)
        for attribute, kind in catalog.METHODS.items():
            if hasattr(cupy.ndarray, attribute):
                name = catalog.METHOD_NAMES.get(attribute, attribute)
                self._hook_method(cupy.ndarray, attribute, name, kind, self_is_operand=True)
        self._hook_random(cupy.random.RandomState)
        self._hook_streams(cupy.cuda)
        self._hook_function(cupy.cuda.compiler._compile_module_with_cache, "compile", catalog.COMPILATION)

    def _hook_kernels(self, cupy: ModuleType) -> None:
        core = cupy._core
        for kernel_type in (
            *(cupy.ufunc, cupy.ElementwiseKernel, cupy.ReductionKernel, cupy.RawKernel),
            *(core._reduction._SimpleReductionKernel, cupy.cuda.Function),
        ):
            _native.cupy_hook_kernel_type(kernel_type)
        for owner in (core.fusion.Fusion, core._gufuncs._GUFunc):
            self._replace(owner, "__call__", _native.cupy_observed_kernel_call)
        self._hook_method(core._fusion_kernel.FusedKernel, "execute", "fused", CupyKind(catalog.OPAQUE))

    def _hook_streams(self, cuda: ModuleType) -> None:
        stream = cuda.stream._BaseStream
        for owner in (cuda.Device, cuda.Event, stream):
            self._hook_method(owner, "synchronize", "synchronize", catalog.WAIT)
        for function in (cuda.runtime.deviceSynchronize, cuda.runtime.streamSynchronize):
            _native.cupy_hook_c_function(function, cupy_op("synchronize", catalog.WAIT))
        self._hook_method(cuda.Graph, "launch", "Graph.launch", catalog.GRAPH_LAUNCH)
        for attribute in ("begin_capture", "end_capture"):
            self._replace(stream, attribute, self._following_captures)

    def _following_captures(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def wrapper(stream: Any, *args: Any, **kwargs: Any) -> Any:
            # Ahead of time: another thread may run an op as soon as the capture has begun.
            self._capturing_streams.add(stream.ptr)
            _native.set_capturing(True)
            try:
                return method(stream, *args, **kwargs)
            finally:
                if not _is_capturing(stream):
                    self._capturing_streams.discard(stream.ptr)
                _native.set_capturing(bool(self._capturing_streams))

        return wrapper

    def _hook_random(self, generator: type) -> None:
        for attribute, method in list(vars(generator).items()):
            if not attribute.startswith("_") and attribute not in NOT_DRAWS and callable(method):
                kind = CupyKind(DRAWS.get(attribute, DRAW))
                self._hook_method(generator, attribute, f"random.{attribute}", kind)

    def _hook_functions(self, module: ModuleType, kinds: dict[str, CupyKind], prefix: str = "") -> None:
        for name, kind in kinds.items():
            function: Any = module
            for attribute in name.removeprefix(prefix).split("."):
                # Not by getattr, which would warn of a deprecated name.
                function = getattr(function, "__dict__", {}).get(attribute)
            self._hook_function(function, name, kind)

    def _hook_function(self, function: Any, name: str, kind: CupyKind) -> None:
        if not CodeHook.can_hook(function, "cupy"):
            return
        if function not in self._code_hooks:
            op = cupy_op(name, fitted(kind, function))
            self._code_hooks[function] = CodeHook(
                function, lambda copy: _native.cupy_observed_function(copy, op)
            )
        self._code_hooks[function].install()

    def _hook_method(
        self, owner: type, attribute: str, name: str, kind: CupyKind, self_is_operand: bool = False
    ) -> None:
        def observed(method: Callable[..., Any]) -> object:
            op = cupy_op(name, fitted(kind, method) if self_is_operand else kind)
            return _native.cupy_observed_method(method, op, self_is_operand)

        if AttributeHook.can_hook(owner):
            self._replace(owner, attribute, observed)
        elif not _native.cupy_hook_c_function(getattr(owner, attribute), cupy_op(name, kind)):
            raise RuntimeError(f"{owner.__name__}.{attribute} is not a function of a known kind")

    def _replace(self, owner: type, attribute: str, wrap: Callable[[Any], object]) -> None:
        hook = self._attribute_hooks.get((owner, attribute))
        if hook is None or not hook.is_current():
            hook = self._attribute_hooks[owner, attribute] = AttributeHook(owner, attribute, wrap)
        hook.install()


def _is_capturing(stream: Any) -> bool:
    try:
        return bool(stream.is_capturing())
    except RuntimeError:
        return False
