"""The cache report's rows, its printed table, its flag and its section of the file."""

import io
import json

import numpy as np
import pytest

from opprof import Profile, ProfileFileError, UsageError, profiler
from profiling import profiled, run_python

HEADER = ["Name", "FileName", "CheckTimes", "TLBMissRate", "L1MissRate", "L2MissRate"]
SECTION = {
    "line_bytes": 64,
    "page_bytes": 4096,
    "levels": [{"size_bytes": 32768, "ways": 8, "source": "machine"}, {"size_bytes": 1 << 20, "ways": 16}],
    "tlb": {"entries": 1536, "ways": 12, "source": "assumed"},
    "no_counters": "the kernel offers none",
}


def record(name, accesses=None, l1=0, calls=1, **counters):
    if accesses is not None:
        misses = {"cache_tlb_misses": 1, "cache_l1_misses": l1, "cache_l2_misses": l1 / 2}
        counters = {"cache_calls": 1, "cache_accesses": accesses, **misses, **counters}
    return {"name": name, "calls": calls, "total_ns": 1000, "stack": [0], "counters": counters}


def profile_of(*records, cache=SECTION):
    frames = [{"file": "/app/model.py", "line": 9}]
    return Profile.from_json(
        json.dumps({"format": "opprof", "version": 1, "frames": frames, "records": records, "cache": cache})
    )


def reported(profile, *args, **options):
    stream = io.StringIO()
    return profile.report_cache(*args, file=stream, **options), stream.getvalue()


MIXED = profile_of(
    record("matmul"),
    record("add", 1000, 125),
    record("take", 400, 200, cache_sampled_calls=1),
    record("sum", 800, 8, calls=2),
    record("reshape", 0),
)


def test_rates_are_misses_over_check_times_and_unknown_is_empty():
    rows, _ = reported(MIXED)
    assert rows[0] == HEADER
    assert rows[1] == ["add", "/app/model.py:9", "1000", "0.001", "0.125", "0.0625"]
    assert [row[2:] for row in rows[-2:]] == [["0", "", "", ""], ["", "", "", ""]]


@pytest.mark.parametrize(
    ("key", "first"),
    [
        ("CheckTimes", "add sum take"),
        ("l1missrate", "take add sum"),
        ("TLBMissRate", "take sum add"),
        ("Name", "take sum reshape"),
    ],
)
def test_it_sorts_by_any_column(key, first):
    assert [row[0] for row in reported(MIXED, key)[0][1:4]] == first.split()


@pytest.mark.parametrize("width", [80, 160])
def test_the_table_marks_what_is_sampled_partial_assumed_or_not_modelled(width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    text = reported(MIXED)[1]
    lines = {line.split()[0]: line for line in text.splitlines() if line}
    assert "not modelled" in lines["matmul"]
    assert "~50.0%" in lines["take"]
    assert ">800" in lines["sum"]
    assert "1,536 entries 12-way (assumed)" in text
    assert text.count("hardware counters") == 1
    assert max(map(len, text.splitlines())) <= width


def test_hardware_counts_are_further_columns_marked_as_measured():
    profile = profile_of(record("matmul", hardware_calls=1, hardware_l1_misses=77), record("add", 8, 1))
    rows, text = reported(profile, "MeasuredL1Misses")
    assert rows[0] == [*HEADER, "MeasuredL1Misses"]
    assert [row[-1] for row in rows[1:]] == ["77", ""]
    assert "hardware's counts" in text
    assert "no hardware counters" not in text


def test_a_group_sums_its_misses_and_accesses():
    assert float(reported(MIXED, by="line")[0][1][4]) == pytest.approx(333 / 2200)


def test_a_bad_column_and_a_profile_without_the_flag_are_refused():
    with pytest.raises(UsageError, match="give one of Name, FileName, CheckTimes, TLBMissRate"):
        reported(MIXED, "L3MissRate")
    with pytest.raises(UsageError, match="record_cache=1"):
        reported(profiled(lambda: np.ones(3)))


def test_the_section_is_checked_and_survives_a_save():
    section = {**SECTION, "later": [1], "tlb": {"entries": 64, "later": 2}}
    assert json.loads(profile_of(cache=section).to_json())["cache"] == section
    with pytest.raises(ProfileFileError, match=r"cache.levels\[0\].ways is \"many\""):
        profile_of(cache={"levels": [{"ways": "many"}]})


def test_a_live_report_prints_it_too_and_either_measures_or_says_why_not(capsys):
    with profiler.profile(record_cache=1, cache_geometry="l1 = 16 KiB/4, L2=256K, L3=0"):
        np.ones(1000)
    assert profiler.report()[0][2] == "Count"
    text = capsys.readouterr().out
    assert "L1 16 KiB 4-way (as given), L2 256 KiB" in text
    assert text.count("no hardware counters") + text.count("hardware's counts") == 1
    header, row = profiler.report_cache()
    assert (header[:6], row[2]) == (HEADER, "1000")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("L1=big", "give sizes and ways"),
        ("L9=1M", "give sizes and ways"),
        ("L1=-4K", "give sizes and ways"),
        ("L1=32K/8/2", "give sizes and ways"),
        ("L1=3µ", "give sizes and ways"),
        (7, "give sizes and ways"),
        ("L1=0", "give L1 a size"),
        ("L2=0,L3=8M", "give L2 a size"),
        ("L1=32K/0", "from 1 to 256 ways"),
        ("L1=128/8", "smaller than one set"),
        ("L2=4000G", "give a smaller size"),
        ("line=48", "power of two"),
        ("page=0", "power of two"),
        ("TLB=0", "smaller than one set"),
    ],
)
def test_a_bad_geometry_names_the_way_out(text, advice):
    with pytest.raises(UsageError, match=f"cache_geometry is .*{advice}"):
        profiler.profile(cache_geometry=text)


def test_the_command_line_records_saves_and_prints_it(tmp_path):
    (tmp_path / "program.py").write_text("import numpy as np\nnp.ones(4096)\n")
    options = "--record-cache", "--cache-geometry", "L1=8K/2", "-o", "run.json"
    done = run_python("-m", "opprof", "run", *options, "program.py", cwd=tmp_path)
    assert "L1 8 KiB 2-way" in done.stderr
    assert "4,096" in run_python("-m", "opprof", "report", "run.json", cwd=tmp_path).stdout
