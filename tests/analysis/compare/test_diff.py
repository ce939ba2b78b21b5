"""Verdicts, gates and their views."""

import csv
import io
import math
import pickle
import random

import pytest
from made_runs import MS, command, made, noisy_runs, printed, rank_of, row, words

from opprof import UsageError, diff
from opprof.analysis.compare.moved_lines import new_sources
from opprof.analysis.compare.significance import log_ratio, paired_log_ratio, t_quantile
from opprof.model.record import Frame, Record
from opprof.render.text.diff import signed


def runs(*factors, **ops):
    """One run for each factor on the times. Each op is (calls, ms for each call)."""
    return [
        made(
            *(
                row(name, calls, calls * ms * MS * factor, bytes_in=8 * calls)
                for name, (calls, ms) in ops.items()
            )
        )
        for factor in factors or (0.99, 1, 1.01)
    ]


def verdicts(found):
    return {change.name: change.verdict for change in found.rows}


def test_the_quantiles_and_the_interval_are_scipys():
    stats = pytest.importorskip("scipy.stats")
    for freedom in (1, 2, 3, 8, 31, 200):
        for tail in (0.05, 1e-3, 1e-6):
            assert t_quantile(tail, freedom) == pytest.approx(stats.t.isf(tail, freedom), rel=1e-5)
    old, new = [10, 11, 12, 10.5], [13, 17, 15, 14, 19]
    ratio = log_ratio(old, new)
    welch = stats.ttest_ind([*map(math.log, new)], [*map(math.log, old)], equal_var=False)
    assert ratio.value / math.sqrt(ratio.variance * ratio.weight) == pytest.approx(welch.statistic)
    assert ratio.freedom == pytest.approx(welch.df)


def test_the_paired_interval_is_scipys():
    stats = pytest.importorskip("scipy.stats")
    generator = random.Random(2)
    old, new = ([generator.uniform(1, 2) for _ in range(12)] for _ in range(2))
    logs = [math.log(after / before) for before, after in zip(old, new, strict=True)]
    few, trimmed = paired_log_ratio(old[:5], new[:5]), paired_log_ratio(old, new)
    assert few.value + few.margin(0.025) == pytest.approx(
        stats.ttest_1samp(logs[:5], 0).confidence_interval().high
    )
    assert trimmed.value == pytest.approx(stats.trim_mean(logs, 0.2))
    # Yuen's test against a side that does not vary.
    yuen = stats.ttest_ind(logs, [0] * 12, equal_var=False, trim=0.2)
    assert trimmed.value / math.sqrt(trimmed.variance * trimmed.weight) == pytest.approx(yuen.statistic)


@pytest.mark.parametrize(
    ("ops", "noise"),
    [(1, {}), (12, {}), (12, {"own_noise": 0, "shared_noise": 0.05})],
    ids=["one op", "own noise", "shared noise"],
)
def test_equal_programs_are_rarely_slower_and_a_slowdown_is_caught(ops, noise):
    """benchmarks/analysis/verdicts.py tries more kinds of noise, more often."""
    generator, tries = random.Random(1), 200
    false_alarms = caught = 0
    for _ in range(tries):
        times_ns = [generator.uniform(1, 10) * MS for _ in range(ops)]
        old = noisy_runs(generator, times_ns, **noise)
        equal = diff(old, noisy_runs(generator, times_ns, **noise))
        false_alarms += "slower" in (equal.total.verdict, *verdicts(equal).values())
        slowed = diff(old, noisy_runs(generator, [1.2 * times_ns[0], *times_ns[1:]], **noise))
        caught += verdicts(slowed)["op0"] == "slower"
    assert false_alarms < tries / 20
    assert caught >= tries * 19 / 20


def test_each_verdict():
    old = runs(slow=(10, 1), fast=(10, 2), more=(10, 1), gone=(1, 1))
    new = runs(slow=(10, 1.5), fast=(10, 1), more=(30, 1.02), new=(1, 1))
    found = diff(old, new)
    assert verdicts(found) == {
        "slow": "slower",
        "fast": "faster",
        "more": "slower",
        "gone": "removed",
        "new": "added",
    }
    more, fast, slow, *_ = found.rows
    assert (more.calls_change, more.bytes_change, fast.time_change) == (2, 2, pytest.approx(-0.5))
    assert (more.time_change, more.total_change) == (pytest.approx(0.02), pytest.approx(2.06))
    assert more.time_low < more.time_change < more.time_high < more.total_low < more.total_change
    assert 0 < slow.time_low < slow.time_change < slow.time_high
    assert pickle.loads(pickle.dumps(found)) == found
    assert verdicts(diff(runs(1, 1.5, 0.8, a=(9, 1)), runs(1, 1.5, 0.8, a=(9, 1.2)))) == {"a": "too noisy"}


def test_one_run_a_side_judges_no_time_and_says_so_but_gates_on_calls():
    found = diff(runs(1, a=(10, 1), b=(10, 1)), runs(1, a=(10, 3), b=(12, 1)), fail_over="15%")
    assert verdicts(found) == {"a": "too noisy", "b": "too noisy"}
    assert [(r.row.name, r.gate) for r in found.regressions] == [("b", "calls"), ("b", "bytes")]
    assert "only one run" in printed(found)
    lone = diff(runs(a=(10, 1)), runs(1, a=(10, 3)))
    assert (verdicts(lone), lone.notes[0][:28]) == ({"a": "slower"}, "The new side is only one run")


@pytest.mark.parametrize(
    ("new", "options", "expected"),
    [
        ({"a": (100, 1.3)}, {}, {("total", "time"), ("a", "time")}),
        ({"a": (100, 1.3)}, {"fail_over": "50%"}, set()),
        ({"a": (100, 1.3)}, {"gates": "calls,bytes"}, set()),
        ({"a": (110, 1)}, {"gates": ["calls"]}, set()),
        ({"a": (111, 1)}, {"gates": ["calls"]}, {("total", "calls"), ("a", "calls")}),
        ({"a": (50, 0.5)}, {"fail_over": 0}, set()),
        ({"tiny": (1, 0.2)}, {}, set()),
        ({"extra": (1, 50)}, {}, {("total", "time")}),
    ],
)
def test_what_fails_the_gate(new, options, expected):
    old = {"a": (100, 1), "tiny": (1, 0.1)}
    found = diff(runs(**old), runs(**old | new), **{"fail_over": 0.1} | options)
    assert {(r.row.name, r.gate) for r in found.regressions} == expected


def test_the_ranks_of_a_run_are_no_repeats():
    def job():
        return [rank_of(rank, 4, row("add")) for rank in range(4)]

    found = diff(job(), job() + job())
    assert (found.old_runs, found.new_runs, found.total.old.calls, found.total.new.calls) == (1, 2, 40, 40)


def test_a_time_that_may_hold_a_wait_for_the_gil_gets_no_verdict():
    new = [made(row("a", 10, ms * MS, counters={"gil_ns": 20 * MS})) for ms in (30, 31, 32)]
    found = diff(runs(a=(10, 1)), new, fail_over=0.1)
    assert (verdicts(found), found.regressions, "GIL" in found.notes[0]) == ({"a": "too noisy"}, (), True)


def test_lines_are_followed_into_another_checkout_and_down_the_file():
    def checkout(root, ops):
        frames = [{"file": f"{root}/model.py", "line": line, "function": "step"} for line in ops]
        return made(*(row(name, stack=[at]) for at, name in enumerate(ops.values())), frames=frames)

    old = checkout("/ci/old", {3: "matmul", 4: "exp", 5: "add", 6: "sum"})
    found = diff(old, checkout("/ci/new", {3: "copy", 4: "matmul", 6: "add", 7: "exp", 8: "sum"}), by="line")
    pairs = {(change.old_name, change.name) for change in found.rows if change.old.calls and change.new.calls}
    assert {
        ("/ci/old/model.py:3", "/ci/new/model.py:4"),
        ("/ci/old/model.py:6", "/ci/new/model.py:8"),
    } < pairs
    assert (sum(c.old.calls for c in found.rows), sum(c.new.calls for c in found.rows)) == (40, 50)
    assert "model.py:4 (was 3)" in printed(found, width=120)


def test_a_failed_line_is_named_as_in_the_table():
    def run(calls):
        frames = [{"file": f"/ci/{path}", "line": 3} for path in ("model.py", "a/ops.py", "b/ops.py")]
        return made(*(row("add", calls, stack=[at]) for at in range(3)), frames=frames)

    text = printed(diff(run(10), run(20), by="line", fail_over="10%"), width=200)
    assert " model.py:3: calls +100%" in text and " …/a/ops.py:3: calls +100%" in text
    assert "/ci/" not in text


def lines_of(*ops, texts=()):
    frames = [
        Frame("a.py", line, "f", text=texts[line - 1] if texts else None) for line in range(1, len(ops) + 1)
    ]
    return [Record(name, 1, 1, stack=(frame,)) for name, frame in zip(ops, frames, strict=True)]


def test_like_lines_are_told_apart_by_their_text_or_their_neighbours():
    old, new = lines_of("add", "add", texts="xy"), lines_of("add", "add", "add", texts="zxy")
    assert new_sources(old, new) == {"a.py:1": "a.py:2", "a.py:2": "a.py:3"}
    moved = new_sources(lines_of("add", "exp", "add", "sin"), lines_of("add", "add", "exp", "add", "cos"))
    assert list(map(moved.get, ("a.py:1", "a.py:3", "a.py:4"))) == ["a.py:1", "a.py:4", "a.py:5"]


def test_twenty_thousand_like_lines_pair_up():
    """A search for the longest match took minutes."""
    ops = ["add", "add", "multiply"] * 6_667
    moved = new_sources(lines_of(*ops), lines_of("copy", *ops))
    assert moved == {f"a.py:{line}": f"a.py:{line + 1}" for line in range(1, len(ops) + 1)}


def test_work_in_blocks_is_judged_by_its_total_and_not_by_the_call():
    def side(calls, ms):
        return [made(row("multiply", calls, ms * f * MS, bytes_in=8e9)) for f in (0.99, 1, 1.01)]

    found = diff(side(100, 85), side(3200, 240), fail_over="10%", gates="time")
    (blocks,) = found.rows
    assert (blocks.verdict, blocks.delta_ns, blocks.call_change) == ("slower", pytest.approx(155 * MS), None)
    assert (blocks.time_change, len(found.regressions)) == (pytest.approx(-0.91, abs=0.01), 2)
    assert ("+155 ms +182%" in words(printed(found, 160)), "-91%" in printed(found, 160)) == (True, False)


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (141_999, ">1000x"),
        (11, "12x"),
        (8.5, "+850%"),
        (3e-6, "+0.0003%"),
        (-4e-4, "-0.04%"),
        (-6e-4, "-0.1%"),
        (0, "0%"),
        (-0.99999, "-99.9%"),
        (-1, "-100%"),
    ],
)
def test_a_change_is_a_figure_that_people_can_read(change, text):
    assert signed(change) == text


def test_by_category_compares_kernels_whose_names_differ():
    found = diff(runs(ampere_sgemm_128x64_nn=(10, 2)), runs(Cijk_Ailk_Bljk=(10, 1)), by="Category")
    assert (verdicts(found), found.by) == ({"gemm": "faster"}, "category")


@pytest.mark.parametrize("width", [80, 160])
def test_users_text_stays_text_and_the_table_fits(width):
    ops = {"=a|<b>\x1b" + "x" * 200: (1_000_000, 1), "zero": (5, 0)}
    found = diff(runs(**ops), runs(**ops), fail_over="10%")
    text = printed(found, width)
    assert (max(map(len, text.splitlines())) <= width, "\x1b" in text) == (True, False)
    assert r"=a\|&lt;b&gt;" in found.to_markdown()
    assert [cells["Name"][:3] for cells in csv.DictReader(io.StringIO(found.to_csv()))] == ["'=a", "zer"]


@pytest.fixture
def sides(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for side, ms in (("old", 1), ("new", 1.3)):
        (tmp_path / side).mkdir()
        for number, run in enumerate(runs(add=(10, ms))):
            run.save(tmp_path / side / f"{number}.json")


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        ("old new", 0, "Old old New new Runs 3 old, 3 new"),
        ("old new --fail-over 10%", 1, "add: time +30%"),
        ("new old --fail-over 10%", 0, "Passed"),
        ("old/*.json new/[01].json", 0, "3 old, 2 new"),
        ("--old old/0.json old/1.json --new new --markdown", 0, "| add | 10 | 10 | 0% |"),
        ("old/0.json new/0.json --fail-over 10%", 0, "time was not judged"),
        ("old/0.json new/0.json --fail-over 10% --gate time", 2, "time cannot gate"),
        ("old", 2, "give two sides"),
        ("old new --fail-over 10", 2, "with its sign"),
        ("old new --fail-over nan%", 2, "from 0 up"),
        ("old new --gate calls", 2, "needs a limit"),
        ("old new --fail-over 1% --gate speed", 2, "time, calls, bytes"),
        ("old new --by colour", 2, "give one of op"),
        ("old new -o diff.txt", 2, "one of .md, .html, .csv"),
        ("old absent", 1, "absent: cannot read it"),
    ],
)
def test_the_command(sides, capsys, arguments, status, expected):
    found, *texts = command(capsys, "diff", *arguments.split())
    assert (found, expected in words("".join(texts))) == (status, True)


def test_a_failed_gate_still_writes_its_markdown(sides, tmp_path, capsys):
    assert command(capsys, "diff", "old", "new", "--fail-over", "10%", "-o", "diff.md")[0] == 1
    assert "- **Failed:** 2 figures grew by over 10%" in (tmp_path / "diff.md").read_text()


def test_it_writes_a_page(sides, tmp_path, capsys):
    assert command(capsys, "diff", "old", "new", "-o", "diff.HTML")[0] == 0
    assert "3 old, 3 new" in (tmp_path / "diff.HTML").read_text()


def test_a_limit_that_may_mean_two_things_is_refused():
    with pytest.raises(UsageError, match="10%"):
        diff(runs(a=(1, 1)), runs(a=(1, 1)), fail_over=10)
