"""Traces of several ranks, some of them cut off, and gates on runs that broke down."""

import json

import pytest
from made_runs import made, printed, rank_of, row, words

import opprof
from opprof import ProfileFileError


def write_trace(folder, rank, cut_before=None):
    """Three steps of 10 ms of a product, then 30 ms of a collective."""
    events = [{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": 0, "dur": 5}]
    for step in range(3):
        for name, start_us, length_us in (
            (f"gemm{step}", 0, 10_000),
            ("ncclKernel_AllReduce", 10_000, 30_000),
        ):
            times = {"ts": 50_000 * step + start_us, "dur": length_us}
            events.append({"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7, **times})
    text = json.dumps({"distributedInfo": {"rank": rank, "world_size": 3}, "traceEvents": events})
    (folder / f"rank{rank}.json").write_text(text[: cut_before and text.index(cut_before)])


def job(folder, cut_before=None):
    folder.mkdir(exist_ok=True)
    for rank in range(3):
        write_trace(folder, rank, cut_before if rank == 2 else None)
    return opprof.load(folder)


def test_each_rank_keeps_its_gpu_time(tmp_path):
    profile = job(tmp_path)
    for pooled in (profile, opprof.Profile.from_json(profile.to_json()), opprof.merge(profile)):
        found = [
            (gpu.rank, gpu.busy_ns, gpu.idle_ns, gpu.exposed_communication_ns) for gpu in pooled.gpu_time
        ]
        assert found == [(rank, 120e6, 20e6, 90e6) for rank in range(3)]
    assert "rank 2, gpu:0 busy 120 ms" in printed(profile)
    assert "gpu_time" not in printed(profile)
    assert opprof.merge(profile, profile).gpu_time == ()


def test_a_trace_cut_before_its_kernels_costs_only_itself(tmp_path):
    profile = job(tmp_path, "gemm0")
    assert sum(op.calls for op in profile.ops) == 12
    assert "Missing: rank 2" in printed(profile)
    assert "rank2.json: it is cut off" in " ".join(profile.notes)


def test_a_cut_off_rank_is_no_straggler(tmp_path):
    text = words(printed(job(tmp_path, "gemm1"), by="rank"))
    assert "Straggler none" in text
    assert "In rank 2: The file is cut off" in text


def test_a_run_that_broke_down_passes_no_gate(tmp_path):
    ranks = [rank_of(rank, 2, row("add")) for rank in range(2)]
    for old, new, cause in (
        (made(row("add")), made(), "no ops"),
        (ranks, ranks[:1], "left no profile"),
        (job(tmp_path / "old"), job(tmp_path / "new", "gemm1"), "cut off"),
    ):
        with pytest.raises(ProfileFileError, match=cause):
            opprof.diff(old, new, fail_over="10%")
        assert opprof.diff(old, new).total.calls_change < 0
    assert not opprof.diff(ranks[0], ranks[0], fail_over="10%").regressions


def test_files_of_different_kinds_are_pointed_out(tmp_path):
    kernels, recorded = job(tmp_path), made(row("add"))
    for notes in (opprof.diff(kernels, recorded).notes, opprof.subtract(kernels, recorded).notes):
        assert any("GPU kernels from a PyTorch trace and recorded ops" in note for note in notes)


def test_a_lone_cut_off_rank_still_prints(tmp_path):
    write_trace(tmp_path, 0, "gemm1")
    assert "cut off" in printed(opprof.load(tmp_path), by="rank")
