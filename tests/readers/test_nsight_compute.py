"""Nsight Compute's four layouts give the same kernels, with the work that it counted."""

import pytest
from vendor_texts import as_csv, totals

import opprof
from opprof import ProfileFileError
from opprof.cli import main
from samples import sample

NAME = "void saxpy<float, 2>(float *, int)"
COUNTER = "smsp__sass_thread_inst_executed_op_f{}_pred_on.sum".format
METRICS = [
    ("gpu__time_duration.sum", "us", "1,234.56"),
    ("dram__bytes_read.sum", "Mbyte", "2.50"),
    ("dram__bytes_write.sum", "byte", "1,024"),
    (COUNTER("add"), "inst", "1,000"),
    (COUNTER("mul"), "inst", "0"),
    (COUNTER("fma"), "inst", "20,000"),
    ("sm__throughput.avg.pct_of_peak_sustained_elapsed", "%", "n/a"),
]
LOG = "==PROF== Connected to process 7 (/bin/app)\n==PROF== Disconnected from process 7\n"


def details(metrics=METRICS, name=NAME):
    header = [
        "ID",
        "Process ID",
        "Kernel Name",
        "Device",
        "Metric Name",
        "Metric Unit",
        "Metric Value",
        "Rule Name",
    ]
    return LOG + as_csv([header, *([launch, 7, name, 0, *metric] for launch in (0, 1) for metric in metrics)])


def raw_page():
    names, metric_units, values = zip(*METRICS, strict=True)
    header = ["ID", "Process ID", "Kernel Name", "Device", *names, "device__attribute_display_name"]
    rows = ([launch, 7, NAME, 0, *values, "NVIDIA L4"] for launch in (0, 1))
    return LOG + as_csv([header, ["", "", "", "", *metric_units, ""], *rows])


def summary():
    header = ["Process ID", "Kernel Name", "Device", "Invocations", "Metric Name", "Metric Unit"]
    rows = ([7, NAME, 0, 2, *metric, metric[2], metric[2]] for metric in METRICS)
    return as_csv([[*header, "Minimum", "Maximum", "Average"], *rows])


def console(after_name, values):
    rows = "".join(f"    {name:60} {unit:8} {f'{value:>12}' * values}\n" for name, unit, value in METRICS)
    return f"  {NAME}{after_name}\n    Section: Command line profiler metrics\n    ---- ---- ----\n{rows}\n"


LAYOUTS = {
    "details": details(),
    "raw": raw_page(),
    "summary": summary(),
    "console": LOG + 2 * console(" (8, 1, 1)x(128, 1, 1), Context 1, Stream 7, Device 0, CC 8.9", 1),
    "old console": 2 * console(", 2021-Mar-04 10:11:12, Context 1, Stream 7", 1),
    "console summary": console(" (8, 1, 1)x(128, 1, 1), Device 0, CC 8.9, Invocations 2", 3),
}


def in_german(text):
    for _, _, value in METRICS:
        text = text.replace(
            value,
            value.translate(str.maketrans(",.", ".,")).join(
                '""' if value == "2.50" and '",' in text else ["", ""]
            ),
        )
    return text


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: in_german(text).encode(),
    ],
    ids=["as written", "PowerShell", "German"],
)
def test_each_layout(load, layout, save):
    (op,) = load(save(LAYOUTS[layout])).ops
    assert (op.name, op.calls, op.total_ns, op.min_ns) == (NAME, 2, 2_469_120, 1_234_560)
    assert (op.bytes_in, op.bytes_out, op.flops, op.dtypes) == (5_000_000, 2048, 82_000, ("float32",))


def test_the_report_says_that_the_work_was_measured_and_whose_peaks_bound_it(tmp_path, capsys):
    (tmp_path / "raw").write_text(raw_page())
    assert main(["roofline", str(tmp_path / "raw")]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "5.00 MB (measured)" in shown
    assert "published peaks of the L4" in shown
    assert "modelled work" not in shown


@pytest.mark.parametrize(
    ("name", "metrics", "flops"),
    [
        (NAME, METRICS[:5], None),
        ("sm90_xmma_gemm_bf16", METRICS, None),
        (
            "sm90_xmma_gemm_bf16",
            [*METRICS, *((f"sm__ops_path_tensor_src_bf16{end}.sum", "", 9000) for end in ("", "_dst_fp32"))],
            2 * 50_000,
        ),
        (
            NAME,
            [
                ("Duration", "usecond", 2),
                ("smsp__cycles_elapsed.avg.per_second", "cycle/nsecond", 1.5),
                *((f"{COUNTER(op)}.per_cycle_elapsed", "inst/cycle", 0.5) for op in ("add", "mul", "fma")),
            ],
            2 * 3000 * 2,
        ),
    ],
    ids=["a counter is missing", "tensor cores were not counted", "they were", "rates for each cycle"],
)
def test_operations_are_known_only_if_all_were_counted(load, name, metrics, flops):
    assert load(details(metrics, name)).ops[0].flops == flops


def test_a_time_that_is_given_twice_counts_once(load):
    assert totals(load(details([("Duration", "ms", 2), ("gpu__time_duration.sum", "ms", 2)]))) == {
        NAME: (2, 4e6)
    }


@pytest.mark.parametrize(
    ("metrics", "message"),
    [(METRICS[1:], "--metrics gpu__time_duration.sum"), ([("Duration", "cycle", 5)], "line 4.*unit 'cycle'")],
)
def test_a_file_without_times(load, metrics, message):
    with pytest.raises(ProfileFileError, match=message):
        load(details(metrics))


def test_a_time_is_never_given_to_the_kernel_before(load):
    profile = load(LAYOUTS["console"] + console(", garbled", 1).replace("1,234.56", "7.00"))
    assert totals(profile) == {NAME: (2, 2_469_120)}
    assert "no kernel's name" in profile.notes[0]


def test_the_samples_bytes_agree_with_its_own_throughput():
    (op,) = opprof.load(sample("ncu/details.csv")).ops
    assert op.bytes_per_second == pytest.approx(345.14e9, rel=0.002)
    assert op.flops is None
