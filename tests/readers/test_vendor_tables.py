"""Each tool's tables, in the versions that we know."""

import json
import statistics

import pytest
from vendor_texts import (
    ALL_REDUCE,
    DISPATCH_TOTALS,
    DISPATCHES,
    GEMM,
    GRAPH,
    NSYS_IN_MICROSECONDS,
    ROCPROF_STATS,
    TOTALS,
    as_bars,
    as_csv,
    as_printed,
    rocprof_json,
    totals,
)

from opprof import UsageError

# Each of these says that the kernel k(int, int) ran twice, for 3,000 ns in all.
LAYOUTS = {
    "rocprof v1": "Index,KernelName,gpu-id,BeginNs,EndNs\n"
    '0,"k(int, int)",0,10,1010\n1,"k(int, int)",0,2000,4000\n',
    "rocprofv2, without quotes": "Dispatch_ID,GPU_ID,Kernel_Name,Start_Timestamp,End_Timestamp\n\n"
    "1,4,k(int, int),10,1010\n\n2,4,k(int, int),2000,4000\n",
    "rocprofv3, with counters": "Kernel_Name,Counter_Name,Start_Timestamp,End_Timestamp\n"
    + "".join(f'"k(int, int)",{name},{times}\n' for times in ("10,1010", "2000,4000") for name in "AB"),
    "rocprofv3's printed summary": "ROCPROFV3 SUMMARY:\n\n"
    + as_bars(
        [
            ["NAME", "DOMAIN", "CALLS", "DURATION (msec)", "MIN (msec)", "STDDEV"],
            ["hipMalloc", "HIP_API", 1, 5, 5, 0],
            ["k(int, int)", "KERNEL_DISPATCH", 2, "3.000e-03", "1.000e-03", "7.07e-04"],
        ],
        "    ",
    ),
    "rocpd's summary": '"Name","Calls","Duration (Nsec)","Min (Nsec)","Std_Dev"\n'
    '"k(int, int)",2,3000,1000,\n',
    "nsys in seconds": 'Time (%),Total Time (sec),Instances,Name\n100.0,0.000003,2,"k(int, int)"\n',
    "nsys by grid": "Total Time (ns),Instances,GridXYZ,Name\n"
    '1000,1,1 1 1,"k(int, int)"\n2000,1,2 1 1,"k(int, int)"\n',
    "nsys with copies": "Time (%),Total Time (ns),Instances,Category,Operation\n"
    '75,9000,1,MEMORY_OPER,[CUDA memcpy Host-to-Device]\n25,3000,2,CUDA_KERNEL,"k(int, int)"\n',
    "nsys's trace": "Start (ns),Duration (ns),CorrId,GrdX,Device,Name\n1,5,1,,H100 (0),[CUDA memset]\n"
    '10,1000,2,1,H100 (0),"k(int, int)"\n2000,2000,3,1,H100 (1),"k(int, int)"\n',
    "nsys's JSON": json.dumps(
        [{"Time (%)": 100.0, "Total Time (ns)": 3000, "Instances": 2, "Name": "k(int, int)"}]
    ),
    "nsys, pasted without its ruler": " Total Time (ns)  Instances  Name\n   3,000   2   k(int, int)\n",
    "two files joined": 'Name,Calls,TotalDurationNs\n"k(int, int)",1,1500\n' * 2,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(load, layout):
    profile = load(LAYOUTS[layout])
    assert totals(profile) == {"k(int, int)": (2, 3000)}
    assert profile.meta["imported"].startswith("GPU kernels")


@pytest.mark.parametrize("text", [as_csv(DISPATCHES), rocprof_json()], ids=["csv", "json"])
def test_a_trace_is_summed_over_devices_and_gives_each_gpus_time(load, text):
    profile = load(text)
    assert totals(profile) == DISPATCH_TOTALS
    assert totals(profile.group_by("device")) == {"gpu:1": (3, 11_000), "gpu:2": (1, 7001)}
    gemm = profile.ops[0]
    assert (gemm.min_ns, gemm.max_ns, gemm.device) == (5000, 7001, None)
    assert gemm.stddev_ns == pytest.approx(statistics.stdev([5000, 7001]))
    first, second = profile.gpu_time
    assert (first.span_ns, first.busy_ns, first.idle_ns) == (12_000, 10_000, 2000)
    assert (first.communication_ns, first.exposed_communication_ns) == (5000, 4000)
    assert (second.busy_ns, second.idle_ns, second.communication_ns) == (7001, 0, 0)


def test_a_barrier_packet_is_a_row_but_no_work(load):
    profile = load("KernelName,BeginNs,EndNs\na,10,20\n<barrier packet>,20,50\na,50,60\n")
    assert totals(profile.group_by("category"))["barrier"] == (1, 30)
    assert profile.gpu_time[0].idle_ns == 30


def test_a_long_trace_reads_the_same_by_either_way(load):
    """A number with a fraction sends its block down the careful way."""
    rows = [["KernelName", "BeginNs", "EndNs"]]
    rows += [[(GEMM, ALL_REDUCE)[n % 3 == 0], 100 * n + 1, 100 * n + 1 + n % 170] for n in range(20_000)]
    text = as_csv(rows)
    careful = load(text.replace("001,", "001.0,"))
    assert (load(text).records, load(text).gpu_time) == (careful.records, careful.gpu_time)
    times_ns = sorted(n % 170 for n in range(0, 20_000, 3))
    assert careful.ops[1].median_ns == pytest.approx(statistics.median(times_ns), rel=0.125)
    assert load(text).total_ns == sum(n % 170 for n in range(20_000))


def test_a_summary_gives_its_spread_and_nothing_that_it_lacks(load):
    gemm = load(as_csv(NSYS_IN_MICROSECONDS)).ops[0]
    assert (gemm.min_ns, gemm.max_ns, gemm.median_ns) == (1_000_500, 2_000_250, None)
    assert gemm.stddev_ns == pytest.approx(10_500)
    plain = load(as_csv(ROCPROF_STATS))
    assert (plain.ops[0].min_ns, plain.ops[0].stddev_ns, plain.coverage, plain.gpu_time) == (
        None,
        None,
        None,
        (),
    )


@pytest.mark.parametrize("spell", [as_printed, as_csv, as_bars])
def test_console_output_with_several_reports(load, spell):
    reports = {
        "nvtx_sum": [["Time (%)", "Total Time (ns)", "Instances", "Range"], [100.0, 70, 1, "step"]],
        "cuda_api_sum": [["Time (%)", "Total Time (ns)", "Num Calls", "Name"], [100.0, 50, 1, "cudaMemcpy"]],
        "cuda_gpu_kern_sum": NSYS_IN_MICROSECONDS,
        "cuda_gpu_mem_size_sum": [["Total (MB)", "Count", "Operation"], [4.5, 1, "[CUDA memset]"]],
        "cuda_gpu_sum": [["Total Time (ns)", "Instances", "Operation"], [4500, 3, "relu"]],
    }
    text = "".join(
        f"Processing [run.sqlite] with [{name}.py]...\n\n ** Summary ({name}):\n\n{spell(rows)}\n"
        for name, rows in reports.items()
    )
    assert totals(load(text)) == TOTALS
    assert "may hold the same calls again" in load(text).notes[0]
    assert totals(load(text, ops="ranges")) == {"step": (1, 70)}
    api = load(text, ops="api")
    assert [(op.name, op.category, op.device) for op in api.ops] == [("cudaMemcpy", "api", "cpu")]
    assert any("API calls on the host, not kernels" in note for note in api.notes)
    with pytest.raises(UsageError, match="has no CPU ops; for ops, give kernels or api or ranges"):
        load(text, ops="cpu")


@pytest.mark.parametrize("prefix", ["", "ggml-profile:", "ggml-profile: "])
def test_the_graph_profilers_tables(load, prefix):
    profile = load(f"llama_init: n_ctx = 512\n{as_bars(GRAPH, prefix)}{prefix}   \nHello, 3, 4\n" * 3)
    assert totals(profile) == {"MUL_MAT": (3, 27_000), "RMS_NORM": (3, 3000)}
    product = profile.ops[0]
    assert (product.category, product.dtypes, product.flops) == ("gemm", ("q4_0", "f32"), None)
    assert product.counters == {"work_ns": 21_000, "wait_ns": 6000}
    assert product.records[0].labels["dims"] == "64x32x1x1, 64x1x1x1 -> 32x1x1x1"
    assert totals(profile.group_by("layer")) == {"0": (6, 30_000)}
    assert "summed over threads" in profile.notes[0]


def test_a_dispatch_that_was_replayed_for_counters_counts_once(load):
    passes = [(1, 100, 110), (2, 200, 230), (1, 9000, 9020), (2, 9100, 9150)]
    rows = "".join(f"{n},k,{counter},{start},{end}\n" for n, start, end in passes for counter in "AB")
    profile = load(f"Dispatch_ID,Kernel_Name,Counter_Name,Start_Timestamp,End_Timestamp\n{rows}")
    assert (totals(profile), profile.gpu_time) == ({"k": (2, 15 + 40)}, ())
    assert "up to 2 passes" in profile.notes[0]


def test_every_further_table_gets_a_note(load):
    stats = "Title\nName,Calls,TotalDurationNs\nk,1,5\n"
    others = "Name,Instances,Total Time (ns)\nk,1,5\nTotal (MB),Count,Operation\n5,1,[CUDA memset]\n"
    notes = " ".join(load(3 * stats + others).notes)
    assert "tables at lines 5, 8 had the same header" in notes
    assert "table at line 10 may hold" in notes
    assert "times: the table at line 12" in notes
