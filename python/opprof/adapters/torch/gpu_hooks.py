"""What PyTorch does on a GPU without calling an op: it captures graphs, replays them and waits."""

import functools
import weakref
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from opprof import _native

Wrap = Callable[[Any], object]

# The native module knows these rows by name.
_REPLAY = "CUDAGraph.replay"
_SYNCHRONIZE = "cuda.synchronize"

_capturing: "weakref.WeakSet[Any]" = weakref.WeakSet()


def gpu_hooks(torch: ModuleType) -> Iterator[tuple[Any, str, Wrap]]:
    """Each is an owner, the name of its attribute, and what wraps that."""
    graph = torch.cuda.CUDAGraph
    yield graph, "capture_begin", _beginning_capture
    yield graph, "capture_end", _ending_capture
    yield graph, "replay", _observed_replay
    # Not `torch.cuda.synchronize` itself, which programs import by name and the compiler knows by identity.
    if hasattr(torch._C, "_cuda_synchronize"):
        yield torch._C, "_cuda_synchronize", lambda wait: _native.torch_observed_kernel(wait, _SYNCHRONIZE)


def forget_captures() -> None:
    if _capturing:
        _capturing.clear()
        _native.set_capturing(False)


def _beginning_capture(method: Callable[..., Any]) -> object:
    """A wait for the device, or on ROCm a question about an earlier event, would ruin the capture."""

    @functools.wraps(method)
    def capture_begin(graph: Any, *args: Any, **kwargs: Any) -> Any:
        was_capturing = graph in _capturing
        # Ahead of time: another thread may run an op as soon as the capture has begun.
        _note_capture(graph, True)
        try:
            return method(graph, *args, **kwargs)
        except BaseException:
            _note_capture(graph, was_capturing)
            raise

    return capture_begin


def _ending_capture(method: Callable[..., Any]) -> object:
    @functools.wraps(method)
    def capture_end(graph: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(graph, *args, **kwargs)
        finally:
            _note_capture(graph, False)

    return capture_end


def _note_capture(graph: Any, is_capturing: bool) -> None:
    (_capturing.add if is_capturing else _capturing.discard)(graph)
    _native.set_capturing(bool(_capturing))


def _observed_replay(method: Callable[..., Any]) -> object:
    observed = _native.torch_observed_kernel(method, _REPLAY)

    @functools.wraps(method)
    def replay(*args: Any, **kwargs: Any) -> Any:
        return observed(*args, **kwargs)

    return replay
