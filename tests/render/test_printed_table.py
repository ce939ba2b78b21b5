"""The table in the terminal: its layout, marks and notes."""

import io
import re

import pytest
from rich.cells import cell_len

from made_limits import calls_of
from made_profiles import VERSION_1, printed, profile_of, record
from opprof.errors import UsageError
from opprof.model import units
from opprof.profile import load

MS = 10**6


def titles(text):
    return next(line for line in text.splitlines() if "TotalTime" in line).split()


def marks(*records, **sections):
    """The marks in the legend."""
    lines = printed(profile_of(*records, **sections), details=True).splitlines()
    return "".join(line[0] for line in lines if line[1:3] == "  " and line[0].isalpha())


def test_a_whole_report():
    work = {"bytes_in": 16 * MS, "bytes_out": 8 * MS}
    profile = profile_of(
        record(total_ns=6 * MS, layout="strided", **work),
        record(total_ns=3 * MS, stack=[1], **work),
        record(total_ns=1 * MS, dtypes=["float32"], **work),
        threads=[{"id": 1, "wall_ns": 12.5 * MS}],
    )
    heading = [
        "Time in ops     10.0 ms in 30 calls",
        "Memory traffic  72.0 MB (modelled)",
        "Coverage        80.0% of 12.5 ms wall time",
        "",
    ]
    assert printed(profile, width=66).splitlines() == [
        *heading,
        "Name             FileName     Count  TotalTime     %       Rate",
        "─" * 63,
        "add f64 strided  model.py:9      10    6.00 ms  60.0  4.00 GB/s",
        "add f64          model.py:10     10    3.00 ms  30.0  8.00 GB/s",
        "add f32          model.py:9      10    1.00 ms  10.0  24.0 GB/s",
        "─" * 63,
        "Rate is modelled. --details shows more.",
    ]
    assert printed(profile, width=72, details=True).splitlines() == [
        *heading,
        "Name             FileName     Count  TotalTime     %  Cum%      InOut",
        "─" * 69,
        "add f64 strided  model.py:9      10    6.00 ms  60.0  60.0  4.00 GB/s",
        "add f64          model.py:10     10    3.00 ms  30.0  90.0  8.00 GB/s",
        "add f32          model.py:9      10    1.00 ms  10.0   100  24.0 GB/s",
        "─" * 69,
        "",
        "InOut is modelled work over measured time.",
        "A wider terminal adds AvgTime, MinTime, MaxTime, Input, Output.",
    ]


@pytest.mark.parametrize("width", [60, 80, 100, 120, 160])
@pytest.mark.parametrize("sort_key", ["TotalTime", "MinTime", "Compute"])
@pytest.mark.parametrize("by", [None, "line", "shape"])
@pytest.mark.parametrize("details", [False, True])
def test_it_fits_and_keeps_the_sort_column_and_peek(width, sort_key, by, details):
    text = printed(load(VERSION_1), sort_key, width=width, by=by, details=details)
    assert max(map(cell_len, text.splitlines())) <= width
    assert {sort_key, "Peek", "TotalTime", "%"} <= set(titles(text))


def test_with_details_a_wide_terminal_has_every_column():
    profile = load(VERSION_1)
    text = printed(profile, width=200, details=True)
    assert set(titles(text)) == {*profile.rows()[0], "Type", "%", "Cum%", "SelfTime"}
    assert "float64 contiguous" in text


def test_a_long_name_is_given_whole_and_once_with_its_figures_below():
    before, after = printed(load(VERSION_1)).split("\nrandom.Generator.standard_normal f64\n")
    assert re.match(r" {15,}\S+\.py:\d+ .* ms ", after)
    assert "…" not in before.rpartition("\n")[2]


def test_it_prints_the_top_and_returns_every_row(capsys):
    profile = profile_of(*(record(f"op{n}") for n in range(25)), record("pad", self_ns=0, relay=True))
    assert profile.report(hide_relay=True) == profile.rows(hide_relay=True)
    text = capsys.readouterr().out
    assert "5 more rows left out, with 20.0% of the time.\n1 relay row hidden" in text
    assert "left out" not in printed(profile, top=None)
    assert "26 more rows" in printed(profile, top=0)


@pytest.mark.parametrize("top", [-1, 1.5, "3", True])
def test_a_bad_top_is_refused(top):
    with pytest.raises(UsageError, match="top is"):
        profile_of().report(top=top)


def test_nothing_recorded_says_so_and_gives_its_notes():
    profile = profile_of(notes=["NumPy 9 was refused."])
    assert printed(profile, by="shape").startswith("Nothing was recorded")
    assert "Note: NumPy 9 was refused." in printed(profile)
    assert len(profile.rows()) == 1


def test_the_heading_gives_threads_devices_and_losses():
    threads = [
        {"id": 1, "name": "main", "wall_ns": 2000},
        {"id": 0, "name": "ended", "count": 3, "wall_ns": 8},
    ]
    records = record(bytes_in=8, bytes_out=8), record("exp", device="cuda:0")
    text = printed(profile_of(*records, threads=threads, session={"lost": ["shape", "stack"]}), width=120)
    for phrase in ["50.0% of 2.00 µs in main", "in ended (3)", "1.00 µs on cuda:0", "at least 16 B"]:
        assert phrase in text
    assert "lost their shape and stack" in text


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ""),
        ({"warm_calls": 10}, "w"),
        ({"once": "random"}, "o"),
        ({"relay": True}, "r"),
        ({"counters": {"gil_calls": 1, "gil_ns": 500}}, "g"),
        ({"counters": {"gil_calls": 1, "gil_ns": 5}}, ""),
        ({"counters": {"failed_calls": 1}}, "x"),
    ],
)
def test_the_legend_has_only_the_marks_in_use(fields, expected):
    assert marks(record(**fields)) == expected


def test_reasons_partial_rates_and_other_lines_are_explained():
    profile = profile_of(record(once="random", flops=10), record(once="novel", stack=[1]))
    text = printed(profile, "Compute", details=True)
    for phrase in ["draws random numbers (add)", "ran once: novel", "~10.0 Mop/s", "partial", "model.py:9+"]:
        assert phrase in text


SLOW_FIRST = {"total_ns": 109 * MS, "first_ns": 100 * MS, "first_at_ns": 0, "min_ns": MS}
WARM = {"total_ns": MS, "calls": 1, "warm_calls": 1, "runs": 4, "run_sum_ns": 4 * MS, "first_ns": 100 * MS}


@pytest.mark.parametrize(
    ("records", "warmup"),
    [
        ([record(**SLOW_FIRST)], 0),
        ([record(**SLOW_FIRST, relay=True)], 0),
        ([record(total_ns=3 * MS, warm_calls=10, program_ns=109 * MS, first_ns=100 * MS)], 2),
        ([record(**WARM)], 2),
        ([record(**{**WARM, "run_sum_ns": 103 * MS})], 0),
        (
            [
                record("add", 1, 100 * MS, first_ns=100 * MS, first_at_ns=0),
                record("add", 9, 9 * MS, first_at_ns=1),
            ],
            0,
        ),
    ],
)
def test_a_slow_first_execution_is_given(records, warmup):
    assert "first   100 ms, then 1.00 ms" in printed(profile_of(*records, flags={"warmup": warmup}))


@pytest.mark.parametrize(
    "records",
    [
        pytest.param([record(**SLOW_FIRST, counters={"gil_calls": 1})], id="contended"),
        pytest.param(
            [record(total_ns=109, first_ns=100), record("exp", total_ns=MS)], id="too small to matter"
        ),
        pytest.param(
            [record(total_ns=MS, warm_calls=10, program_ns=10 * MS, first_ns=MS)], id="all are cold"
        ),
        pytest.param(
            [
                record("add", 1, MS, first_ns=MS, first_at_ns=0, size_class=24),
                record(first_at_ns=1, size_class=6),
            ],
            id="larger, not slower",
        ),
    ],
)
def test_other_first_executions_are_not_pointed_out(records):
    assert "f" not in marks(*records)


def test_by_line_names_the_ops_on_each_line():
    assert "exp, add" in printed(profile_of(record(), record("exp", total_ns=5000)), by="line")
    names = [f"operation{n}" for n in range(6)]
    many = profile_of(*map(record, names))
    assert f"  ops     {', '.join(names)}" in printed(many, by="line", details=True)
    assert " operation0, operation1, operation2 and 3 more" in printed(many, by="line")


def test_files_of_one_name_keep_their_folders():
    frames = [{"file": f"/a/very/long/way/down/to/{folder}/util.py", "line": 7} for folder in "xy"]
    text = printed(profile_of(record(), record("exp", stack=[1]), frames=frames), width=60)
    assert "/x/util.py:7" in text and "/y/util.py:7" in text


@pytest.mark.parametrize("width", [80, 250])
def test_files_lose_the_folders_that_tell_nothing(width):
    paths = ("/home/me/solve.py", "/home/me/old/src/util.py", "/home/me/new/src/util.py")
    frames = [{"file": path, "line": 7} for path in paths]
    boxed = calls_of(
        "add", 20 * MS, 14e6, 7e6, dtypes=["object"], counters={"boxed_number_calls": 10}, stack=[2]
    )
    profile = profile_of(record("log"), record("exp", stack=[1]), boxed, frames=frames)
    text = printed(profile, width=width)
    assert " solve.py:7" in text and " …/old/src/util.py:7" in text and "/home" not in text
    assert "object at …/new/src/util.py:7" in text
    assert profile.findings()[0].source == profile.rows()[1][1] == "/home/me/new/src/util.py:7"


def test_no_line_ends_between_a_number_and_its_unit():
    note = "It took 1.50 ms and 2 s for 12 MB, at 3.1 GB/s, 40 Gop/s or 25 tokens/s, in 32 KiB of 3 sets."
    broken = set()
    for width in range(30, 100):
        text = printed(profile_of(record(), notes=[note]), width=width).partition("Note:")[2]
        assert text.split() == note.split()
        broken.update(re.findall(r"\d\n +(\w+)", text))
    assert broken == {"sets"}


def test_a_shape_is_readable_in_ascii():
    conv = record("conv", shape=[1, 3, 8, 4, 3, 2, 1], shape_kind="conv")
    assert "in=1x3x8" in printed(profile_of(conv), stream=io.TextIOWrapper(io.BytesIO(), "ascii"))


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_a_narrow_encoding_is_safe(encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    text = printed(profile_of(record("漢", stack=[0, 2])), stream=stream)
    assert "\\u6f22" in text and "<- main" in text
    assert ("1.00 us" if encoding == "ascii" else "1.00 µs") in text


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_colour_is_only_for_terminals_that_want_it(monkeypatch):
    profile = load(VERSION_1)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[" in printed(profile, stream=Terminal())
    assert "\x1b" not in printed(profile)
    monkeypatch.setenv("NO_COLOR", "1")
    assert printed(profile, stream=Terminal()) == printed(profile)


def test_units_round_to_three_digits():
    times_ns = [0, 7, 12.34, 999.4, 999.6, 9996, 99_960_000, 5e12]
    texts = ["0 ns", "7 ns", "12.3 ns", "999 ns", "1.00 µs", "10.0 µs", "100 ms", "5,000 s"]
    assert [units.duration(time_ns) for time_ns in times_ns] == texts
    assert [units.percent(share) for share in (0, 1e-6, 0.9999, None)] == ["0.0", "<0.1", "100", "-"]
