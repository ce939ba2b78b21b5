"""Builds the extensions in `extensions/`, and reads rows of compiled calls."""

import importlib.util
import sysconfig
from pathlib import Path

import pytest

from native_programs import compile_program
from profiling import run_python

SOURCES = Path(__file__).with_name("extensions")


def build(name, folder):
    (source,) = SOURCES.glob(f"{name}.*")
    options = ["-shared", "-fPIC", "-w", "-Wl,-z,relro", f"-I{sysconfig.get_path('include')}"]
    if name == "with_cython":
        pytest.importorskip("Cython")
        translated = folder / f"{name}.c"
        assert run_python("-m", "cython", source, "-o", translated).returncode == 0
        source = translated
    elif name == "with_pybind11":
        options += ["-std=c++17", f"-I{pytest.importorskip('pybind11').get_include()}"]
    elif name == "with_nanobind":
        root = Path(pytest.importorskip("nanobind").__file__).parent
        options += ["-std=c++17", f"-I{root}/include", f"-I{root}/ext/robin_map/include"]
        options += [root / "src/nb_combined.cpp"]
    return compile_program(source, folder / f"{name}{sysconfig.get_config_var('EXT_SUFFIX')}", *options)


def load(path):
    spec = importlib.util.spec_from_file_location(path.name.partition(".")[0], path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def compiled_calls(profile):
    """The number of calls by name, of all but NumPy's ops."""
    calls = {}
    for op in profile.ops:
        if op.library != "numpy":
            calls[op.name] = calls.get(op.name, 0) + op.calls
    return calls
