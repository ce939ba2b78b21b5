"""Small graphs on the real ggml, against figures worked out by hand and against the unprofiled run."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import opprof
from native_programs import compile_program, opprof_command, run_plain, run_profiled
from profiling import DEFAULT_SIGNALS

ROOT = Path(__file__).parents[3]
PASSIVE = {"OMP_WAIT_POLICY": "passive"}


@pytest.fixture(scope="module")
def graphs(ggml_program):
    return ggml_program("small_graphs")


def nodes_of(profile):
    return {record.name: record for record in profile.records if "node" in record.labels}


def cost_of(record):
    return record.bytes_in, record.bytes_out, record.flops


def test_the_layout_is_that_of_the_headers(llama, tmp_path):
    source = ROOT / "tests/adapters/ggml/layout_check.cpp"
    compile_program(source, tmp_path / "check.o", "-std=c++17", "-c", f"-I{llama}/include", f"-I{ROOT}/csrc")


@pytest.mark.parametrize("how", ["plan", "backend"])
def test_each_node_has_its_bytes_and_operations(graphs, tmp_path, how):
    _, profile = run_profiled(tmp_path, [graphs, "mixed", how, 1], "--record-shape")
    nodes = nodes_of(profile)
    assert {name: cost_of(record) for name, record in nodes.items()} == {
        "RMS_NORM+MUL": (4096 + 1024, 4096, 4 * 1024),
        # A Q4_K block holds 256 weights in 144 bytes.
        "MUL_MAT": (8 * 144 + 4096, 128, 2 * 4 * 8 * 256),
        "SCALE": (128, 128, 32),
        "ACC": (128 + 32, 128, None),
        "MUL": (128, 128, 32),
        "SILU": (128, 128, 32),
        "GET_ROWS": (64 + 8, 64, 0),
        "CONT": (64, 64, 0),
    }
    matmul = nodes["MUL_MAT"]
    assert (matmul.labels["dims"], matmul.labels["types"]) == ("256x8, 256x4 -> 8x4", "q4_K, f32 -> f32")
    assert (matmul.dtypes, matmul.shape, matmul.shape_kind) == (("q4_K", "f32"), (4, 8, 256), "mnk")
    assert (matmul.layout, nodes["CONT"].layout) == ("contiguous", "strided")
    assert not any({"layer", "phase"} & record.labels.keys() for record in profile.records)


def test_attention_counts_only_what_its_mask_shows(graphs, tmp_path):
    _, profile = run_profiled(tmp_path, [graphs, "attention", "plan", 1])
    pairs, heads, keys, width = 1 + 2 + 3 + 4, 2, 4, 32
    queries_bytes, mask_bytes = 4 * heads * width * 4, 64 * 4 * 2
    assert cost_of(nodes_of(profile)["FLASH_ATTN_EXT"]) == (
        queries_bytes + mask_bytes + 2 * keys * width * 2,
        queries_bytes,
        pairs * heads * 4 * width,
    )


def test_a_mixture_reads_only_the_chosen_experts(graphs, tmp_path):
    _, profile = run_profiled(tmp_path, [graphs, "experts", "plan", 1])
    assert cost_of(nodes_of(profile)["MUL_MAT_ID"]) == (3 * 256 * 16 * 2 + 4096 + 32, 512, 2 * 256 * 16 * 8)


@pytest.mark.parametrize("threads", [1, 2])
def test_reruns_leave_every_byte_as_it_was(graphs, tmp_path, threads):
    command = [graphs, "mixed", "backend", threads]
    done, profile = run_profiled(tmp_path, command, "--warmup", 1, "--rerun", 3, "--by", "node", env=PASSIVE)
    assert done.stdout == run_plain(command, PASSIVE).stdout
    outcomes = {name: (record.runs, record.once) for name, record in nodes_of(profile).items()}
    assert outcomes.pop("SCALE") == (1, "overlap")
    assert outcomes.pop("ACC") == (1, "unsafe")
    assert set(outcomes.values()) == {(4, None)}
    assert "o ran once" in done.stderr
    detailed = opprof_command("report", tmp_path / "run.json", "--by", "node", "--details")
    assert "ran once: not known to be safe to repeat (ACC)" in detailed.stdout


def test_a_devices_graph_is_timed_whole_unless_sync_is_on(graphs, tmp_path):
    command = [graphs, "mixed", "device", 1]
    done, whole = run_profiled(tmp_path, command)
    assert {(r.name, r.device) for r in whole.records} == {("ggml_graph", "cpu"), ("ggml_split", "CUDA0")}
    assert "timed as a whole" in done.stderr

    done, by_node = run_profiled(tmp_path, command, "--sync", "--rerun", 2)
    assert done.stdout == run_plain(command).stdout
    assert [(r.device, r.runs) for r in nodes_of(by_node).values()] == [("CUDA0", 1)] * 8


def test_each_threads_work_is_told_from_its_waiting(graphs, tmp_path):
    _, profile = run_profiled(tmp_path, [graphs, "lopsided", "plan", 2], env=PASSIVE)
    threads = {r.labels["graph_thread"]: r.counters for r in profile.records if "graph_thread" in r.labels}
    assert {record.library for record in profile.records} == {"ggml"}
    # "worker" is this label's earlier name.
    assert len(profile.where(worker="1").records) == len(profile.where(graph_thread="1").records) == 1
    assert [op.calls for op in profile.group_by("worker").ops] == [
        op.calls for op in profile.group_by("graph_thread").ops
    ]
    assert threads["1"]["work_ns"] >= 0.99e8
    assert threads["0"]["work_ns"] < threads["0"]["wait_ns"]
    for record in nodes_of(profile).values():
        assert record.counters["work_ns"] + record.counters["wait_ns"] == 2 * record.total_ns
        assert (record.counters["pool_threads"], record.counters["pool_calls"]) == (2, 1)
    assert nodes_of(profile)["MAP_CUSTOM1"].total_ns >= 0.99e8


def test_two_graphs_at_once_are_both_counted(graphs, tmp_path):
    command = [graphs, "mixed", "twice", 2]
    done, profile = run_profiled(tmp_path, command, env=PASSIVE)
    assert done.stdout == run_plain(command, PASSIVE).stdout
    assert {op.calls for op in profile.group_by("op").ops} == {100}
    assert not profile.notes


def test_new_lengths_do_not_make_new_records_for_ever(graphs, tmp_path):
    _, profile = run_profiled(tmp_path, [graphs, "mixed", "lengths", 1])
    matmuls = [record for record in profile.records if record.name == "MUL_MAT"]
    assert len({record.labels["dims"] for record in matmuls} - {"various"}) == 8
    assert sum(record.flops for record in matmuls) == 2 * 8 * 256 * sum(range(4, 24))


def test_a_tensors_name_stays_text(graphs, tmp_path):
    done, profile = run_profiled(tmp_path, [graphs, "mixed", "plan", 1], "--by", "node")
    assert "y|<b>\\x1b" in done.stderr and "\x1b" not in done.stderr
    assert "| y\\|&lt;b&gt;\\\\x1b | MUL_MAT |" in profile.group_by("node").to_markdown()


def test_a_program_that_skips_its_exit_handlers_is_saved(graphs, tmp_path):
    done = opprof_command("run", "--", graphs, "mixed", "_exit", 1)
    assert done.returncode == 130
    assert "MUL_MAT" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_program_that_is_told_to_end_is_saved(graphs, tmp_path, number):
    command = [
        sys.executable,
        "-m",
        "opprof",
        "run",
        "-o",
        tmp_path / "run.json",
        graphs,
        "mixed",
        "pause",
        "1",
    ]
    with subprocess.Popen(
        [*DEFAULT_SIGNALS, *command], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert b"MUL_MAT" in process.communicate(timeout=60)[1]
    assert process.returncode == -number
    assert "MUL_MAT" in nodes_of(opprof.load(tmp_path / "run.json"))


def test_each_process_of_a_script_gets_its_own_file(graphs, tmp_path):
    script = f"{graphs} mixed plan 1; {graphs} experts plan 1; true"
    run_profiled(tmp_path, ["sh", "-c", script])
    matmuls = {name for path in tmp_path.glob("run*.json") for name in nodes_of(opprof.load(path))}
    assert len(list(tmp_path.iterdir())) == 2
    assert {"MUL_MAT", "MUL_MAT_ID"} <= matmuls
