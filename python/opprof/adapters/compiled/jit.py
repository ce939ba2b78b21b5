"""Tells Numba's and JAX's compiling from their running, and gets the cost of JAX's calls from XLA."""

import contextlib
import sys
import traceback
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

from opprof import _native
from opprof.adapters.compiled.recipe import Kind, Recipe, Recipes

Cost = tuple[int, int, float]

# A function that is called with ever new shapes or static arguments must not grow its cache without end.
_MOST_SIGNATURES = 1024
# XLA counts a loop's body once and the costlier branch, and knows nothing of a library that it calls.
_UNCOUNTED_INSTRUCTIONS = (" while(", " conditional(", " custom-call(")


class NumbaEvents:
    MODULE = "numba.core.event"
    _EVENT = "numba:compiler_lock"  # also held while a function is loaded from the cache on disk

    def __init__(self) -> None:
        self._registered: tuple[ModuleType, object] | None = None

    def listen(self, events: ModuleType) -> None:
        if self._registered is not None or not hasattr(events, "Listener"):
            return
        methods = {
            "on_start": lambda _self, _event: _unless_in_object_mode(_native.compiled_begin_compiling),
            "on_end": lambda _self, _event: _unless_in_object_mode(_native.compiled_end_compiling),
        }
        listener = type("CompileListener", (events.Listener,), methods)()
        events.register(self._EVENT, listener)
        self._registered = events, listener

    def stop_listening(self) -> None:
        if self._registered is not None:
            (events, listener), self._registered = self._registered, None
            with contextlib.suppress(ValueError):
                events.unregister(self._EVENT, listener)


def _unless_in_object_mode(note: Callable[[], None]) -> None:
    """An `objmode` block is compiled when it is reached. The call's time until then was running."""
    frames = traceback.walk_stack(sys._getframe())
    if not any(frame.f_code.co_name == "_call_objmode_dispatcher" for frame, _ in frames):
        note()


class JaxRuntime:
    """csrc/adapters/compiled/jit.h says when its methods are called."""

    def __init__(self) -> None:
        self._jax: Any = None  # while listening
        self._array_type: Any = None
        self._costs: weakref.WeakKeyDictionary[object, dict[object, Cost | None]] = (
            weakref.WeakKeyDictionary()
        )

    def recipes_for(self, module: ModuleType) -> Recipes:
        # Without the marker, a first call's running could not be told from its compiling.
        if not hasattr(vars(module).get("LoadedExecutable"), "execute_sharded"):
            return {}
        self._array_type = vars(module).get("ArrayImpl")
        return {
            "PjitFunction.__call__": Recipe(Kind.JIT, runtime=self),
            "LoadedExecutable.execute_sharded": Recipe(Kind.RUN_MARKER),
        }

    def stop_listening(self) -> None:
        jax, self._jax = self._jax, None
        self._costs.clear()
        if jax is not None:
            with contextlib.suppress(AssertionError, ValueError, AttributeError):
                jax.monitoring.unregister_scalar_listener(_on_jax_event)

    def is_running(self) -> bool:
        if self._jax is None:
            jax = sys.modules["jax"]
            jax.monitoring.register_scalar_listener(_on_jax_event)
            self._jax = jax
        return bool(self._jax._src.core.trace_state_clean()) and not self._jax.config.jax_disable_jit

    def wait(self, result: Any) -> None:
        for leaf in [result] if type(result) is self._array_type else self._jax.tree.leaves(result):
            if type(leaf) is self._array_type:
                leaf.block_until_ready()

    def cost(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Cost | None:
        costs = self._costs.get(function)
        if costs is None:
            costs = self._costs[function] = {}
        kwargs = kwargs or {}
        signature = self._signature(function, args, kwargs)
        if signature not in costs and len(costs) < _MOST_SIGNATURES:
            costs[signature] = None  # if XLA cannot say, it is asked only once
            costs[signature] = self._ask_xla(function, args, kwargs)
        return costs.get(signature)

    def _signature(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        """All that decides which executable a call runs."""
        about = function._jit_info
        static = [args[at] for at in about.static_argnums if -len(args) <= at < len(args)]
        static += [kwargs.get(name) for name in about.static_argnames]
        leaves, structure = self._jax.tree.flatten((args, kwargs))
        types = [
            leaf.aval
            if type(leaf) is self._array_type
            else (type(leaf), getattr(leaf, "shape", None), getattr(leaf, "dtype", None))
            for leaf in leaves
        ]
        return structure, *static, *types

    def _ask_xla(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Cost | None:
        # Every step comes from JAX's caches. Tracing again would run the user's function again.
        try:
            with self._jax.no_tracing(True):
                traced = function.trace(*args, **kwargs)
        except RuntimeError as error:
            # A signal handler's error is the program's.
            if "no_tracing" not in str(error):
                raise
            return None
        compiled = traced.lower().compile()
        text = compiled.as_text()
        if any(instruction in text for instruction in _UNCOUNTED_INSTRUCTIONS):
            return None
        figures = compiled.cost_analysis()
        written = int(figures["bytes accessedout{}"])
        return int(figures["bytes accessed"]) - written, written, float(figures.get("flops", 0))


def _on_jax_event(event: str, _value: float, **_about: object) -> None:
    if event.startswith("/jax/core/compile/"):
        _native.compiled_begin_compiling()
