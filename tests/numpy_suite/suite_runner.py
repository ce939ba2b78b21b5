"""Run a library's tests in one mode, in a subprocess, and read back what happened."""

import json
import os
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from suite_parts import PARTS


@dataclass(frozen=True)
class Installation:
    python: str
    version: str
    folder: Path

    @classmethod
    def of(cls, python: str, package: str) -> "Installation":
        code = f"import hypothesis, pytest, {package} as p; print(p.__version__); print(p.__path__[0])"
        probe = subprocess.run([python, "-c", code], capture_output=True, text=True, env=environment())
        if probe.returncode != 0:
            raise SystemExit(f"{probe.stderr}These tests need {package}, pytest and hypothesis in {python}.")
        version, directory = probe.stdout.splitlines()
        return cls(python, version, Path(directory))

    def test_file(self, name: str) -> Path:
        if self.folder.name == "numpy" and self.version.startswith("1."):
            name = name.replace("_core/", "core/")
        return self.folder / name


@dataclass
class Run:
    mode: str
    wall_s: float = 0.0
    exit_status: int | None = None  # None after a timeout
    output: str = ""
    collected: list[str] = field(default_factory=list)
    outcomes: dict[str, str] = field(default_factory=dict)
    checksums: dict[str, int] = field(default_factory=dict)
    compared_arrays: int = 0
    details: dict[str, str] = field(default_factory=dict)
    durations_s: dict[str, float] = field(default_factory=dict)
    unfinished_test: str | None = None
    op_calls: int = 0
    op_runs: int = 0
    limited_tests: int = 0

    def read_log(self, path: Path) -> None:
        # The last piece is empty, or a line that a crash cut short.
        for line in path.read_text().split("\n")[:-1]:
            entry = json.loads(line)
            match entry["event"]:
                case "collected":
                    self.collected = entry["tests"]
                case "started":
                    self.unfinished_test = entry["test"]
                case "finished":
                    self.unfinished_test = None
                    self.outcomes[entry["test"]] = entry["outcome"]
                    self.details[entry["test"]] = entry["detail"]
                    self.checksums[entry["test"]], arrays = entry["values"]
                    self.compared_arrays += arrays
                    self.durations_s[entry["test"]] = entry["duration_s"]
                case "ops":
                    self.op_calls += entry["calls"]
                    self.op_runs += entry["runs"]
                case "limited":
                    self.limited_tests += 1


def environment() -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("PROFILER_", "PYTEST_"))
    }
    # Absolute, because the tests run in another folder.
    search_path = [
        os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry
    ]
    return inherited | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).resolve().parent), *search_path]),
        "PYTHONHASHSEED": "0",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        # Otherwise the large tests skip themselves by how much memory is free at that moment.
        "NPY_AVAILABLE_MEM": "2GB",
        "SKLEARN_SKIP_NETWORK_TESTS": "1",
    }


def run_mode(
    mode: str,
    *,
    installation: Installation,
    part: str,
    work_dir: Path,
    timeout_s: float,
    rerun_limit_s: float | None = None,
    keyword: str = "",
) -> Run:
    mode_dir = work_dir / mode
    mode_dir.mkdir(parents=True, exist_ok=True)
    log_path, output_path, config_path = (
        mode_dir / name for name in ("log.jsonl", "output.txt", "pytest.ini")
    )
    log_path.write_text("")
    config_path.write_text("[pytest]\n")
    command = [
        *(installation.python, "-m", "pytest", "-q", "--tb=short", "--disable-warnings"),
        *("-c", str(config_path), "-p", "no:cacheprovider", "-p", "suite_plugin"),
        *("-m", "not slow", "-k", keyword),
        f"--rootdir={installation.folder}",
        f"--confcutdir={installation.folder}",
        f"--basetemp={mode_dir / 'tmp'}",
        f"--suite-mode={mode}",
        f"--suite-part={part}",
        f"--suite-log={log_path}",
        *([] if rerun_limit_s is None else [f"--suite-rerun-limit-s={rerun_limit_s}"]),
        *(str(installation.test_file(name)) for name in PARTS[part].files),
    ]
    run = Run(mode)
    start_s = time.monotonic()
    with output_path.open("w") as output:
        try:
            run.exit_status = subprocess.run(
                command,
                cwd=mode_dir,
                env=environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                timeout=timeout_s,
            ).returncode
        except subprocess.TimeoutExpired:
            run.exit_status = None
    run.wall_s = time.monotonic() - start_s
    run.output = output_path.read_text(errors="replace")
    run.read_log(log_path)
    return run
