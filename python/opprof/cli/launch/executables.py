"""Tells a program from a Python script, and says why a program cannot be profiled."""

import mmap
import os
import shutil
import struct

_ELF = b"\x7fELF"
_ELF_64_LITTLE_ENDIAN = _ELF + b"\x02\x01"
_NEEDS_A_LOADER = 3  # PT_INTERP

_REBUILD = "Use a build with ggml's shared libraries: configure llama.cpp with -DBUILD_SHARED_LIBS=ON."


def find_program(word: str) -> str | None:
    """The file to execute. None if `word` is for Python to run, or is nothing."""
    path = word if os.path.isfile(word) else shutil.which(word)
    if path is None or word.endswith((".py", ".pyz", ".zip")) or os.path.exists(f"{word}/__main__.py"):
        return None
    try:
        with open(path, "rb") as file:
            first_line = file.readline(256)
    except OSError:
        return path if os.access(path, os.X_OK) else None
    is_other_script = first_line.startswith(b"#!") and b"python" not in first_line
    is_on_the_path = not os.path.isfile(word)
    if first_line.startswith(_ELF) or is_on_the_path or (is_other_script and os.access(path, os.X_OK)):
        return path
    return None


def obstacle_in(path: str) -> str | None:
    """What keeps the stand-ins for ggml's functions out of the program, and the way round it."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
            if image[:6] != _ELF_64_LITTLE_ENDIAN:
                return None
            if not _is_dynamic(image):
                return f"is statically linked, so it cannot be profiled. {_REBUILD}"
            if _has_its_own_ggml(image):
                return f"has ggml statically linked into it, so its graphs cannot be seen. {_REBUILD}"
    except (OSError, ValueError, struct.error):
        pass
    return None


def _is_dynamic(image: mmap.mmap) -> bool:
    table, entry_bytes, entries = struct.unpack_from("<Q14xHH", image, 32)
    kinds = (struct.unpack_from("<I", image, table + entry * entry_bytes)[0] for entry in range(entries))
    return _NEEDS_A_LOADER in kinds


def _has_its_own_ggml(image: mmap.mmap) -> bool:
    libraries = (b"libggml.so", b"libggml-base.so", b"libllama.so", b"libopprof.so")
    return all(image.find(name) < 0 for name in libraries) and image.find(b"GGML_ASSERT") >= 0
