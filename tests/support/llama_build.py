"""Finds a real llama.cpp: under OPPROF_LLAMA_CPP, or else beside the llama-bench on the PATH."""

import os
import shutil
from pathlib import Path

ABSENT = (
    "llama.cpp is absent; run `micromamba create -p DIR -c conda-forge 'llama.cpp=9222=cpu*'` "
    "and set OPPROF_LLAMA_CPP to DIR"
)


def find_llama_cpp():
    """The folder that holds its bin, lib and include, or None."""
    if folder := os.environ.get("OPPROF_LLAMA_CPP"):
        return Path(folder)
    bench = shutil.which("llama-bench")
    return None if bench is None else Path(bench).resolve().parents[1]
