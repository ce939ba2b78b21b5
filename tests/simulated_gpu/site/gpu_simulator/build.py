"""Compiles the simulator, and a library under each name that a wheel asks the dynamic linker for."""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from . import places

LIBRARY = "libsimulator.so"

_FRONT_END_PREFIX = {"cuda": "cuda_", "rocm": "hip_"}
_LOADED_BY_NAME = {
    "cuda": {"libcuda.so.1", "libcupti.so.13", "libcublasLt.so.13", "libnvJitLink.so.13"},
    "rocm": {"libhiprtc.so.7"},
}
_VENDOR_LIBRARY = re.compile(r"lib(amdhip|hip|roc|rccl|cublas|cufft|curand|cusolver|cusparse)\w*\.so\.\d+")
_VENDOR_FUNCTION = re.compile(r" UND (_*(?:hip|roc|cublas|cufft|curand|cusolver|cusparse)\w+)")

# Tells CuPy its include folders, and "compiles" a source by copying it, as the hipRTC stand-in does.
_HIPCC = r"""#!/bin/sh
case $1 in
  -x) printf '#include <...> search starts here:\n /usr/include\nEnd of search list.\n' >&2 ;;
  --genco) shift $(($# - 3)); cp "$1" "$3" ;;
esac
"""


def built_runtime(vendor: str) -> Path:
    """The folder that holds the vendor's libraries. Builds them if a source or the wheel has changed."""
    folder = places.CACHE / f"{vendor}-{_fingerprint(vendor)}"
    if not folder.exists():
        places.CACHE.mkdir(parents=True, exist_ok=True)
        with open(places.CACHE / f"{vendor}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                partial = places.CACHE / f"{vendor}.partial"
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                _build(vendor, partial)
                partial.rename(folder)
    return folder


def _fingerprint(vendor: str) -> str:
    digest = hashlib.sha256()
    for source in [Path(__file__), *sorted(places.SOURCES.iterdir())]:
        digest.update(source.read_bytes())
    for wheel in sorted(places.wheel_folder(vendor).glob("*.dist-info")):
        digest.update(wheel.name.encode())
    return digest.hexdigest()[:12]


def _build(vendor: str, folder: Path) -> None:
    libraries, versions, functions = _linker_needs(vendor)
    # A version may be empty: the dynamic linker accepts an unversioned symbol in its place.
    (folder / "versions.map").write_text("".join(f"{version} {{}};\n" for version in sorted(versions)))
    (folder / "unsupported.c").write_text(_unsupported_functions(functions))
    (folder / "empty.c").write_text("")
    # One translation unit, so that the standard headers are parsed once.
    (folder / "simulator.cpp").write_text("".join(f'#include "{path}"\n' for path in _sources(vendor)))

    _compile(folder, "-c", "-x", "c", "unsupported.c", "empty.c")
    _compile(
        folder,
        *("-std=c++20", "-O1", "-Wall", "-fvisibility=hidden", "simulator.cpp", "unsupported.o", "-ldl"),
        *(["-DSIMULATE_HIP"] if vendor == "rocm" else []),
        *("-shared", f"-Wl,-Bsymbolic,-soname,{LIBRARY}", "-o", LIBRARY),
    )
    # These are empty: a lookup in one goes on to the simulator, on which it depends.
    for name in sorted(libraries | _LOADED_BY_NAME[vendor]):
        options = f"-Wl,--no-as-needed,--version-script,versions.map,-rpath,$ORIGIN,-soname,{name}"
        _compile(folder, "-shared", "-nostdlib", options, "empty.o", LIBRARY, "-o", name)
    if vendor == "rocm":
        (folder / "include" / "hipcub").mkdir(parents=True)  # CuPy checks that it is there
        (folder / "bin").mkdir()
        (folder / "bin" / "hipcc").write_text(_HIPCC)
        (folder / "bin" / "hipcc").chmod(0o755)


def _sources(vendor: str) -> list[Path]:
    foreign = tuple(prefix for other, prefix in _FRONT_END_PREFIX.items() if other != vendor)
    return [path for path in sorted(places.SOURCES.glob("*.cpp")) if not path.name.startswith(foreign)]


def _linker_needs(vendor: str) -> tuple[set[str], set[str], set[str]]:
    """The vendor's libraries, symbol versions and functions without which the wheel's modules do not load."""
    modules = places.wheel_folder(vendor).glob("cupy*/**/*.so")
    command = ["readelf", "--wide", "--dynamic", "--dyn-syms", *modules]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    libraries = {match[0] for match in _VENDOR_LIBRARY.finditer(text)}
    versions = set(re.findall(_VENDOR_FUNCTION.pattern + r"@([\w.]+)", text))
    return libraries, {version for _, version in versions}, set(_VENDOR_FUNCTION.findall(text))


def _unsupported_functions(names: set[str]) -> str:
    """Weak definitions, which give way to those that the simulator has."""
    return "int simulator_unsupported(const char*);\n" + "".join(
        f"__attribute__((weak)) int {name}(void) {{ return simulator_unsupported(__func__); }}\n"
        for name in sorted(names)
    )


def _compile(folder: Path, *arguments: str) -> None:
    subprocess.run([*shlex.split(os.environ.get("CXX", "c++")), "-fPIC", *arguments], cwd=folder, check=True)
