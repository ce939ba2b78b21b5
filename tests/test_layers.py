"""Imports and includes point one way, as docs/architecture.md says."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# Any layer may use these, which use none.
LEAVES = {"errors", "files", "messages", "installed", "_native", "__version__"}
PYTHON_LAYERS = {
    "model": set(),
    "readers": {"model"},
    "analysis": {"model"},
    "render": {"model", "analysis"},
    "adapters": {"model", "identity"},
    "machine": {"model", "render"},
}
CPP_LAYERS = {
    "device": set(),
    "core": {"device"},
    "probes": {"device"},
    "api": {"core", "device"},
    # The extension shares one header with the PyTorch module, which it loads.
    "adapters/python": {"core", "device", "adapters/torch"},
    "adapters/numpy": {"core", "device", "adapters/python"},
    "adapters/cupy": {"core", "device", "adapters/python", "adapters/numpy"},
    "adapters/torch": set(),
    "adapters/ggml": set(),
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
