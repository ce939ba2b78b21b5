"""Imports and includes point one way, as docs/internals/architecture.md says."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# Any layer may use these, which use none.
LEAVES = {"errors", "system", "_native", "__version__"}
PYTHON_LAYERS = {
    "model": set(),
    "readers": {"model"},
    "analysis": {"model"},
    "render": {"model", "analysis"},
    "adapters": {"model", "process"},
    "machine": {"model", "render"},
}
BELOW_ADAPTERS = {
    "base",
    "platform",
    "device",
    "costs",
    "core",
    "cache_model",
    "memory",
    "activity",
    "sampler",
    "settings",
}
CPP_LAYERS = {
    "base": set(),
    "platform": {"base"},
    "costs": {"base"},
    "device": {"base", "platform"},
    "probes": {"base", "platform", "device"},
    "core": {"base", "platform", "device", "costs"},
    "settings": {"base", "platform", "core"},
    "sampler": {"base", "platform", "core"},
    "cache_model": {"base", "platform", "costs", "core"},
    "memory": {"base", "platform", "core"},
    "activity": {"base", "platform", "device", "core"},
    "api": BELOW_ADAPTERS,
    # The extension shares one header with the PyTorch module, which it loads.
    "adapters/cpython": BELOW_ADAPTERS | {"adapters/torch"},
    "adapters/arrays": BELOW_ADAPTERS | {"adapters/cpython"},
    "adapters/numpy": BELOW_ADAPTERS | {"adapters/cpython", "adapters/arrays"},
    "adapters/cupy": BELOW_ADAPTERS | {"adapters/cpython", "adapters/arrays"},
    "adapters/compiled": BELOW_ADAPTERS | {"adapters/cpython", "adapters/arrays", "adapters/numpy"},
    "adapters/torch": set(),
    # It shares the rules for flags, and the saver that runs at a fatal signal.
    "adapters/ggml": {"base", "platform", "settings"},
}


def parts_imported_by(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "opprof" and name[1:])


@pytest.mark.parametrize("layer", PYTHON_LAYERS)
def test_python_imports_point_one_way(layer):
    allowed = PYTHON_LAYERS[layer] | LEAVES | {layer}
    files = list((ROOT / "python/opprof" / layer).rglob("*.py"))
    assert files
    assert {
        (file.name, part) for file in files for part in parts_imported_by(file) if part not in allowed
    } == set()


@pytest.mark.parametrize("layer", CPP_LAYERS)
def test_includes_point_one_way(layer):
    files = [file for file in (ROOT / "csrc" / layer).rglob("*.*") if file.suffix in (".h", ".cpp")]
    assert files
    pattern = re.compile(r'#include "(adapters/\w+|\w+)/')
    used = {(file.name, part) for file in files for part in pattern.findall(file.read_text())}
    assert {(name, part) for name, part in used if part not in CPP_LAYERS[layer] | {layer}} == set()
