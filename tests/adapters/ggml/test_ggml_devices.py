"""Backends other than the CPU's, on the real scheduler. The CPU stands in for each device."""

from pathlib import Path

import pytest

from native_programs import compile_program, run_plain, run_profiled
from opprof.analysis.graphs import graph_totals

PASSIVE = {"OMP_WAIT_POLICY": "passive"}


@pytest.mark.parametrize("method", ["hooks", "callback"])
def test_tensors_that_are_split_over_devices_give_the_same_results(ggml_program, tmp_path, method):
    command = [ggml_program("split_tensors", "-lggml")]
    done, profile = run_profiled(tmp_path, command, "--sync", env=PASSIVE | {"OPPROF_GGML_METHOD": method})
    assert done.stdout == run_plain(command, PASSIVE).stdout != ""
    assert "does not time Meta(CPU,CPU) by node" in " ".join(profile.notes)
    # The positions that the device reads are a copy, which is empty when the graph starts.
    graphs = {r.labels["phase"]: r.calls for r in profile.records if "tokens" in r.counters}
    assert graphs == {"prompt": 1, "generation": 1}


def test_a_pipeline_of_devices_is_left_to_run(ggml_program, tmp_path):
    command = [ggml_program("pipeline")]
    done, profile = run_profiled(tmp_path, command, env=PASSIVE)
    assert done.stdout == run_plain(command, PASSIVE).stdout == "1\n"
    assert {op.name: op.calls for op in profile.ops} == {"ggml_graph": 3, "ggml_wait": 1}
    # The device works on while the program sleeps three times for 10 ms, and then waits for 20.
    totals = graph_totals(profile.contents)
    assert totals.tokens == 12 and totals.wall_ns >= 50e6


def test_sync_times_a_pipelines_nodes(ggml_program, tmp_path):
    _, profile = run_profiled(tmp_path, [ggml_program("pipeline")], "--sync", env=PASSIVE)
    assert {r.name: r.calls for r in profile.records if r.device == "CUDA0"} == {"GET_ROWS": 3, "SQR": 3}


def test_inlined_barriers_leave_the_times_but_no_work_or_wait(ggml_program, tmp_path):
    source = Path(__file__).with_name("inlined_barriers.c")
    shim = compile_program(source, tmp_path / "shim.so", "-shared", "-fPIC", "-D_GNU_SOURCE", "-ldl")
    command = [ggml_program("small_graphs"), "mixed", "plan", 2]
    shell = ["sh", "-c", f'LD_PRELOAD="{shim} $LD_PRELOAD" exec "$@"', "sh", *command]
    done, profile = run_profiled(tmp_path, shell, env=PASSIVE)
    assert done.stdout == run_plain(command, PASSIVE).stdout
    nodes = [record for record in profile.records if "node" in record.labels]
    assert len(nodes) == 8 and all(record.total_ns > 0 for record in nodes)
    assert not any("work_ns" in record.counters for record in profile.records)
    assert "barriers inlined" in " ".join(profile.notes)
