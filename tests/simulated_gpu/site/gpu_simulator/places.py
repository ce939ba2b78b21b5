"""Where the wheels, the sources and the built runtime lie."""

import functools
import os
import platform
import sys
from importlib import metadata
from pathlib import Path

VENDORS = ("cuda", "rocm")
VENDOR_VARIABLE = "OPPROF_SIMULATED_GPU"
LIBRARY_VARIABLE = "OPPROF_SIMULATED_GPU_LIBRARY"

SITE = Path(__file__).resolve().parents[1]
SOURCES = SITE.parent / "runtime"
REPOSITORY = SITE.parents[2]
CACHE = REPOSITORY / "build" / "simulated_gpu"


def wheel_folder(vendor: str) -> Path:
    return Path(os.environ.get("OPPROF_CUPY_WHEELS") or REPOSITORY / "build" / "cupy").resolve() / vendor


def active_vendor() -> str | None:
    """The vendor that this process was started on, if any."""
    return os.environ.get(VENDOR_VARIABLE)


@functools.cache
def why_unavailable(vendor: str) -> str | None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return "the simulated GPU needs Linux on x86-64"
    if metadata.version("numpy").startswith("1."):
        return "CuPy 14 needs NumPy 2"
    folder = wheel_folder(vendor)
    if not any(folder.glob(f"cupy/_core/core.cpython-{sys.version_info[0]}{sys.version_info[1]}-*.so")):
        return (
            f"no CuPy for this Python in {folder}: "
            "run tests/simulated_gpu/install_wheels.py, or set OPPROF_CUPY_WHEELS"
        )
    return None
