"""Real files give the totals that were worked out for them apart from opprof."""

import gzip
import json

import pytest
from vendor_texts import totals

import opprof
from opprof import Profile
from samples import sample

FROM_FRAMEWORKS = [
    *(f"rocprof/{name}.csv" for name in ("v1_blas.stats", "v1_llama.stats", "v1_llama_dispatches")),
    "rocprof/v3_decode_kernel_trace.csv",
    *(f"nsys/ocr_{stage}_cuda_gpu_kern_sum.csv" for stage in ("all", "decode")),
    *(f"kineto/{name}.json.gz" for name in ("nccl_rank0", "nccl_rank1", "mi250_minitoy", "v100_2021")),
    *(f"kineto/{name}.json.gz" for name in ("sglang_graph_decode", "h100_launch_bound")),
    "nsys/2026_h100_two_gpus.sqlite",
    "rocprof/v3_rocpd.db",
    *(f"ncu/{name}" for name in ("details.csv", "speed_of_light.csv")),
]
OTHERS = [
    *(f"rocprof/{name}.csv" for name in ("v1_api.hip_stats", "v3_hip_api_stats")),
    *(f"rocprof/v3_{count}col_kernel_trace.csv" for count in (18, 22)),
    "nsys/conv_2019_stats.txt",
    "ncu/console.txt",
    "nsys/2023_one_kernel.sqlite",
    "rocprof/counter_passes.csv.gz",
]


@pytest.mark.parametrize("name", FROM_FRAMEWORKS + OTHERS)
def test_totals_to_the_nanosecond(name):
    expected = json.loads(sample("expected.json").read_text())[name]
    profile = opprof.load(sample(name))
    assert len(profile.ops) == expected["kernels"]
    assert sum(op.calls for op in profile.ops) == expected["calls"]
    assert profile.total_ns == expected["total_ns"]
    assert profile.ops[0].name == expected["top"]
    assert profile.meta.get("rank") == expected.get("rank", 0 if "sglang" in name else None)
    assert profile.meta["imported"].startswith("API calls") == expected.get("api_calls_not_kernels", False)
    assert not any("cut off" in note for note in profile.notes)
    if not name.startswith(("kineto/", "ncu/details")):
        assert all(op.bytes_in is None and op.flops is None and op.source is None for op in profile.ops)
    assert Profile.from_json(profile.to_json()) == profile


@pytest.mark.parametrize("name", FROM_FRAMEWORKS)
def test_little_kernel_time_is_other(name):
    profile = opprof.load(sample(name))
    assert totals(profile.group_by("category")).get("other", (0, 0))[1] <= 0.05 * profile.total_ns


def test_rocclr_copies_are_no_collectives_and_softmax_is_a_category():
    profile = opprof.load(sample("rocprof/v1_blas.stats.csv"))
    categories = totals(profile.group_by("category"))
    assert "collective" not in categories
    assert categories["copy"][1] == pytest.approx(7.05e9, rel=0.005)
    assert categories["softmax"][1] / profile.total_ns == pytest.approx(0.079, abs=0.0005)


def test_statistics_and_dispatches_of_one_run_agree():
    stats, dispatches = (
        opprof.load(sample(f"rocprof/v1_llama{end}.csv")) for end in (".stats", "_dispatches")
    )
    assert totals(stats) == totals(dispatches)
    assert stats.ops[0].min_ns is None


def test_gpu_time_agrees_with_a_count_of_microseconds():
    path = sample("kineto/nccl_rank0.json.gz")
    work, communication = set(), set()
    for event in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]:
        if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset"):
            ticks = range(event["ts"], event["ts"] + int(event["dur"]))
            (communication if event["name"].startswith("nccl") else work).update(ticks)
    (gpu,) = opprof.load(path).gpu_time
    busy = work | communication
    assert gpu.busy_ns == 1000 * len(busy)
    assert gpu.idle_ns == 1000 * (max(busy) + 1 - min(busy) - len(busy))
    assert gpu.exposed_communication_ns == 1000 * len(communication - work)


@pytest.mark.parametrize("name", ["mi250_minitoy", "v100_2021"])
def test_cpu_ops_hold_all_the_time_of_their_kernels_and_copies(name):
    kernels, copies, ops = (
        opprof.load(sample(f"kineto/{name}.json.gz"), ops=o) for o in ("kernels", "copies", "cpu")
    )
    on_gpu_ns = sum(record.self_ns for record in ops.records if record.device != "cpu")
    assert on_gpu_ns == kernels.total_ns + copies.total_ns
