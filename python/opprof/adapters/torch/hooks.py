"""Attaches the native PyTorch module, and hooks the little that PyTorch does not report to it."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from opprof import _native
from opprof.adapters.python_functions import AttributeHook
from opprof.errors import OpprofError

OLDEST_VERSION = (2, 8)
FIRST_UNKNOWN_VERSION = (3, 0)

_COMPILER_MODULE = "torch._dynamo"


class TorchHooks:
    def __init__(self) -> None:
        self._is_attached = False
        self._module_path: bytes | None = None
        self._refusal: str | None = None
        self._hooks: dict[tuple[type, str], AttributeHook] = {}

    @staticmethod
    def cares_about(name: str) -> bool:
        return name in ("torch", _COMPILER_MODULE)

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
        callbacks = getattr(modules.get(_COMPILER_MODULE), "callback_handler", None)
        if self._is_attached and hasattr(callbacks, "install_callbacks"):
            self._replace(type(callbacks), "install_callbacks", _observed_compilation)
        return self._refusal if torch is not None else None

    def detach(self) -> None:
        self._is_attached = False
        _native.torch_detach()
        for hook in self._hooks.values():
            hook.uninstall()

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
            self._module_path, call, torch.autograd.Variable._execution_engine.queue_callback
        )
        self._is_attached = True
        _native.add_library_prefix(os.path.join(os.path.dirname(torch.__file__ or ""), ""))
        # A compilation is entered through it.
        _native.add_library_prefix(contextlib.__file__)
        _note_compiled_code(torch)
        if torch.distributed.is_available():
            self._replace(torch.distributed.Work, "wait", _native.torch_observed_wait)

    def _replace(self, owner: type, attribute: str, wrap: Callable[[Any], object]) -> None:
        hook = self._hooks.get((owner, attribute))
        if hook is None or not hook.is_current():
            hook = self._hooks[owner, attribute] = AttributeHook(owner, attribute, wrap)
        hook.install()


def _check_version(version: str) -> None:
    numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if not OLDEST_VERSION <= numbers < FIRST_UNKNOWN_VERSION:
        raise OpprofError("opprof knows PyTorch {}.{} and the later releases of 2".format(*OLDEST_VERSION))


def _note_compiled_code(torch: ModuleType) -> None:
    """Generated files are not the user's, so their ops go on the line that called them."""
    _native.add_library_prefix("<eval_with_key>")
    # Inductor sets this when it first needs the folder.
    if folder := os.environ.get("TORCHINDUCTOR_CACHE_DIR"):
        _native.add_library_prefix(os.path.join(os.path.abspath(folder), ""))
    if torch.cuda.is_initialized():
        _native.torch_expect_gpu()


def _observed_compilation(install_callbacks: Callable[..., Any]) -> object:
    """Makes a compilation one row, which hides the thousands of ops that it traces."""

    @contextlib.contextmanager
    def observed(*arguments: Any, **keywords: Any) -> Iterator[Any]:
        row, failed = _native.TorchCompilation(), True
        try:
            with install_callbacks(*arguments, **keywords) as value:
                yield value
            failed = False
        finally:
            row.end(failed)
            _note_compiled_code(sys.modules["torch"])

    return observed
