"""Attaches the native PyTorch module, and hooks the little that PyTorch does not report to it."""

import contextlib
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from opprof import _native
from opprof.adapters.python_functions import AttributeHook
from opprof.adapters.torch.compilations import COMPILER_MODULE, Compilations, note_compiled_code
from opprof.adapters.torch.gpu_hooks import forget_captures, gpu_hooks
from opprof.adapters.torch.inductor import CODE_CACHE_MODULE, InductorKernels
from opprof.adapters.torch.models import ModelHooks
from opprof.errors import OpprofError

OLDEST_VERSION = (2, 6)
FIRST_UNKNOWN_VERSION = (3, 0)


class TorchHooks:
    def __init__(self) -> None:
        self._is_attached = False
        self._module_path: bytes | None = None
        self._refusal: str | None = None
        self._hooks: dict[tuple[type, str], AttributeHook] = {}
        self._compilations = Compilations()
        self._kernels = InductorKernels()

    @staticmethod
    def cares_about(name: str) -> bool:
        return name in ("torch", COMPILER_MODULE, CODE_CACHE_MODULE)

    def attach(self, modules: dict[str, ModuleType]) -> str | None:
        """Hooks what is in `modules`, which have just been imported. Gives the reason for a refusal."""
        torch = modules.get("torch")
        if torch is not None and self._refusal is None:
            try:
                self._attach_core(torch)
            except OpprofError as error:
                self._refuse(torch, str(error))
            except (RuntimeError, AttributeError, TypeError) as error:
                self._refuse(torch, f"its adapter could not be attached ({error})")
            modules = dict(sys.modules)
        if self._is_attached:
            self._attach_compiler(modules)
        return self._refusal if torch is not None else None

    def detach(self) -> None:
        self._is_attached = False
        ModelHooks.detach()
        _native.torch_detach()
        forget_captures()
        for hook in self._hooks.values():
            hook.uninstall()
        self._kernels.restore()
        self._compilations.end_session()

    def _refuse(self, torch: ModuleType, cause: str) -> None:
        """For good: a build that failed would take as long again at every start."""
        self.detach()
        version = getattr(torch, "__version__", "of unknown version")
        self._refusal = (
            f"the ops and layers of PyTorch {version} are left out of the profile, because {cause}. "
            "Meanwhile `opprof report` reads the traces that torch.profiler exports."
        )

    def _attach_core(self, torch: ModuleType) -> None:
        if self._module_path is None:
            _check_version(torch.__version__)
            with _native.ProfilerTime():
                from opprof.adapters.torch.build import built_module

                self._module_path = os.fsencode(built_module(torch))
        call = torch.nn.Module._wrapped_call_impl.__code__
        _native.torch_attach(
            self._module_path,
            call,
            torch.autograd.Variable._execution_engine.queue_callback,
            torch.library._impls,
        )
        self._is_attached = True
        ModelHooks.attach(torch, self._module_path)
        self._compilations.begin_session()
        _native.add_library_prefix(os.path.join(os.path.dirname(torch.__file__ or ""), ""))
        # A compilation is entered through it.
        _native.add_library_prefix(contextlib.__file__)
        note_compiled_code(torch)
        for owner, attribute, wrap in gpu_hooks(torch):
            self._replace(owner, attribute, wrap)
        if torch.distributed.is_available():
            self._replace(torch.distributed.Work, "wait", _native.torch_observed_wait)

    def _attach_compiler(self, modules: dict[str, ModuleType]) -> None:
        handler = type(getattr(modules.get(COMPILER_MODULE), "callback_handler", None))
        if hasattr(handler, "install_callbacks"):
            self._replace(handler, "install_callbacks", self._compilations.observed_callbacks)
        elif hasattr(handler, "run_start_callbacks"):
            self._replace(handler, "run_start_callbacks", self._compilations.observed_start)
            self._replace(handler, "run_end_callbacks", self._compilations.observed_end)
        code_cache: Any = getattr(modules.get(CODE_CACHE_MODULE), "PyCodeCache", None)
        if hasattr(code_cache, "load_by_key_path") and hasattr(code_cache, "modules"):
            self._replace(code_cache, "load_by_key_path", partial(self._kernels.observed_load, code_cache))
            with _native.ProfilerTime():
                self._kernels.observe_loaded(code_cache)

    def _replace(self, owner: type, attribute: str, wrap: Callable[[Any], object]) -> None:
        hook = self._hooks.get((owner, attribute))
        if hook is None or not hook.is_current():
            hook = self._hooks[owner, attribute] = AttributeHook(owner, attribute, wrap)
        hook.install()


def _check_version(version: str) -> None:
    numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if not OLDEST_VERSION <= numbers < FIRST_UNKNOWN_VERSION:
        raise OpprofError("opprof knows PyTorch {}.{} and the later releases of 2".format(*OLDEST_VERSION))
