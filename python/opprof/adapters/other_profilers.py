"""Leaves CUPTI to the program's own profiler. It serves one at a time, and the program's comes first."""

import functools
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from opprof import _native

_TORCH = "torch.autograd.profiler"
# Module: the profiler's name, and the function that it calls before it takes CUPTI.
_STARTS = {
    _TORCH: ("torch.profiler", "_prepare_profiler"),
    "torch.profiler._cupti_monitor": ("torch.profiler", "start_collection"),
    "jax._src.profiler": ("jax.profiler", "start_trace"),
    "jax.profiler": ("jax.profiler", "start_trace"),
}
# A program imports these only to profile.
_IMPORTS = {"triton.profiler": "Triton's Proton"}


class OtherProfilers:
    def __init__(self) -> None:
        self._wrapped: dict[str, tuple[ModuleType, str, Callable[..., Any], Callable[..., Any]]] = {}

    @staticmethod
    def cares_about(name: str) -> bool:
        return name in _STARTS or name in _IMPORTS

    def attach(self, modules: dict[str, ModuleType]) -> None:
        tell_package_folders()
        for name in _IMPORTS.keys() & modules.keys():
            _native.set_other_profiler(_IMPORTS[name])
        for name in (_STARTS.keys() & modules.keys()) - self._wrapped.keys():
            profiler, attribute = _STARTS[name]
            if callable(start := getattr(modules[name], attribute, None)):
                wrapper = _giving_way(profiler, start)
                self._wrapped[name] = modules[name], attribute, start, wrapper
                setattr(modules[name], attribute, wrapper)
        if _is_torch_profiling(modules.get(_TORCH)):
            _native.set_other_profiler(_STARTS[_TORCH][0])

    def detach(self) -> None:
        while self._wrapped:
            module, attribute, start, wrapper = self._wrapped.popitem()[1]
            if getattr(module, attribute, None) is wrapper:
                # One module may have imported the name from another that was wrapped already.
                setattr(module, attribute, getattr(start, "_opprof_wraps", start))
        _native.set_other_profiler("")


def tell_package_folders() -> None:
    """PyTorch's wheels and NVIDIA's bring CUPTI."""
    folders = [folder for folder in sys.path if isinstance(folder, str) and os.path.isabs(folder)]
    _native.set_package_folders([os.fsencode(folder) for folder in folders])


def _giving_way(profiler: str, start: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(start)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if not _native.is_stopped():
            with _native.ProfilerTime():
                _native.set_other_profiler(profiler)
        return start(*arguments, **keywords)

    wrapper._opprof_wraps = getattr(start, "_opprof_wraps", start)  # type: ignore[attr-defined]
    return wrapper


def _is_torch_profiling(module: ModuleType | None) -> bool:
    # In the warm-up steps of a schedule it has CUPTI already, and only its count of steps shows that.
    steps = getattr(getattr(module, "KinetoStepTracker", None), "_step_dict", ())
    return bool(getattr(module, "_is_profiler_enabled", False)) or "ProfilerStep" in steps
