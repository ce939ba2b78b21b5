"""The table as it is printed without `details`, selections, and sorting the cache and memory tables."""

import csv
import io

import numpy as np
import pytest

from made_limits import calls_of, judged
from made_profiles import column, printed, profile_of, record
from opprof import profiler
from opprof.cli import main
from opprof.errors import UsageError

MATMUL = calls_of("mm", 40_000_000, 16_000_000, 8_000_000, 2 * 10**9, category="gemm")
ADD = calls_of("add", 30_000_000, 160_000_000, 80_000_000)
WRAPPER = record("linear", total_ns=404_000_000, self_ns=4_000_000, relay=True)


def row_of(text, name):
    (row,) = (line for line in text.splitlines() if line.startswith(f"{name} "))
    return row


def test_people_see_own_time_first_and_programs_the_order_of_total_time():
    profile = profile_of(WRAPPER, MATMUL, ADD)
    for text in (printed(profile), printed(profile, details=True), profile.to_markdown()):
        assert text.index("mm ") < text.index("add ") < text.index("linear ")
    assert "linear" not in printed(profile, top=2)
    exported = list(csv.reader(io.StringIO(profile.to_csv())))
    for rows in (profile.rows(), profile.report(file=io.StringIO()), exported):
        assert column(rows, "Name") == ["linear", "mm", "add"]


@pytest.mark.parametrize("width", [80, 160])
def test_each_op_has_the_rate_that_suits_it(width):
    view = calls_of("reshape", 100, 0, 0, category="view")
    text = printed(judged(MATMUL, ADD, view), width=width)
    assert "50.0 Gop/s" in row_of(text, "mm") and "B/s" not in row_of(text, "mm")
    assert "8.00 GB/s" in row_of(text, "add") and "op/s" not in row_of(text, "add")
    assert "/s" not in row_of(text, "reshape").removeprefix("reshape")


def test_shapes_go_only_under_costly_rows_that_do_work_and_on_one_line():
    matmuls = [{**MATMUL, "shape": [n, 4, 4], "shape_kind": "mnk"} for n in range(1, 6)]
    others = {**ADD, "name": "permute", "category": "view", "shape": [7, 7]}, record("tiny", shape=[9, 9])
    profile = profile_of(*matmuls, *others)
    assert [line for line in printed(profile).splitlines() if line.startswith(" ")] == [
        "  shapes  m=1 n=4 k=4: 20%; m=2 n=4 k=4: 20%; 3 more"
    ]
    assert all(shape in printed(profile, details=True) for shape in ("m=5 n=4", "(7, 7)", "(9, 9)"))


def test_the_legend_explains_every_mark_in_three_lines():
    counters = {"gil_ns": 1e9, "failed_calls": 1, "launch_bound_ns": 1e8}
    marked = record("all", total_ns=109e6, first_ns=1e8, warm_calls=1, once="random", counters=counters)
    slow_first = record("slow", total_ns=109e6, first_ns=1e8, first_at_ns=0)
    partial = [ADD, record("add", stack=[1], category="elementwise")]
    legend = printed(judged(marked, slow_first, WRAPPER, *partial), width=80).rpartition("─\n")[2]
    assert len(legend.splitlines()) == 3
    assert all(f" {sign} " in " " + legend.replace("\n", " ") for sign in "worflgx+~")
    assert "Rate is modelled." in legend.replace("\n", " ")


def test_the_legend_says_why_an_op_ran_once_if_it_has_room():
    assert "o ran once: draws random numbers (add)." in printed(profile_of(record(once="random")))
    many = printed(profile_of(*(record(f"op{n}", once=f"a reason of the kind number {n}") for n in range(9))))
    assert many.rpartition("─\n")[2] == "o ran once. --details shows more.\n"


def test_a_selection_says_so_in_every_format(tmp_path, capsys):
    records = {**ADD, "labels": {"phase": "forward"}}, {**MATMUL, "labels": {"phase": "backward"}}
    track = {"records": [0], "start_ns": [0], "duration_ns": [5]}
    whole = judged(*records, timeline={"tracks": [track]}, flags={"record_cache": 1})

    def formats(profile):
        cache, rules = io.StringIO(), io.StringIO()
        profile.report_cache(file=cache)
        profile.show_rules(file=rules)
        profile.save(tmp_path / "run.json")
        assert main(["findings", str(tmp_path / "run.json")]) == 0
        exports = profile.to_markdown(), profile.to_html(), profile.to_csv(), profile.to_chrome_trace()
        return printed(profile), *exports, cache.getvalue(), rules.getvalue(), capsys.readouterr().out

    assert all("phase=forward" in text for text in formats(whole.where(phase="forward")))
    assert not any("phase=forward" in text for text in formats(whole))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    square = np.ones((600, 600))
    with profiler.profile(record_cache=1, record_memory=1):
        kept = np.exp(square)
        for _ in range(3):
            np.negative(square[:300])
        np.negative(square[:100])
        np.copyto(kept[:400], square.T[:400])
    path = tmp_path_factory.mktemp("tables") / "run.json"
    profiler.result().save(path)
    return str(path)


def names_under(title, text):
    rows = text.partition(f"\n{title}  ")[2].split("─\n")[1].splitlines()[:-1]
    return [row.split()[0] for row in rows]


def test_the_command_sorts_and_groups_the_cache_and_memory_tables(recorded, capsys):
    def report(*options):
        assert main(["report", recorded, "--by", "op", *options]) == 0
        return capsys.readouterr().out

    assert names_under("Cache", report())[:2] == ["negative", "exp"]
    assert names_under("Cache", report("--sort", "l1missrate"))[0] == "copyto"
    assert names_under("Memory", report())[0] == "exp"
    assert names_under("Memory", report("--sort", "Allocated"))[0] == "negative"
    rows = [line for line in report().splitlines() if line.startswith("negative ")]
    assert [row.split()[1].endswith("+") for row in rows] == [True] * 3


def test_the_cache_table_counts_misses():
    counters = {"cache_calls": 10, "cache_accesses": 8000, "cache_l1_misses": 1234, "cache_tlb_misses": 2}
    profile = profile_of(record(counters=counters))
    assert printed(profile).rpartition("\nadd ")[2].split("\n")[0].split().count("1,234") == 1
    assert column(profile.report_cache("L1Misses", file=io.StringIO()), "L1Misses") == ["1234"]
    assert "L1Misses" not in profile.report_cache(file=io.StringIO())[0]


@pytest.mark.parametrize(("key", "flag"), [("L1Misses", "record_cache"), ("AtPeak", "record_memory")])
def test_sorting_by_a_table_that_was_not_recorded_names_its_flag(key, flag):
    with pytest.raises(UsageError, match=flag):
        printed(profile_of(ADD), key)
