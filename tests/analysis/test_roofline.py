"""Each op against the limits that its profile carries."""

import pickle
import xml.etree.ElementTree

import numpy as np
import pytest

from made_limits import LIMITS, MIB, calls_of, judged, under_limits
from made_profiles import column, printed, profile_of, record
from opprof import Profile, UsageError
from opprof.cli import main
from profiling import profiled

JITTOR = "Name FileName Count TotalTime AvgTime MinTime MaxTime Input Output InOut Compute".split()  # noqa: SIM905

# 240 MB at 20 GB/s is 12 ms.
BIG_ADD = calls_of("add", 30_000_000, 160_000_000, 80_000_000, counters={"new_bytes": 800_000_000})
MATMUL = calls_of("matmul", 40_000_000, 16_000_000, 8_000_000, 2 * 10**9, category="gemm", stack=[1])


def roofline_of(made):
    (op,) = judged(made).ops
    return op.roofline


@pytest.mark.parametrize(
    ("made", "bound", "level", "share", "headroom_ns"),
    [
        (BIG_ADD, "memory", "memory", 0.4, 180e6),
        (calls_of("add", 480_000, 8_000_000, 4_000_000), "memory", "L3", 0.25, 3.6e6),
        (calls_of("add", 6_000, 400_000, 200_000), "memory", "L2", 0.5, 30e3),
        # BLAS and PyTorch have all four threads.
        (MATMUL, "arithmetic", None, 0.25, 300e6),
        ({**MATMUL, "dtypes": ["float32"]}, "arithmetic", None, 0.125, 350e6),
        ({**MATMUL, "counters": {"spared_flops": 10**10}}, "arithmetic", None, 0.125, 350e6),
        ({**BIG_ADD, "name": "aten::add"}, "memory", "memory", 0.2, 240e6),
        # So has an engine's op of the same name. SciPy's kernels outside BLAS have one, as NumPy's do.
        ({**BIG_ADD, "library": "engine"}, "memory", "memory", 0.2, 240e6),
        ({**BIG_ADD, "library": "scipy"}, "memory", "memory", 0.4, 180e6),
        ({**BIG_ADD, "device": "cuda:0"}, "memory", "memory", 0.008, 297.6e6),
        (calls_of("add", 400, 128, 64, min_ns=300), "overhead", None, 0.75, 1000),
        (calls_of("getitem", 100, 0, 0, category="index", min_ns=50), "overhead", None, 0.5, 500),
        (
            calls_of(
                "get", 2e6, 10**7, 10**7, 0, 10, "copy", device="cuda:0", counters={"to_host_bytes": 10**8}
            ),
            *("memory", "link", 0.5, 10e6),
        ),
    ],
)
def test_bound_share_and_headroom(made, bound, level, share, headroom_ns):
    found = roofline_of(made)
    assert (found.bound, found.level, found.is_loose) == (bound, level, False)
    assert (found.share, found.headroom_ns) == pytest.approx((share, headroom_ns))


def test_an_op_that_may_be_in_place_has_the_smaller_working_set():
    made = calls_of("negative", 4_000_000, 40 * MIB, 40 * MIB)
    assert roofline_of(made).points[0].limit_ns == pytest.approx(10 * 80 * MIB / 100)
    new = {**made, "program_ns": 10**8, "counters": {"new_bytes": 400 * MIB}}
    assert roofline_of(new).points[0].limit_ns == pytest.approx(10 * 80 * MIB / 20)


def test_an_add_in_place_past_the_caches_is_held_against_its_reads():
    assert roofline_of({**BIG_ADD, "counters": {}}).points[0].limit_ns == pytest.approx(10 * 160e6 / 20)


def test_an_op_a_little_faster_than_its_limit_has_no_headroom():
    made = calls_of("add", 7_500_000, 160_000_000, 80_000_000)
    assert roofline_of(made).headroom_ns == 0
    assert "beat" not in printed(judged(made))


@pytest.mark.parametrize(("name", "busy"), [("aten::add", False), ("add", True)])
def test_an_op_that_beats_its_limit_is_not_judged_and_puts_the_limits_in_doubt(name, busy):
    # 175 % of the limit for its threads.
    call_ns = (12e6 if name == "add" else 6e6) / 1.75
    fast = calls_of(name, call_ns, 160_000_000, 80_000_000, counters=BIG_ADD["counters"])
    profile = judged(fast, MATMUL, limits={**LIMITS, "busy": busy})
    assert [op.headroom_ns for op in profile.ops] == [pytest.approx(300e6), None]
    for text in (printed(profile, "Headroom", width=300), profile.to_markdown(), profile.to_html()):
        assert f"Calls of {name} beat the machine" in text
    assert "175%" not in printed(profile, "Headroom")


def test_a_call_that_skips_its_work_casts_no_doubt():
    onto_itself = calls_of("copyto", 16_000, 8_000_000, 8_000_000, 0, category="copy")
    profile = judged(BIG_ADD, onto_itself)
    assert profile.ops[1].roofline is None
    assert "beat" not in printed(profile)


def test_limits_that_an_op_beats_do_not_swell_a_saving():
    counters = {"new_bytes": 8e8, "reallocated_bytes": 8e8, "page_faults": 195_000}
    fresh = calls_of("add", 40_000_000, 160_000_000, 80_000_000, counters=counters)
    fast = calls_of("aten::mul", 3e6, 160_000_000, 80_000_000, calls=2, counters={"new_bytes": 16e7})
    (alone,), (doubted,) = judged(fresh).findings(), judged(fresh, fast).findings()
    assert (doubted.kind, doubted.saving_ns) == ("allocation", pytest.approx(alone.saving_ns / 2))


def test_fill_is_held_against_the_limit_for_each_size():
    small, large = np.ones(256_000 // 8), np.ones(256_000_000 // 8)
    (op,) = under_limits(profiled(lambda: (small.fill(0), large.fill(0)))).ops
    assert op.bytes_in == 0
    points = sorted(op.roofline.points, key=lambda point: point.limit_ns)
    assert [point.level for point in points] == ["L2", "memory"]
    assert [point.limit_ns for point in points] == pytest.approx([256_000 / 200, 256_000_000 / 20])


def test_an_op_with_no_model_of_its_work_has_no_headroom():
    profile = judged({**BIG_ADD, "name": "exp"})
    assert (profile.ops[0].roofline.bound, profile.ops[0].roofline.is_loose) == ("arithmetic", True)
    assert column(profile.rows("Headroom"), "Headroom") == [""]
    assert "compute" not in printed(profile, "Headroom")


@pytest.mark.parametrize("call_ns", [2_000, 50_000, 50_001, 200_000, 20_000_000])
def test_one_cold_call_on_a_few_numbers_has_no_headroom(call_ns):
    profile = judged(calls_of("min", call_ns, 96, 8, 12, calls=1, category="reduction", dtypes=["int64"]))
    assert profile.ops[0].headroom_ns == (0 if call_ns <= 50_000 else None)
    assert "L1" not in printed(profile, "Headroom", width=160)


def test_a_line_has_the_headroom_of_its_modelled_ops_alone():
    profile = judged(BIG_ADD, {**BIG_ADD, "name": "exp"})
    assert profile.group_by("line").ops[0].headroom_ns == pytest.approx(180e6)
    assert "~180 ms" in printed(profile, by="line")


def test_tiny_calls_do_not_decide_for_large_ones_that_were_not_judged():
    beats_limit = calls_of("matmul", 4_000_000, 16_000_000, 8_000_000, 2 * 10**9, 8, "gemm")
    tiny = calls_of("matmul", 900, 64, 32, 16, 2, "gemm", min_ns=900)
    assert judged(beats_limit, tiny).ops[0].roofline is None


def test_under_reruns_headroom_is_within_the_time_shown():
    warm = {**BIG_ADD, "warm_calls": 10, "total_ns": 130e6, "self_ns": 130e6}
    assert roofline_of(warm).headroom_ns == pytest.approx(10e6)


@pytest.mark.parametrize(("threads", "share"), [(1, 1), (2, 0.5), (4, 0.25), (16, 0.25)])
def test_a_product_is_held_against_the_threads_that_it_had(threads, share):
    made = {**MATMUL, "counters": {"pool_threads": 3 * threads, "pool_calls": 3}}
    assert roofline_of(made).share == pytest.approx(share)


@pytest.mark.parametrize(
    ("call_ns", "counters", "level", "limit_ns"),
    [
        (20_000, {}, "L2", 262_656 / 200),
        (20_000, {"past_l2_bytes": 2_621_440}, "L3", 262_144 / 100),
        (20_000, {"past_l2_bytes": 2_621_440, "past_l3_bytes": 2_621_440}, "memory", 262_144 / 20),
        # It was faster than memory, so its data was nearer.
        (5_000, {"past_l2_bytes": 2_621_440, "past_l3_bytes": 2_621_440}, "L3", 262_144 / 100),
    ],
)
def test_an_op_is_held_against_the_level_that_its_data_came_from(call_ns, counters, level, limit_ns):
    counters = {**counters, "pool_threads": 10, "pool_calls": 10, "new_bytes": 5120}
    made = calls_of("matmul", call_ns, 262_144, 512, 131_072, category="gemm", counters=counters)
    (point,) = roofline_of({**made, "dtypes": ["float32"]}).points
    assert (point.level, point.limit_ns / 10) == (level, pytest.approx(limit_ns))


def test_time_without_a_cpu_is_no_headroom_and_gets_a_note():
    samples = {
        "threads": [{"thread": 1, "ops_ns": 300e6, "ran_ns": 10**9, "queued_ns": 10**9}],
        "entries": [],
    }
    profile = judged({**BIG_ADD, "thread": 1}, samples=samples, threads=[{"id": 1}])
    assert profile.ops[0].headroom_ns == pytest.approx(30e6)
    assert "lacked a CPU for about 50% of its ops' time" in printed(profile, width=200)
    assert "lacked a CPU" not in printed(judged(BIG_ADD), width=200)


def test_a_slow_first_call_is_no_headroom():
    made = {**BIG_ADD, "first_ns": 1030e6, "program_ns": 1300e6, "self_ns": 1300e6, "total_ns": 1300e6}
    assert roofline_of(made).headroom_ns == pytest.approx(180e6)


@pytest.mark.parametrize(
    "change",
    [
        {"counters": {"gil_calls": 5, "gil_ns": 200e6}},
        {"counters": {"failed_calls": 1}},
        {"relay": True},
        {"program_ns": None},
        {"device": "cuda:1"},
        {"device": None},
        {"bytes_in": None, "bytes_out": None, "flops": None},
        {"calls": 0},
    ],
    ids=str,
)
def test_what_cannot_be_judged_is_unknown(change):
    profile = judged({**BIG_ADD, **change})
    assert profile.ops[0].roofline is None
    assert column(profile.rows("Headroom"), "Headroom") == [""]


def test_a_group_sums_its_records_and_marks_what_it_could_not_judge():
    (line,) = judged(BIG_ADD, {**MATMUL, "stack": [0]}, record("mine")).group_by("line").ops
    assert (line.headroom_ns, line.roofline.bound) == (pytest.approx(480e6), "arithmetic")
    assert "~480 ms" in printed(judged(BIG_ADD, {**MATMUL, "stack": [0]}, record("mine")), by="line")


def test_headroom_joins_the_rows_only_as_the_sort_key():
    at_limit = calls_of("subtract", 120_000_000, 1_600_000_000, 800_000_000, counters={"new_bytes": 8e9})
    profile = judged(BIG_ADD, at_limit, record("mine", total_ns=10**10))
    assert profile.rows()[0] == JITTOR
    rows = profile.rows("headroom")
    assert rows[0] == [*JITTOR, "Headroom"]
    assert [(row[0], row[-1]) for row in rows[1:]] == [("add", "180000000"), ("subtract", "0"), ("mine", "")]


@pytest.mark.parametrize("sort_key", ["TotalTime", "Headroom"])
def test_the_table_shows_headroom_at_80_columns(sort_key):
    lines = printed(judged(BIG_ADD, MATMUL), sort_key).splitlines()
    assert max(map(len, lines)) <= 80
    (row,) = (line for line in lines if line.startswith("add"))
    assert "model.py:9" in row
    assert "180 ms" in row
    assert ("memory  40%" in row) or sort_key == "TotalTime"


def test_a_profile_without_limits_is_not_judged(tmp_path):
    profile = profile_of(BIG_ADD)
    assert profile.ops[0].headroom_ns is None
    assert "Headroom" not in printed(profile, width=200)
    for attempt in (lambda: profile.rows("Headroom"), lambda: profile.plot_roofline(tmp_path / "r.png")):
        with pytest.raises(UsageError, match="never judged by another machine's"):
            attempt()


def test_limits_travel_with_the_profile():
    profile = judged(BIG_ADD)
    assert Profile.from_json(profile.to_json()).ops == profile.ops
    assert pickle.loads(pickle.dumps(profile.ops[0])).headroom_ns == pytest.approx(180e6)


def test_busy_limits_are_pointed_out():
    assert "machine was busy" in printed(judged(BIG_ADD, limits={**LIMITS, "busy": True}), "Headroom")


def test_the_plot_names_ops_roofs_and_devices(tmp_path):
    pytest.importorskip("matplotlib")
    fill = calls_of("$fill$", 10**7, 0, 10**8, 0, category="copy")
    judged(BIG_ADD, MATMUL, fill, {**BIG_ADD, "device": "cuda:0"}, limits={**LIMITS, "busy": True}).save(
        tmp_path / "run.json"
    )
    assert main(["roofline", str(tmp_path / "run.json"), "-o", str(tmp_path / "roofline.svg")]) == 0
    text = " ".join(xml.etree.ElementTree.parse(tmp_path / "roofline.svg").getroot().itertext())
    for expected in ("matmul f64, 400 ms", "$fill$", "memory: 40.0 GB/s", "400 Gop/s", "cuda:0", "was busy"):
        assert expected in text


def test_the_command_prints_by_headroom(tmp_path, capsys):
    judged(BIG_ADD).save(tmp_path / "run.json")
    assert main(["roofline", str(tmp_path / "run.json")]) == 0
    assert "memory  40%" in capsys.readouterr().out
    assert main(["roofline", str(tmp_path / "run.json"), "-o", str(tmp_path / "plot.txt")]) == 2
