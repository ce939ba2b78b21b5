"""Any input ends in a profile or a clear error, and a cut-off file gives what is whole in it."""

import contextlib
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from vendor_texts import (
    DISPATCHES,
    GRAPH,
    NSYS_IN_MICROSECONDS,
    ROCPROF_STATS,
    as_bars,
    as_csv,
    as_printed,
    as_trace,
    event,
    loader,
    rocprof_json,
    totals,
)

from opprof import OpprofError, Profile, ProfileFileError

INPUTS = {"Input_Dims": [[4, 8], [8, 2]], "Input_type": ["float", "float"], "Input_Strides": [[8, 1], [2, 1]]}
TRACE = as_trace(
    [
        event("cpu_op", "aten::mm", 10, 20, External_id=1, Concrete_Inputs=["", ""], **INPUTS),
        event("cuda_runtime", "cudaLaunchKernel", 12, 2, correlation=5),
        *(event("kernel", f"gemm{n}", 40 + n, 0.5, correlation=5, device=0) for n in range(3)),
    ],
    distributedInfo={"rank": 1},
)
FILES = {
    "stats": as_csv(ROCPROF_STATS),
    "dispatches": as_csv(DISPATCHES),
    "printed": as_printed(NSYS_IN_MICROSECONDS),
    "graph": as_bars(GRAPH, "ggml-profile:"),
    "trace": TRACE,
    "rocprof": rocprof_json(),
}
STATS = "Name,Calls,TotalDurationNs\nk,1,5\n"

ERRORS = {
    'line 3: Calls is "n/a", not a number': STATS + "j,n/a,5\n",
    'line 3: Calls is "1.5", not a whole number': STATS + "j,1.5,5\n",
    'line 3: TotalDurationNs is "-5"': STATS + "j,1,-5\n",
    "line 4: TotalDurationNs is empty": STATS + "\nj,1,\n",
    "line 3: Name is empty": STATS + ",1,5\n",
    "line 3: the row has 4 cells, but the header has 3": STATS + "j,1,234,5\n",
    "line 3: a quote is opened": STATS + '"j,1,5\n' + "k,1,5\n" * 20,
    'line 50002: EndNs is "1", which is before the start': "KernelName,BeginNs,EndNs\n"
    + "k,2,3\n" * 50_000
    + "k,2,1\n",
    "line 1: the table has no column of calls": "Name,TotalDurationNs\nk,5\n",
    "no column of end times": "Kernel_Name,Start_Timestamp\nk,5\n",
    "Run rocprof with --stats": "Index,KernelName,gpu-id,queue-id\n0,k,0,0\n",
    "it has no rows": "Name,Calls,TotalDurationNs\n",
    "kernels are in kernel_stats.csv": "Name,Calls,TotalDurationNs\nKERNEL_DISPATCH,4,5\n",
    "no format that opprof knows. opprof reads its own profiles": "Dear reader,\n",
    "PyTorch traces": '{"some": "JSON"}',
    "nsys export --type sqlite": "NVIDIA Tegra Profiler Report 2024.\0\1",
    "Nsight Compute report. Export it with `ncu --import": "NVR\0\1",
    "nvprof's output": '==7== Profiling result:\n"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"\n',
    "Triton's Proton": '[{"children": [], "frame": {"name": "ROOT"}}]',
    "XPlane file": b"\n\xa1\xf0\x08\x12\x0e/host:metadata",
    "Not read, and in no total: mtia_ccp_events (1 event, 2.00 µs)": as_trace(
        [event("mtia_ccp_events", "pe_exe", 1, 2)]
    ),
    "MiB of blanks": gzip.compress(b'{"traceEvents": [') + gzip.compress(b" " * (1 << 20)) * 5000,
    "blanks in a row": gzip.compress(STATS.encode()) + gzip.compress(b"\n" * (1 << 20)) * 5000,
    "Save the table as CSV": "PK\3\4",
    "no kernels or ops of PyTorch": as_trace([{}, event("v8", "parse", 1, 2)]),
    "line 3: the entry that ends here cannot be read": '{"traceEvents": [\n{},\n{"dur": "soon"}]}',
    "line 2: the JSON is damaged": '{"traceEvents": [\n{"a" 1}' + " " * 99 + "]}",
    "nested too deep": '{"traceEvents": [' + "[" * 100_000,
    "larger than 1 MiB": "x" * (2 << 20),
}


@pytest.mark.parametrize("message", ERRORS)
def test_an_error_names_the_file_and_the_cause(load, tmp_path, message):
    with pytest.raises(ProfileFileError) as caught:
        load(ERRORS[message])
    assert str(caught.value).startswith(str(tmp_path / "input"))
    assert message in str(caught.value)


@pytest.mark.parametrize("name", ["stats", "dispatches", "graph", "trace"])
def test_a_file_cut_anywhere_gives_whole_calls_only(load, name):
    text = FILES[name]
    kernels_at = text.find('"kernel"') + 200 if name == "trace" else 0
    whole, calls = load(text), [0]
    for length in range(len(text) - 1, kernels_at, -3)[::-1]:
        with contextlib.suppress(ProfileFileError):
            part = load(text[:length])
            assert set(part.records) <= set(whole.records)
            assert len(part.records) >= calls[-1]
            calls.append(len(part.records))
            started_rows = text[:length].rstrip().count("\n") - (name == "graph")
            if name == "trace" or len(part.records) < started_rows:
                assert "cut off" in part.notes[0]
    assert set(calls) == set(range(len(whole.records) + 1))


def test_a_cut_off_gzip_stream_is_announced(load, capsys):
    events = [event("kernel", "k", n * 7919 % 10_007, 2) for n in range(3000)]
    data = gzip.compress(as_trace(events).encode())
    calls, total_ns = totals(load(data[: len(data) // 2]))["k"]
    assert 1000 < calls < 2000
    assert total_ns == 2000 * calls
    assert "cut off" in capsys.readouterr().err


PIECES = [
    '"',
    ",",
    ";",
    "|",
    "\n",
    "\0",
    "-",
    "{",
    "}",
    "[",
    "]",
    "null",
    "inf",
    "\\",
    "\\ud800",
    "9" * 19,
    "e99",
    ".",
    "²",
    "٣",
]
EDITS = st.tuples(
    st.floats(0, 1), st.integers(0, 12), st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=3)
)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=150)
@given(edits=st.lists(EDITS, min_size=1, max_size=3), ops=st.sampled_from([None, None, "cpu"]))
def test_damaged_files(tmp_path_factory, name, edits, ops):
    data = FILES[name].encode()
    for place, removed, inserted in edits:
        at = int(place * len(data))
        data = data[:at] + inserted + data[at + removed :]
    try:
        profile = loader(tmp_path_factory.getbasetemp() / "damaged")(data, ops=ops)
    except OpprofError:
        return
    profile.report(by="category", file=io.StringIO())
    assert Profile.from_json(profile.to_json()).rows() == profile.rows()
