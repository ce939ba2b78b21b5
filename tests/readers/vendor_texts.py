"""Small files in the vendors' layouts, with made-up figures, and ways to load them."""

import csv
import io
import json

import opprof

GEMM = "void gemm<float, 4>(float*, int) [clone .kd]"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*, unsigned long, ncclWork*)"
TOTALS = {GEMM: (1200, 1_234_567_890), "relu": (3, 4500)}

ROCPROF_STATS = [
    ["Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage"],
    [GEMM, 1200, 1_234_567_890, 1_028_806, 99.9996],
    ["relu", 3, 4500, 1500, 0.0004],
]
NSYS_IN_MICROSECONDS = [
    ["Time (%)", "Total Time (us)", "Instances", "Avg (us)", "Min (us)", "Max (us)", "StdDev (us)", "Name"],
    [100.0, 1_234_567.89, 1200, 1028.807, 1000.5, 2000.25, 10.5, GEMM],
    [0.0, 4.5, 3, 1.5, 1.125, 1.875, 0.375, "relu"],
]
START_NS = 8_819_330_200_067_564
DISPATCHES = [
    ["Kind", "Agent_Id", "Queue_Id", "Kernel_Name", "Start_Timestamp", "End_Timestamp", "Grid_Size_X"],
    ["KERNEL_DISPATCH", "Agent 1", 1, GEMM, START_NS, START_NS + 5000, 1024],
    ["KERNEL_DISPATCH", "Agent 1", 2, ALL_REDUCE, START_NS + 4000, START_NS + 9000, 64],
    ["KERNEL_DISPATCH", "Agent 2", 1, GEMM, START_NS, START_NS + 7001, 1024],
    ["KERNEL_DISPATCH", "Agent 1", 1, "relu", START_NS + 11_000, START_NS + 12_000, 1024],
]
DISPATCH_TOTALS = {GEMM: (2, 12_001), ALL_REDUCE: (1, 5000), "relu": (1, 1000)}
GRAPH = [
    [
        "node idx",
        "op name",
        "proc (nsec)",
        "sync (nsec)",
        "total (nsec)",
        "op dims",
        "op types",
        "tensor names",
    ],
    [0, "RMS_NORM", 900, 100, 1000, "64:1:1:1 -> 64:1:1:1", "f32 -> f32", "inp_embd -> norm-0"],
    [
        1,
        "MUL_MAT",
        7000,
        2000,
        9000,
        "64:32:1:1 x 64:1:1:1 -> 32:1:1:1",
        "q4_0 x f32 -> f32",
        "w x norm-0 -> Qcur-0",
    ],
]


def as_csv(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def as_bars(rows, prefix=""):
    header, *body = rows
    ruler = ["---:"] * len(header)
    return "".join(f"{prefix}| {' | '.join(map(str, row))} |\n" for row in (header, ruler, *body))


def as_printed(rows):
    """As nsys prints a table: numbers to the right, with thousands separators."""
    texts = [[cell if isinstance(cell, str) else f"{cell:,}" for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    texts.insert(1, ["-" * width for width in widths])
    return "".join(" " + "  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) + "\n" for row in texts)


def event(category, name, start_us, duration_us, tid=1, **args):
    args = {key.replace("_", " "): value for key, value in args.items()}
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 0,
        "tid": tid,
        "ts": start_us,
        "dur": duration_us,
        "args": args,
    }


def as_trace(events, **sections):
    return json.dumps({"schemaVersion": 1, **sections, "traceEvents": events}, indent=1)


def rocprof_json():
    def dispatch(kernel, agent, start_ns, end_ns):
        info = {"agent_id": {"handle": agent}, "kernel_id": kernel, "grid_size": {"x": 1}}
        return {"start_timestamp": start_ns, "end_timestamp": end_ns, "dispatch_info": info}

    names = [GEMM, ALL_REDUCE, "relu"]
    process = {
        "metadata": {"pid": 7},
        "agents": [{"id": {"handle": 900 + node}, "logical_node_id": node} for node in (1, 2)],
        "buffer_records": {
            "hip_api": [{"args": [{"a": 1}, {"b": 2}]}] * 3,
            "kernel_dispatch": [
                dispatch(names.index(name), 900 + int(agent[-1]), start_ns, end_ns)
                for _, agent, _, name, start_ns, end_ns, _ in DISPATCHES[1:]
            ],
        },
        "kernel_symbols": [
            {"kernel_id": index, "kernel_name": "_Z1f.kd", "formatted_kernel_name": name}
            for index, name in enumerate(names)
        ],
    }
    return json.dumps({"rocprofiler-sdk-tool": [process]})


def totals(profile):
    return {op.name: (op.calls, op.total_ns) for op in profile.ops}


def loader(path):
    def load(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return opprof.load(path, **options)

    return load
