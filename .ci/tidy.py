"""Runs clang-tidy on all C and C++: tidy.py [PART_OF_A_PATH ...] [-- CLANG_TIDY_OPTION ...]

Each folder is one unit, so that the headers are parsed once. It needs the Python that has NumPy, PyTorch,
nanobind and pybind11, llama.cpp in OPPROF_LLAMA_CPP, the simulated GPU's wheels, and HIP's headers.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# These define what the others in their folder must not see.
ALONE = (
    "csrc/adapters/cpython/interpreter*.cpp",
    "csrc/probes/kernels*",
    "tests/core/main.cpp",
    "tests/adapters/ggml/*",
    "tests/adapters/compiled/extensions/*",
    "tests/simulated_gpu/*_check.cpp",
    "csrc/platform/private_new.cpp",
    "examples/engine/*",
)
SIMULATOR = "tests/simulated_gpu/runtime/*"
FOR_HIP = "tests/simulated_gpu/runtime/hip_*"
FOR_TORCH = ["-std=c++20", "-DOPPROF_TORCH_IS_ROCM=0"]
OPTIONS = {
    "*.c": ["-xc", "-std=gnu11"],
    "csrc/adapters/torch/*": FOR_TORCH,
    "tests/adapters/torch/*": FOR_TORCH,
    SIMULATOR: ["-std=c++20"],
    FOR_HIP: ["-DSIMULATE_HIP"],
}
CUPTI_CHECK = "tests/simulated_gpu/cupti_header_check.cpp"
# The simulator copies the vendors' C interfaces: their names, layouts and signatures, handles that the caller
# frees, and addresses passed as integers.
OFF_FOR_SIMULATOR = (
    "bugprone-reserved-identifier",
    "clang-analyzer-cplusplus.NewDeleteLeaks",
    "modernize-avoid-c-arrays",
    "performance-enum-size",
    "performance-no-int-to-ptr",
    "readability-named-parameter",
)


def package_folder(name: str) -> Path:
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        sys.exit(f"{name} is not installed.")
    return Path(spec.origin).parent


def common_options() -> list[str]:
    wheels = Path(os.environ.get("OPPROF_CUPY_WHEELS", ROOT / "build/cupy"))
    foreign = [
        Path(sysconfig.get_paths()["include"]),
        package_folder("pybind11") / "include",
        package_folder("nanobind") / "include",
        package_folder("torch") / "include",
        *package_folder("numpy").glob("*core/include"),
        *wheels.glob("cuda/nvidia/*/include"),
        Path(os.environ["OPPROF_LLAMA_CPP"]) / "include",
    ]
    ours = [f"-I{ROOT}/csrc", f"-I{ROOT}/csrc/include", '-DOPPROF_VERSION="0"', "-DOPPROF_PRIVATE_RUNTIME"]
    return [*ours, *(f"-isystem{folder}" for folder in foreign)]


def cupti_options(folder: Path) -> list[str]:
    """Those with which its test compiles that check."""
    sys.path[:0] = [str(ROOT / "tests/simulated_gpu/site")]
    from gpu_simulator.cupti_headers import options_for

    return options_for(13, folder)


def feature_folder(file: Path) -> Path:
    """The folder that the build compiles as one unit."""
    parents = (ROOT / "csrc", ROOT / "csrc/adapters")
    return next((folder for folder in file.parents if folder.parent in parents), file.parent)


def units() -> list[list[Path]]:
    found: dict[object, list[Path]] = {}
    for folder in ("csrc", "tests", "benchmarks", "examples"):
        for file in sorted([*(ROOT / folder).rglob("*.cpp"), *(ROOT / folder).rglob("*.c")]):
            key = file if any(map(file.match, ALONE)) else (feature_folder(file), file.match(FOR_HIP))
            found.setdefault(key, []).append(file)
    return sorted(found.values(), key=len, reverse=True)


def check(files: list[Path], tidy_options: list[str]) -> bool:
    options = [] if files[0].suffix == ".c" else ["-std=c++17"]
    options += [option for pattern, more in OPTIONS.items() if files[0].match(pattern) for option in more]
    began_s = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        # By this name the analyser knows to look into the files that it includes.
        unit = Path(folder, "UnifiedSource.cpp")
        unit.write_text("".join(f'#include "{file}"  // NOLINT\n' for file in files))
        if files[0].match(CUPTI_CHECK):
            options = cupti_options(Path(folder))
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", *tidy_options]
        if files[0].match(SIMULATOR):
            command.append("--checks=" + ",".join(f"-{name}" for name in OFF_FOR_SIMULATOR))
        command += [str(unit if files[1:] else files[0]), "--", *options, *common_options()]
        run = subprocess.run(command, capture_output=True, text=True)
    name = (feature_folder(files[0]) if files[1:] else files[0]).relative_to(ROOT)
    print(
        f"{name}: {time.monotonic() - began_s:.0f} s\n{run.stdout}{run.stderr * bool(run.returncode)}",
        end="",
        flush=True,
    )
    return run.returncode == 0


def main() -> int:
    words = [*sys.argv[1:], "--"]
    parts, tidy_options = words[: words.index("--")], words[words.index("--") + 1 : -1]
    chosen = [files for files in units() if not parts or any(part in str(files[0]) for part in parts)]
    with ThreadPoolExecutor(int(os.environ.get("JOBS", os.cpu_count() or 1))) as pool:
        return 0 if all(list(pool.map(lambda files: check(files, tidy_options), chosen))) and chosen else 1


if __name__ == "__main__":
    sys.exit(main())
