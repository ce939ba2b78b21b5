"""Compiles the PyTorch module against the user's PyTorch, once, and keeps it in the user's cache."""

import contextlib
import fcntl
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from opprof import _native
from opprof.errors import OpprofError
from opprof.system.files import cache_folder, scratch_path
from opprof.system.messages import warn

BUILD_LIMIT_SECONDS = 900

_PACKAGE = Path(_native.__file__).parent
_SOURCES = _PACKAGE / "torch_module"
_HEADERS = _PACKAGE / "include"


class BuildError(OpprofError):
    """The message gives the cause and the way out."""


def built_module(torch: ModuleType) -> Path:
    """Of several processes that ask at once, one builds and the others wait for it."""
    name = f"torch-{torch.__version__}-{_fingerprint(torch)}.so".replace(os.sep, "-")
    try:
        if (kept := Path(cache_folder(), name)).is_file():
            return kept
        target = _writable(kept.parent) / name
        with _locked(target.with_suffix(".lock")):
            if not target.is_file():
                _build(torch, target)
    except OSError as error:
        raise BuildError(
            f"its adapter could not be built: {error}. XDG_CACHE_HOME says where it goes"
        ) from None
    return target


def _writable(folder: Path) -> Path:
    """A container may have no home to write to. It then builds for each process."""
    with contextlib.suppress(OSError):
        if folder.is_absolute():
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    warn(f"cannot write to {folder}, so the PyTorch adapter is not kept. XDG_CACHE_HOME moves it.")
    private = tempfile.mkdtemp(prefix="opprof-")
    # At exit. A forked child may do it early, but by then the module is loaded.
    weakref.finalize(_writable, shutil.rmtree, private, ignore_errors=True)
    return Path(private)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The system lets go of the lock if its holder is killed."""
    with open(path, "a") as file:
        # Some network file systems have no locks. Each process then builds, and the last one's copy stays.
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _fingerprint(torch: ModuleType) -> str:
    build = (
        torch.version.git_version,
        _options(torch),
        platform.machine(),
        os.confstr("CS_GNU_LIBC_VERSION"),
    )
    digest = hashlib.sha256(repr(build).encode())
    for path in sorted([*_SOURCES.glob("*.cpp"), *_SOURCES.glob("*.h"), *_HEADERS.iterdir()]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _options(torch: ModuleType) -> list[str]:
    return [
        *("-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", "-fno-plt"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        f"-DOPPROF_TORCH_IS_ROCM={int(torch.version.hip is not None)}",
    ]


def _compiler() -> list[str]:
    chosen = os.environ.get("CXX", "").strip()
    for command in [chosen] if chosen else ["c++", "g++", "clang++"]:
        with contextlib.suppress(ValueError):
            words = [command] if shutil.which(command) else shlex.split(command)
            if shutil.which(words[0]):
                return words
    missing = f'CXX is "{chosen}", which is no program' if chosen else "there is none"
    raise BuildError(
        f"its adapter needs a C++20 compiler, and {missing}. Install g++ 10 or later, or set CXX"
    )


def _header_options(home: Path) -> list[str]:
    """conda-forge and Linux distributions put PyTorch's headers beside its libraries, outside the package."""
    for prefix in (home, (home / "lib/libc10.so").resolve().parent.parent, Path(sys.base_prefix)):
        if (prefix / "include/ATen/record_function.h").is_file():
            # Naming the compiler's own folder would put it before the C++ library's.
            return [] if prefix == Path("/usr") else ["-isystem", str(prefix / "include")]
    raise BuildError(f"its C++ headers are not in {home / 'include'}, and its adapter is compiled with them")


def _build(torch: ModuleType, target: Path) -> None:
    compiler = _compiler()
    home = Path(torch.__file__ or "").parent
    headers = _header_options(home)
    warn(
        f"compiling the adapter for PyTorch {torch.__version__}. This is done once, and takes under a minute."
    )
    scratch = scratch_path(str(target.parent))
    os.mkdir(scratch)
    try:
        # One unit: nearly all the time goes on reading PyTorch's headers.
        unit = Path(scratch, "all.cpp")
        unit.write_text("".join(f'#include "{source.name}"\n' for source in sorted(_SOURCES.glob("*.cpp"))))
        made = Path(scratch, target.name)
        # No search path is stored: all three libraries are loaded already, wherever they lie.
        command = [
            *(*compiler, *_options(torch), "-shared", unit, "-o", made),
            *("-iquote", _SOURCES, "-I", _HEADERS, *headers),
            *("-L", home / "lib", "-L", _PACKAGE, "-ltorch_cpu", "-lc10", "-lopprof"),
        ]
        _run(list(map(str, command)), log=target.with_suffix(".log"))
        os.replace(made, target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _run(command: list[str], log: Path) -> None:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=BUILD_LIMIT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise BuildError(f"its adapter did not compile within {BUILD_LIMIT_SECONDS} s. Try again") from None
    if done.returncode != 0:
        log.write_bytes(os.fsencode(shlex.join(command)) + b"\n" + done.stdout + done.stderr)
        raise BuildError(
            f"its adapter did not compile; {log} has the errors. It needs a C++20 compiler, "
            "such as g++ 10 or later, which CXX may name"
        )
