"""Google Benchmark JSON, as real suites write it."""

import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opprof
from opprof.readers.gbench.sweep import parse_sweep
from opprof.render.text.screen import Screen
from opprof.render.text.sweep_table import sweep_lines
from samples import sample

FILES = {
    "commscope_gpu_to_pinned": ["Comm_hipMemcpyAsync_GPUToPinned/0/0"],
    "commscope_gpu_to_gpu": [f"Comm_hipMemcpyAsync_GPUToGPU/0/{gpu}" for gpu in range(8)],
    "commscope_truncated": ["Comm_implicit_managed_HostWrGPU_coarse/0/0"],
    "old_format_gpu_to_pinned": ["NUMA_Memcpy_GPUToPinned/0/0"],
}


def entry(name, real_time=100.0, **keys):
    return {"name": name, "real_time": real_time, "time_unit": "ns", **keys}


def text_of(*entries):
    return json.dumps({"context": {"num_cpus": 2}, "benchmarks": entries}, indent=1)


def sweep_of(*entries):
    return parse_sweep(text_of(*entries).encode(), "x.json")


def shape_of(sweep):
    return {series.name: [point.bytes for point in series.points] for series in sweep.series}


@pytest.mark.filterwarnings("ignore:.*cut off")
@pytest.mark.parametrize("name", FILES)
def test_real_sweeps_agree_with_their_own_aggregates(name):
    path = sample(f"gbench/{name}.json")
    expected = json.loads(sample("expected.json").read_text())[f"gbench/{name}.json"]
    sweep = opprof.load_sweep(path)
    assert [series.name for series in sweep.series] == FILES[name]
    assert bool(sweep.warnings) == expected.get("truncated", False)
    points = [point for series in sweep.series for point in series.points]
    assert sum(point.repetitions for point in points) == expected["measurements"]
    entries = {e["name"]: e for e in map(json.loads, re.findall(r'\{\s*"name"[^{}]*\}', path.read_text()))}
    for point in points:
        mean, stddev = entries[point.name + "_mean"], entries[point.name + "_stddev"]
        assert point.bytes == round(mean["bytes"])
        assert point.mean_ns == pytest.approx(mean["real_time"])
        assert point.mean_bytes_per_second == pytest.approx(mean["bytes_per_second"])
        assert point.stddev_bytes_per_second == pytest.approx(stddev["bytes_per_second"], rel=1e-2)


def test_a_real_suite_with_no_bytes_keeps_its_times():
    points = [
        p for series in opprof.load_sweep(sample("gbench/kokkos_openmp.json")).series for p in series.points
    ]
    assert len(points) == 198
    assert {(p.bytes, p.mean_bytes_per_second, p.stddev_bytes_per_second, p.stddev_ns) for p in points} == {
        (None,) * 4
    }
    assert points[0].mean_ns == pytest.approx(1_862_120.6)


def test_rates_are_averaged_over_repetitions_each_in_its_own_unit():
    times = [(2000, "ns"), (4, "us"), (0.001, "ms"), (8e-6, "s")]
    (series,) = sweep_of(*(entry("p/12", time, time_unit=unit, bytes=4096.0) for time, unit in times)).series
    (point,), rates = series.points, 4096 / np.array([2e-6, 4e-6, 1e-6, 8e-6])
    assert (point.bytes, point.repetitions) == (4096, 4)
    assert point.mean_bytes_per_second == pytest.approx(rates.mean())
    assert point.stddev_bytes_per_second == pytest.approx(rates.std(ddof=1))


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"p/0/1/log2(N):9/manual_time": 512, "p/0/1/log2(N):8/manual_time": 256}, {"p/0/1": [256, 512]}),
        ({"p/8/0/1": 256, "p/9/0/1": 512, "p/8/0/8": 256}, {"p/0/1": [256, 512], "p/0/8": [256]}),
        ({"p/8/0/1": 512, "p/9/0/1": 1024, "p/8/1/0": 512}, {"p/0/1": [512, 1024], "p/1/0": [512]}),
        ({"p/20/0/1": 1 << 21}, {"p/0/1": [1 << 21]}),
        ({"p/64/threads:2": 512, "p/64/threads:1": 512}, {"p/threads:2": [512], "p/threads:1": [512]}),
        ({"p/fast/repeats:3/real_time": 9, "p/slow/repeats:3/real_time": 9}, {"p/fast": [9], "p/slow": [9]}),
        ({"p": 7}, {"p": [7]}),
    ],
)
def test_the_size_is_told_from_the_ids(sizes, expected):
    assert shape_of(sweep_of(*(entry(name, bytes=size) for name, size in sizes.items()))) == expected


def test_zero_to_zero_is_a_copy_to_itself_only_between_gpus():
    names = ("Comm_x_GPUToGPU/0/0/8", "Comm_x_GPUToGPU/0/1/8", "Comm_x_HostToGPU/0/0/8")
    labels = [series.label for series in sweep_of(*(entry(name, bytes=256) for name in names)).series]
    assert labels == ["GPU 0 to itself", "GPU 0 to 1", "NUMA 0, GPU 0"]


def test_a_rate_with_no_bytes_gives_the_size():
    sweep = sweep_of(
        entry("BM_memcpy/8192", 300, cpu_time=151, bytes_per_second=8192 / 150e-9),
        entry("BM_sum/100/real_time", 200, cpu_time=1, bytes_per_second=4e9),
    )
    assert shape_of(sweep) == {"BM_memcpy": [8192], "BM_sum": [800]}
    assert sweep.series[1].points[0].mean_bytes_per_second == 4e9


def test_what_is_no_measurement_is_left_out_and_failures_are_told():
    sweep = sweep_of(
        entry("p/8", bytes=256),
        entry("p/8_mean", 1, bytes=256),
        entry("own_mean"),
        entry("p/9", 0, error_occurred=True, error_message="no memory"),
        entry("p/10", 0, skipped=True, skip_message="no peer"),
        entry("p/11", float("nan"), bytes=2048),
        entry("p/12", time_unit="weeks"),
        entry("q/1", bytes=float("inf")),
        {"name": "p_BigO", "big_o": "N"},
        {"name": "p_RMS", "rms": 0.1},
        7,
    )
    assert shape_of(sweep) == {"p": [256], "own_mean": [None], "q": [None]}
    assert sweep.series[0].points[0].stddev_bytes_per_second is None
    for told in (
        "1 of its entries that failed (no memory)",
        "(no peer)",
        "2 of its entries with no real_time",
    ):
        assert told in " ".join(sweep.warnings)


def test_a_file_of_aggregates_alone():
    shared = {"run_type": "aggregate", "repetitions": 5}
    (series,) = sweep_of(
        entry(
            "p/8/manual_time_mean", 128, aggregate_name="mean", bytes=256, bytes_per_second=2.1e9, **shared
        ),
        entry("p/8/manual_time_stddev", 3, aggregate_name="stddev", bytes=0, bytes_per_second=5e7, **shared),
    ).series
    assert series.points == (opprof.model.sweep.Point("p/8/manual_time", 256, 5, 2.1e9, 5e7, 128, 3),)


CLEAN = text_of(*(entry(f"p/{power}", bytes=2**power, other=float("nan")) for power in (8, 9, 10)))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("NaN", "-nan").encode(),
        b"Running ./bench {fast}\n\xff\n" + CLEAN.encode(),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(data):
    assert parse_sweep(data, "x.json") == parse_sweep(CLEAN.encode(), "x.json")


def test_a_file_cut_anywhere_gives_its_whole_entries_and_a_warning():
    for end in range(len(CLEAN)):
        whole = CLEAN[:end].count("NaN\n  }")
        if whole == 0:
            with pytest.raises(opprof.ProfileFileError, match=r"x\.json: it"):
                parse_sweep(CLEAN[:end].encode(), "x.json")
            continue
        sweep = parse_sweep(CLEAN[:end].encode(), "x.json")
        assert shape_of(sweep) == {"p": [256, 512, 1024][:whole]}
        assert "cut off" in sweep.warnings[0]


def test_a_folder_is_read_file_by_file(tmp_path):
    for name, text in {"a.json": CLEAN, "b.JSON": CLEAN[:-3], "c.json": "{}", "d.txt": "x"}.items():
        (tmp_path / name).write_text(text)
    with pytest.warns(UserWarning) as caught:
        sweep = opprof.load_sweep(tmp_path, tmp_path / "a.json")
    assert list(shape_of(sweep)) == ["p (a.json)", "p (b.JSON)"]
    assert [str(warning.message) for warning in caught] == list(sweep.warnings)
    assert "b.JSON: it is cut off" in sweep.warnings[0] and "c.json: it is not" in sweep.warnings[1]


VALUES = st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "s", [], {}, 10**400])
NAMES = st.lists(st.sampled_from(["p", "8", "9", "n:99", "threads:2", "real_time", "x_mean", "x_stddev", ""]))
KEYS = ("real_time", "cpu_time", "time_unit", "bytes", "bytes_per_second", "repetitions", "aggregate_name")
ENTRIES = st.fixed_dictionaries(
    {"name": NAMES.map("/".join), "real_time": st.floats(0) | VALUES},
    optional={**dict.fromkeys(KEYS[1:], VALUES), "run_type": st.sampled_from(["aggregate", "iteration", []])},
)


@settings(max_examples=150)
@given(st.lists(ENTRIES, max_size=6))
def test_any_entries_give_a_table_or_a_clear_error(entries):
    try:
        sweep = sweep_of(*entries)
    except opprof.ProfileFileError as error:
        assert "holds no measurement" in str(error)
        return
    assert list(sweep_lines(sweep, Screen(80, "utf-8", False)))
    for point in (point for series in sweep.series for point in series.points):
        assert (point.bytes is None) == (point.mean_bytes_per_second is None)
