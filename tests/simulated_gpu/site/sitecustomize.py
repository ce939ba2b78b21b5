"""Runs at the start of every Python process on the simulated GPU: see runtime/cuda_runtime.cpp."""

import os
import sys
from importlib.machinery import PathFinder

_LINKED_WITH_CUDA_RUNTIME = {
    "cupy_backends.cuda.api.runtime",
    "cupy.cuda.cub",
    "cupy.cuda.jitify",
    "cupy.cuda.thrust",
    "cupy.random._generator_api",
}


class _RuntimeRedirector:
    """Patches a module just before it is imported, and leaves the import itself to the other finders."""

    def find_spec(self, name, path, target=None):
        if name in _LINKED_WITH_CUDA_RUNTIME and (spec := PathFinder.find_spec(name, path)):
            import ctypes

            simulator = ctypes.CDLL(os.environ["OPPROF_SIMULATED_GPU_LIBRARY"])
            if simulator.simulator_redirect_runtime(os.fsencode(spec.origin)) <= 0:
                raise RuntimeError(f"the CUDA runtime in {spec.origin} cannot be redirected to the simulator")
            _LINKED_WITH_CUDA_RUNTIME.discard(name)


if os.environ.get("OPPROF_SIMULATED_GPU") == "cuda":
    sys.meta_path.insert(0, _RuntimeRedirector())
