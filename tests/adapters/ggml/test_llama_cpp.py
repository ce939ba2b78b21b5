"""A real llama.cpp on a generated model, held against its own output and logs."""

import json
import os
import re
import struct
from collections import Counter

import pytest

import opprof
from gguf_models import TINY
from native_programs import opprof_command, run_plain, run_profiled

VIEWS = {"VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE"}


@pytest.fixture(scope="module")
def plain(completion):
    return run_plain(completion)


@pytest.fixture(scope="module")
def recorded(completion, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    return (*run_profiled(folder, [*completion, "-v"], "--record-memory"), folder / "run.json")


@pytest.fixture(scope="module")
def profile(recorded):
    return recorded[1]


@pytest.fixture(scope="module")
def printing_logits(ggml_program, model):
    return [ggml_program("own_callback", "-lllama"), model]


@pytest.fixture(scope="module")
def printing_nodes(printing_logits):
    return [*printing_logits, "nodes"]


def ops_printed(done):
    return [line.split()[0] for line in done.stdout.splitlines()[:-1]]


def calls_by_op(profile):
    calls = Counter()
    for record in profile.records:
        if "node" in record.labels:
            calls.update(dict.fromkeys(record.name.split("+"), record.calls))
    return calls


def graph_counters(profile):
    (op,) = (op for op in profile.group_by("op").ops if op.name == "ggml_graph")
    return op.calls, op.counters


def test_the_tokens_are_the_same(plain, recorded):
    assert len(set(plain.stdout)) > 5
    assert recorded[0].stdout == plain.stdout


@pytest.mark.parametrize(
    ("options", "method"),
    [
        (["--warmup", 1, "--rerun", 2], "hooks"),
        (["--rerun", "auto"], "hooks"),
        (["--rerun", 1], "nodes"),
        ([], "callback"),
    ],
)
def test_every_way_of_running_gives_the_same_tokens_and_nodes(
    completion, plain, profile, tmp_path, options, method
):
    done, other = run_profiled(tmp_path, completion, *options, env={"OPPROF_GGML_METHOD": method})
    assert done.stdout == plain.stdout
    assert calls_by_op(other) == calls_by_op(profile)
    flops = [{op.name: op.flops for op in each.group_by("op").ops} for each in (other, profile)]
    assert flops[0] == flops[1]
    assert ("one at a time" in done.stderr) == (method != "hooks")


@pytest.mark.parametrize("rerun", [0, 2])
def test_the_logits_are_the_same_bit_for_bit(printing_logits, tmp_path, rerun):
    assert (
        run_profiled(tmp_path, printing_logits, "--rerun", rerun)[0].stdout
        == run_plain(printing_logits).stdout
    )


def test_node_counts_match_the_graph(printing_nodes, recorded, profile):
    ops = ops_printed(run_plain(printing_nodes))
    computed = Counter(op for op in ops if op not in VIEWS)
    assert calls_by_op(profile.where(phase="prompt")) == computed
    assert calls_by_op(profile.where(phase="generation")) == {op: 7 * count for op, count in computed.items()}
    graphs, counters = graph_counters(profile)
    assert (graphs, counters["nodes"], counters["views"]) == (
        8,
        8 * len(ops),
        8 * (len(ops) - computed.total()),
    )
    assert re.search(rf"graph nodes += {len(ops)}\b", recorded[0].stderr)


@pytest.mark.parametrize("method", ["hooks", "callback"])
def test_the_programs_own_callback_sees_what_it_saw(printing_nodes, tmp_path, method):
    alone = run_plain(printing_nodes)
    done, profile = run_profiled(tmp_path, printing_nodes, "--rerun", 1, env={"OPPROF_GGML_METHOD": method})
    assert done.stdout == alone.stdout
    assert calls_by_op(profile) == Counter(op for op in ops_printed(alone) if op not in VIEWS)


def test_prompt_and_generation_are_kept_apart(profile, recorded):
    assert graph_counters(profile.where(phase="prompt"))[1]["tokens"] == 6
    assert graph_counters(profile.where(phase="generation"))[1]["tokens"] == 7
    assert re.search(r"^Prompt\n.*^Generation\n", recorded[0].stderr, re.DOTALL | re.MULTILINE)


def test_sequences_generated_side_by_side_are_no_prompt(llama, model, tmp_path):
    options = "-p hi -n 10 -np 3 -t 1 -kvu --fit off"
    _, profile = run_profiled(tmp_path, [llama / "bin/llama-batched", "-m", model, *options.split()])
    graphs, counters = graph_counters(profile.where(phase="generation"))
    assert counters["tokens"] > graphs > 1
    assert graph_counters(profile.where(phase="prompt"))[0] == 1


def test_layers_and_blocks_hold_their_own_weights(profile):
    generation = profile.where(phase="generation")
    kv_width = TINY.width // TINY.heads * TINY.kv_heads
    weights = {
        "attention": 2 * TINY.width * (TINY.width + kv_width),
        "feed-forward": 3 * TINY.width * TINY.hidden,
    }
    for layer in range(TINY.layers):
        for block, count in weights.items():
            part = generation.where(layer=layer, block=block)
            assert sum(op.flops for op in part.ops if op.name == "MUL_MAT") == 7 * 2 * count
            assert calls_by_op(part)["RMS_NORM"] == calls_by_op(part)["ADD"] == 7
            assert {record.scope for record in part.records} == {(f"layer {layer}", block)}
    assert calls_by_op(generation.where(block="embedding")) == {"GET_ROWS": 7}
    assert calls_by_op(generation.where(block="output")) == {"RMS_NORM": 7, "MUL": 7, "MUL_MAT": 7}


def test_nodes_fit_in_their_graphs(profile):
    node_ns = sum(record.total_ns for record in profile.records if "node" in record.labels)
    assert 0 < node_ns < graph_counters(profile)[1]["wall_ns"]
    assert 0 < profile.coverage <= 1


def test_nodes_that_go_to_blas_are_seen(llama, model, tmp_path):
    if not (llama / "lib/libggml-blas.so").exists():
        pytest.skip("this llama.cpp has no BLAS backend")
    command = [
        llama / "bin/llama-bench",
        "-m",
        model,
        *["-p", "64", "-n", "0", "-r", "1", "-t", "1", "--no-warmup"],
    ]
    _, profile = run_profiled(tmp_path, command)
    assert calls_by_op(profile.where(backend="BLAS"))["MUL_MAT"] > 0
    with_weights = [
        record
        for record in profile.records
        if record.name == "MUL_MAT" and "weight" in record.labels["inputs"]
    ]
    assert sum(record.calls for record in with_weights) == 7 * TINY.layers + 1


def test_buffers_are_those_that_llama_cpp_logs(recorded, model):
    done, _, path = recorded
    holds = {"model": f"weights ({model.name})", "KV": "KV cache", "compute": "compute"}
    lines = re.findall(r"(\S+) (model|KV|compute) buffer size = +([\d.]+) MiB", done.stderr)
    logged = [(f"{name} {holds[kind]}", size) for name, kind, size in lines]
    buffers = opprof.load_allocations(path).buffers
    assert sorted((buffer.name, f"{buffer.size / 2**20:.2f}") for buffer in buffers) == sorted(logged)

    in_file = {tensor.name: tensor for tensor in pytest.importorskip("gguf").GGUFReader(model).tensors}
    start = min(tensor.data_offset for tensor in in_file.values())
    (weights,) = (buffer for buffer in buffers if buffer.name.startswith("CPU_Mapped"))
    assert {(tensor.name, tensor.offset, tensor.size) for tensor in weights.tensors} == {
        (name, tensor.data_offset - start, tensor.n_bytes) for name, tensor in in_file.items()
    }


@pytest.mark.parametrize("width", [80, 160])
def test_the_node_table_fits_the_terminal_and_drops_nothing(recorded, width):
    arguments = ["--by", "index", "--top", "all", "--phase", "generation"]
    table = opprof_command("report", recorded[2], *arguments, env={"COLUMNS": str(width)}).stdout
    assert max(map(len, table.splitlines())) <= width
    assert "Prompt" not in table
    for text in ("blk.1.ffn_gate.weight, ffn_norm-1", "64x160, 64 -> 160", "q8_0, f32 -> f32", "20.5 kop"):
        assert text in " ".join(table.split())
    indices = list(map(int, re.findall(r"^ ?(\d+) ", table, re.MULTILINE)))
    assert indices == sorted(indices) != []


def test_the_markdown_table_has_a_row_for_each_node(recorded, profile, tmp_path):
    assert opprof_command("report", recorded[2], "--by", "node", "-o", tmp_path / "nodes.md").returncode == 0
    blocks = (tmp_path / "nodes.md").read_text().partition("## Generation")[2].split("\n\n")
    lines = next(block for block in blocks if block.startswith("|")).splitlines()
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|")
    )
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    assert len(rows) == len({record.labels.get("index") for record in profile.records} - {None})
    # Two nodes share this name.
    assert sorted(row["Op"] for row in rows if row["Node"] == "Qcur-0") == ["MUL_MAT", "ROPE"]
    assert {row["Count"] for row in rows} == {"7"}


def test_an_unknown_phase_is_refused_with_the_known_ones(recorded):
    done = opprof_command("report", recorded[2], "--phase", "decode")
    assert done.returncode == 2
    assert "prompt" in done.stderr and "generation" in done.stderr


def bound_to_itself(library, folder):
    """A copy whose calls to its own functions cannot be interposed, as if linked with -Bsymbolic."""
    image = bytearray(library.read_bytes())
    table, entry_bytes, entries = struct.unpack_from("<Q14xHH", image, 32)
    headers = (struct.unpack_from("<I4xQ", image, table + entry * entry_bytes) for entry in range(entries))
    at = next(offset for kind, offset in headers if kind == 2)  # PT_DYNAMIC
    while struct.unpack_from("<q", image, at)[0] != 0x6FFFFFF9:  # DT_RELACOUNT, which is only a hint
        at += 16
    struct.pack_into("<qQ", image, at, 16, 0)  # DT_SYMBOLIC
    (folder / library.name).write_bytes(image)
    return folder / library.name


@pytest.mark.parametrize(("library", "by_callback"), [("libggml-cpu.so", False), ("libggml-base.so", True)])
def test_a_ggml_that_the_hooks_do_not_reach_is_timed_another_way(
    llama, completion, plain, profile, tmp_path, library, by_callback
):
    libraries = {"libggml-cpu.so", library}
    copies = " ".join(str(bound_to_itself(llama / "lib" / name, tmp_path)) for name in sorted(libraries))
    # Through a shell, so that the copies come after our library and stay out of Python.
    command = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {copies}" exec "$@"', "sh", *completion]
    done, other = run_profiled(tmp_path, command)
    assert done.stdout == plain.stdout
    assert calls_by_op(other) == calls_by_op(profile.where(phase="generation"))
    assert graph_counters(other.where(phase="prompt"))[0] == 1
    notes = " ".join(other.notes)
    assert "do not reach" in notes and ("callback" in notes) == by_callback


BY_CTYPES = """
import ctypes, sys
import numpy as np
program = ctypes.CDLL(sys.argv[1], ctypes.RTLD_LOCAL)
np.ones(3) + 1
program.main(4, (ctypes.c_char_p * 4)(b"", b"mixed", b"backend", b"1"))
"""


def test_a_ggml_that_python_loads_shares_its_session(ggml_program, tmp_path):
    library = ggml_program("small_graphs", "-shared", "-fPIC")
    (script := tmp_path / "script.py").write_text(BY_CTYPES)
    _, profile = run_profiled(tmp_path, [script, library])
    sources = {op.name: op.source for op in profile.ops}
    assert (sources["add"], sources["MUL_MAT"]) == (f"{script}:5", f"{script}:6")


BY_LLAMA_CPP_PYTHON = """
import json, sys
import llama_cpp
llm = llama_cpp.Llama(sys.argv[1], n_ctx=256, n_threads=1, n_threads_batch=1, verbose=False)
print(json.dumps([token for _, token in zip(range(6), llm.generate([1, 300, 301], temp=0))]))
"""


def test_llama_cpp_python(model, tmp_path):
    if not (python := os.environ.get("OPPROF_LLAMA_CPP_PYTHON")):
        pytest.skip("set OPPROF_LLAMA_CPP_PYTHON to a Python that has llama-cpp-python")
    (script := tmp_path / "script.py").write_text(BY_LLAMA_CPP_PYTHON)
    done, profile = run_profiled(tmp_path, [python, script, model])
    assert json.loads(done.stdout) == json.loads(run_plain([python, script, model]).stdout)
    assert graph_counters(profile.where(phase="prompt"))[1]["tokens"] == 3
    assert calls_by_op(profile.where(phase="generation", block="output"))["MUL_MAT"] == 5
    assert {(r.labels["model"], r.labels["threads"]) for r in profile.records} == {(str(model), "1")}


# As llama-cpp-python does, an installed package calls llama.cpp through ctypes.
PACKAGE = """
import ctypes
def run(library, model):
    ctypes.CDLL(library, ctypes.RTLD_LOCAL).main(2, (ctypes.c_char_p * 2)(b"", model.encode()))
"""


def test_nodes_are_put_on_the_users_line_and_not_the_packages(ggml_program, model, tmp_path):
    (packages := tmp_path / "site-packages").mkdir()
    (packages / "binding.py").write_text(PACKAGE)
    (script := tmp_path / "script.py").write_text("import binding, sys\nbinding.run(*sys.argv[1:])\n")
    library = ggml_program("own_callback", "-lllama", "-shared", "-fPIC")
    path = os.pathsep.join(filter(None, (str(packages), os.environ.get("PYTHONPATH"))))
    _, profile = run_profiled(tmp_path, [script, library, model], env={"PYTHONPATH": path})
    places = {(r.source, r.library_source, r.labels["model"]) for r in profile.records if r.library == "ggml"}
    assert places == {(f"{script}:2", "binding.py:4", str(model))}
