"""The environment in which a Python process, and its children, find CuPy and a simulated GPU."""

import os

from . import build, places


def environment_for(vendor: str) -> dict[str, str]:
    runtime = build.built_runtime(vendor)
    wheel = places.wheel_folder(vendor)
    environment = dict(os.environ)

    def prepend(variable: str, *folders: os.PathLike[str]) -> None:
        parts = [*map(os.fspath, folders), environment.get(variable)]
        environment[variable] = os.pathsep.join(filter(None, parts))

    environment[places.VENDOR_VARIABLE] = vendor
    environment[places.LIBRARY_VARIABLE] = str(runtime / build.LIBRARY)
    environment.setdefault("CUPY_CACHE_DIR", str(places.CACHE / f"kernels-{vendor}"))
    prepend("PYTHONPATH", places.SITE, wheel)
    if vendor == "cuda":
        toolkit = wheel / "nvidia" / "cu13"
        environment["CUDA_PATH"] = environment["CUDA_HOME"] = str(toolkit)
        # A real CUPTI, as from PyTorch's wheels, must not meet the simulated driver.
        environment["OPPROF_CUPTI"] = str(runtime / "libcupti.so.13")
        prepend("LD_LIBRARY_PATH", runtime, toolkit / "lib")
    else:
        environment["ROCM_HOME"] = str(runtime)
        prepend("LD_LIBRARY_PATH", runtime)
        prepend("PATH", runtime / "bin")
    return environment
