"""Gives Inductor's CPU kernels rows, and the generated code the lines and layers that it was compiled from.

Nothing is compiled differently: the kernels are wrapped in the globals of the modules that Inductor loads.
"""

import contextlib
import json
import linecache
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from types import BuiltinFunctionType, ModuleType
from typing import Any

from opprof import _native
from opprof.system.files import cache_folder, write_atomically

CODE_CACHE_MODULE = "torch._inductor.codecache"

Layers = list[tuple[str, str]]  # name and class, outermost first
SourceLine = tuple[str, int, str]  # file, line and function

_WORK = re.compile(r"\s+(?:\w+ = )?(?:cpp_fused\w*|extern_kernels\.\w+|torch\.ops\.[\w.]+|aten\.[\w.]+)\(")
_FRAME = re.compile(r'File "(.+)", line (\d+), in (.+)\n +(\S.*)')
_STEP = re.compile(r"\['([^']*)'\]|(\w+)")


class InductorKernels:
    def __init__(self) -> None:
        self._observed: dict[int, tuple[ModuleType, dict[str, tuple[object, object]]]] = {}

    def observe_loaded(self, code_cache: Any) -> None:
        for module in list(code_cache.modules):
            self._observe(code_cache, module)

    def observed_load(self, code_cache: Any, load: Callable[..., ModuleType]) -> object:
        """For `PyCodeCache.load_by_key_path`, through which both new and cached graphs come."""

        def observed(*arguments: Any, **keywords: Any) -> ModuleType:
            module = load(*arguments, **keywords)
            self._observe(code_cache, module)
            return module

        return staticmethod(observed)

    def restore(self) -> None:
        observed, self._observed = self._observed, {}
        for module, kernels in observed.values():
            for name, (kernel, wrapper) in kernels.items():
                if vars(module).get(name) is wrapper:
                    setattr(module, name, kernel)

    def _observe(self, code_cache: Any, module: ModuleType) -> None:
        if id(module) in self._observed or not module.__file__ or not hasattr(module, "call"):
            return
        kernels: dict[str, tuple[object, object]] = {
            name: (kernel, _native.torch_observed_kernel(kernel, name))
            for name, kernel in vars(module).items()
            if name.startswith("cpp_fused") and isinstance(kernel, BuiltinFunctionType)
        }
        self._observed[id(module)] = module, kernels
        vars(module).update({name: wrapper for name, (_, wrapper) in kernels.items()})
        # These are PyTorch's private structures. If they change, the rows go on the compiled function's line.
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError, LookupError):
            _note_origins(module, *code_cache.linemaps[module.__file__])


def _note_origins(module: ModuleType, starts: Sequence[int], traces: Sequence[str | None]) -> None:
    """Inductor notes the line at which it began on each node, with the node's stack trace."""
    path = Path(module.__file__ or "")
    sources = [_users_line(trace or "") for trace in traces]
    layers = _layers_of_nodes(path.stem, sources)
    for line, nodes in _nodes_of_work(path.read_text().splitlines(), starts):
        known = [node for node in nodes if sources[node] is not None]
        # A kernel that fuses several layers belongs to the one around them all.
        steps = zip(*(layers[node] for node in known), strict=False)
        common = [each[0] for each in takewhile(lambda each: len(set(each)) == 1, steps)]
        _native.torch_set_origin(vars(module), line, sources[known[-1]] if known else None, common)


def _nodes_of_work(code: Sequence[str], starts: Sequence[int]) -> Iterator[tuple[int, list[int]]]:
    """Each line that calls a kernel or an op, with the nodes that it computes."""
    lines = [number for number, text in enumerate(code, 1) if number >= starts[0] and _WORK.match(text)]
    nodes = [
        [node for node, start in enumerate(starts) if before < start <= line]
        for before, line in zip([0, *lines], lines, strict=False)
    ]
    for at, line in enumerate(lines):
        # A kernel is written out only once Inductor has begun on the first node that is not part of it.
        if at + 1 < len(lines) and not nodes[at + 1] and len(nodes[at]) > 1:
            nodes[at + 1].append(nodes[at].pop())
        # Nodes that need no code of their own, such as an op's several results, may lie before an op's.
        yield line, nodes[at] if "cpp_fused" in code[line - 1] else nodes[at][-1:]


def _users_line(trace: str) -> SourceLine | None:
    torch_folder = os.path.join(os.path.dirname(sys.modules["torch"].__file__ or ""), "")
    frames = [frame for frame in _FRAME.findall(trace) if not frame[0].startswith(torch_folder)]
    own = [frame for frame in frames if frame[2] == "forward" or "-packages/" not in frame[0]]
    if not frames:
        return None
    file, line, function, text = (own or frames)[-1]
    # A graph from Inductor's cache has the traces of the run that compiled it, and the file may have changed.
    return (file, int(line), function) if linecache.getline(file, int(line)).strip() == text.strip() else None


def _layers_of_nodes(key: str, sources: Sequence[SourceLine | None]) -> list[Layers]:
    """Inductor's cache does not keep them, so opprof's does."""
    kept = Path(cache_folder(), "inductor", f"{key}.json")
    nodes = _nodes_being_compiled()
    if len(nodes) == len(sources):
        layers = [_layers_of(node.meta) for node in nodes]
        with contextlib.suppress(OSError):
            if any(layers):
                kept.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(str(kept), json.dumps(list(zip(sources, layers, strict=True))))
        return layers
    with contextlib.suppress(OSError, ValueError, TypeError):
        return [
            [(str(name), str(kind)) for name, kind in steps] if source and list(source) == earlier else []
            for source, (earlier, steps) in zip(sources, json.loads(kept.read_bytes()), strict=True)
        ]
    return [[] for _ in sources]


def _nodes_being_compiled() -> list[Any]:
    graph = sys.modules["torch._inductor.virtualized"].V.graph
    lines = getattr(getattr(graph, "wrapper_code", None), "lines", ())
    return [line.context for line in lines if type(line).__name__ == "LineContext"]


def _layers_of(meta: dict[str, Any]) -> Layers:
    """Dynamo names each layer by an expression, such as `L['self']._modules['h']._modules['0'].attn`."""
    layers: Layers = []
    outer: list[str] = []
    for expression, kind in (meta.get("nn_module_stack") or meta.get("fwd_nn_module_stack") or {}).values():
        steps = [
            key or name for key, name in _STEP.findall(expression) if name not in ("_modules", "getattr")
        ]
        class_name = getattr(kind, "__name__", str(kind).rpartition(".")[2])
        # The first steps are the frame's locals or globals, a variable, and in a decorator an index.
        root = 3 if steps[1:2] == ["args"] else 2
        own = steps[len(outer) :] if outer and steps[: len(outer)] == outer else steps[root:]
        layers.append((".".join(own) or class_name, class_name))
        outer = steps
    return layers
