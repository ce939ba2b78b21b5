"""The adapter is built without NumPy's headers, so hold what it assumes against the installed ones."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

SOURCES = Path(__file__).parents[3] / "csrc"
HEADERS = Path(np.get_include()) / "numpy"
MAJOR = np.__version__[0]


def constants_in(source):
    text = (SOURCES / "adapters/arrays" / source).read_text()
    return {name: int(value, 0) for name, value in re.findall(r"\b(k\w+) = (\w+)[,;\n]", text)}


def api_positions(header):
    """Each entry is a macro such as `#define PyArray_Type (*(PyTypeObject *)PyArray_API[2])`."""
    text = (HEADERS / header).read_text().replace("\\\n", " ")
    return {name: int(at) for name, at in re.findall(r"#define (\w+) .*_API\[(\d+)\]", text)}


def test_the_structures():
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    if not shutil.which(compiler[0]):
        pytest.skip("it needs a C++ compiler")
    folders = [SOURCES, np.get_include(), sysconfig.get_path("include")]
    source = Path(__file__).with_name("abi_check.cpp")
    command = [*compiler, "-std=c++17", "-fsyntax-only", *(f"-I{folder}" for folder in folders), source]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("kAbiVersion", "PyArray_GetNDArrayCVersion"),
        ("kArrayType", "PyArray_Type"),
        ("kScalarBaseType", "PyGenericArrType_Type"),
        (f"kCopyIntoV{MAJOR}", "PyArray_CopyInto"),
        ("kNewFromDescr", "PyArray_NewFromDescr"),
        ("kSetBase", "PyArray_SetBaseObject"),
    ],
)
def test_a_position_in_the_array_api(ours, theirs):
    assert constants_in("numpy_abi.cpp")[ours] == api_positions("__multiarray_api.h")[theirs]


def test_the_wrapped_entries_are_those_that_make_ufuncs():
    wrapped = re.findall(
        r"Constructor<(\d+)", (SOURCES / "adapters/numpy/hooks/callable_hooks.cpp").read_text()
    )
    positions = api_positions("__ufunc_api.h")
    makers = {at for name, at in positions.items() if name.startswith("PyUFunc_FromFuncAndData")}
    assert set(map(int, wrapped)) == makers == {1, 31, 42}


def test_the_abi_version():
    (version,) = re.findall(r"#define NPY_ABI_VERSION (\w+)", (HEADERS / "_numpyconfig.h").read_text())
    assert constants_in("numpy_abi.cpp")[f"kAbiVersion{MAJOR}"] == int(version, 0)
