"""The example engine, built as a user would build it: with CMake, against the installed package."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opprof
from native_programs import opprof_command, run_plain, run_profiled

ROOT = Path(__file__).parents[2]
CALLS = 20 * 3
WIDTH = 256


def cmake(*arguments):
    program = shutil.which("cmake") or shutil.which("cmake", path=Path(sys.executable).parent)
    if program is None:
        pytest.skip("cmake is absent")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def build_engines(folder, package, flags):
    languages = [
        f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Wpedantic -Werror {flags}" for language in ("C", "CXX")
    ]
    cmake("-S", ROOT / "examples/engine", "-B", folder, f"-Dopprof_DIR={package}", *languages)
    cmake("--build", folder)
    return folder


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    package = opprof_command("config", "--cmake-dir").stdout.strip()
    return build_engines(tmp_path_factory.mktemp("engine"), package, "")


@pytest.fixture(params=["engine_c", "engine_cpp"])
def engine(engines, request):
    return engines / request.param


def test_it_is_profiled_and_its_result_is_unchanged(engine, tmp_path):
    plain = run_plain([engine])
    done, profile = run_profiled(tmp_path, [engine], "--warmup", 1, "--rerun", 2, "--by", "scope")
    assert (done.stdout, plain.stderr) == (plain.stdout, "")
    ops = {op.name: op for op in profile.ops}
    matvec, softsign = ops["matvec"], ops["softsign"]
    assert (matvec.calls, matvec.flops, matvec.dtypes) == (CALLS, CALLS * 2 * WIDTH**2, ("float32",))
    assert (softsign.calls, softsign.runs, softsign.bytes_in) == (CALLS, 3 * CALLS, CALLS * WIDTH * 4)
    assert (matvec.runs, matvec.once) == (CALLS, ("unsafe",))
    assert len({record.thread for record in matvec.records if record.counters["work_ns"] > 0}) == 2
    assert {op.name: op.calls for op in profile.group_by("scope").ops} == {f"layer {n}": 40 for n in range(3)}
    assert "layer 2" in done.stderr and done.stderr.count(" at work, ") == 2


def test_it_obeys_the_variables_with_no_python(engine, tmp_path):
    variables = {"PROFILER_ENABLE": "1", "profiler_rerun": "4", "PROFILER_RECORD_MEMORY": "on"}
    run_plain([engine], {**variables, "PROFILER_OUTPUT": f"{tmp_path}/rank%r.json", "RANK": "3"})
    profile = opprof.load(tmp_path / "rank3.json")
    assert {op.name: op.runs for op in profile.ops} == {"matvec": CALLS, "softsign": 5 * CALLS}
    assert profile.memory.peak_bytes == 3 * WIDTH**2 * 4


@pytest.mark.parametrize(
    ("output", "files"),
    [
        ("run.json", ["run.json", "run.rank1.json", "run.rank2.json"]),
        ("ranks/", ["ranks/rank0.json", "ranks/rank1.json", "ranks/rank2.json"]),
        ("100%%-%r.json", ["100%-0.json", "100%-1.json", "100%-2.json"]),
    ],
)
def test_each_rank_saves_a_file_of_its_own(engines, tmp_path, monkeypatch, output, files):
    mpirun = shutil.which("mpirun") or shutil.which("mpirun", path=Path(sys.executable).parent)
    if mpirun is None:
        pytest.skip("mpirun is absent")
    # The last number in the path tells which rank keeps it, and the folder's name ends in one.
    monkeypatch.chdir(tmp_path)
    variables = {"PROFILER_ENABLE": "1", "PROFILER_OUTPUT": output}
    run_plain([mpirun, "-n", 3, engines / "engine_c"], variables)
    assert sorted(str(file.relative_to(tmp_path)) for file in tmp_path.rglob("*.json")) == files
    ranks = opprof.load((tmp_path / files[0]).parent).ranks()
    assert [(rank.rank, rank.calls) for rank in ranks.ranks] == [(n, 2 * CALLS) for n in range(3)]
    assert not ranks.missing


def test_a_lone_process_saves_main_json_in_a_folder(engines, tmp_path):
    run_plain([engines / "engine_c"], {"PROFILER_ENABLE": "1", "PROFILER_OUTPUT": str(tmp_path)})
    assert {op.library for op in opprof.load(tmp_path / "main.json").ops} == {"example"}


def test_a_bad_variable_does_not_stop_it(engine):
    done = run_plain([engine], {"PROFILER_ENABLE": "1", "PROFILER_RERUN": "-1"})
    assert done.stdout == run_plain([engine]).stdout
    assert 'PROFILER_RERUN is "-1"; give a whole number from 0 up' in done.stderr


@pytest.mark.slow
def test_it_is_clean_under_tsan(tmp_path):
    """The library is built with the sanitizer too: races inside it would not show otherwise."""
    core = tmp_path / "core"
    cmake(
        "-S", ROOT, "-B", core, "-DOPPROF_PYTHON=OFF", "-DOPPROF_SANITIZE=thread", "-DCMAKE_BUILD_TYPE=Debug"
    )
    cmake("--build", core, "--parallel", 2)
    cmake("--install", core, "--prefix", tmp_path)
    engines = build_engines(tmp_path / "engines", tmp_path / "opprof/cmake", "-fsanitize=thread -g")
    flags = ("ENABLE", "RERUN", "RECORD_MEMORY", "RECORD_TIMELINE", "RECORD_SHAPE")
    variables = {f"PROFILER_{flag}": "1" for flag in flags} | {"PROFILER_OUTPUT": str(tmp_path / "run.json")}
    for name in ("engine_c", "engine_cpp"):
        # The sanitizer's fixed memory map clashes with the widest address randomisation.
        assert run_plain(["setarch", "-R", engines / name], variables).stderr == ""
        assert sum(op.calls for op in opprof.load(tmp_path / "run.json").ops) == 2 * CALLS
