"""What a report opens with: the wall time by kind, the user's lines and the scopes."""

import pytest

import opprof
from made_budgets import MS, SLEEP_LINE, read, sample, sampled, sampled_document
from made_profiles import VERSION_1, printed, profile_of, record


def test_it_opens_with_the_program_its_budget_lines_and_scopes():
    assert printed(sampled()).splitlines()[:12] == [
        "solve.py ran for 1.00 s: ops 60%, imports 20%, Python 10%, waiting 10%",
        "Time outside ops is sampled, as are the figures marked ~.",
        "",
        "Your lines   Code                Time     %  Mostly",
        "solve.py:12  x = solve(a, b)  ~700 ms  70.0  gesv 60%",
        "solve.py:1   import scipy     ~200 ms  20.0  imports ~20%",
        "solve.py:13  time.sleep(0.1)  ~100 ms  10.0  waiting ~10%",
        "",
        "Scope      Calls    Wall     %   InOps  Mostly",
        "step          10  800 ms  80.0  600 ms  ops 60%",
        "step/load     10  100 ms  10.0    0 ns  waiting ~10%",
        "",
    ]


def test_the_rows_are_those_of_the_ops_alone():
    assert [row[0] for row in sampled().report(top=0)] == ["Name", "gesv"]


@pytest.mark.parametrize("width", [60, 80, 160])
def test_a_long_line_fits_and_keeps_its_start(width):
    document = sampled_document(name="_k_means_lloyd.lloyd_iter_chunked_dense")
    text = "labels = KMeans(n_clusters=64).fit(" + "data, " * 40
    document["frames"] = [{**frame, "text": text} for frame in document["frames"]]
    report = printed(read(document), width=width)
    assert max(map(len, report.splitlines())) <= width
    assert report.count("labels = KMeans(n_clusters=64)") == 3
    assert "_k_means_lloyd.lloyd_iter_chunked_dense 60%" in report or width < 80


def test_python_in_a_package_and_compilation_are_named():
    assert "Python in scipy ~57%" in printed(sampled(op_ms=0, python_ms=40))
    document = sampled_document(op_ms=1)
    document["records"][0]["counters"] = {"compile_ns": 150 * MS}
    assert "compiling gesv" in printed(read(document))


def test_without_samples_the_rest_is_not_given_a_kind_and_lines_are_lower_bounds():
    text = printed(read(sampled_document(samples=None)))
    assert text.startswith("solve.py ran for 1.00 s: ops 60%, outside ops 40%\nA line marked > may")
    assert ">600 ms" in text
    assert "~" not in text


def test_a_program_with_no_ops_still_has_its_time_explained():
    document = sampled_document(records=[], scopes=None)
    document["samples"] = {"entries": [sample("wait", SLEEP_LINE, 1000)]}
    profile = read(document)
    for text in (printed(profile), profile.to_markdown(), profile.to_html()):
        for phrase in ("solve.py ran for 1.00 s: waiting 100%", "time.sleep(0.1)", "No op was recorded."):
            assert phrase in text


def test_of_a_models_many_scopes_only_the_outermost_and_the_stalled_are_printed():
    document = sampled_document()
    inner = [["step", *["layer"] * depth] for depth in range(1, 10)]
    document["records"][0]["scope"] = inner[-1]
    document["scopes"] += [{"path": path, "thread": 1, "calls": 10, "wall_ns": 601 * MS} for path in inner]
    profile = read(document)
    assert "\nstep/load " in printed(profile)
    assert "step/layer" not in printed(profile)
    for text in (printed(profile, by="scope"), printed(profile, top=None), profile.to_markdown()):
        assert "step/layer/layer " in text


def test_a_merged_profile_says_that_its_time_is_a_sum():
    ranks = [read(sampled_document(meta={"program": "a.py", "rank": n, "world_size": 2})) for n in range(2)]
    assert printed(opprof.merge(ranks)).startswith("a.py ran for 2.00 s, summed over 2 processes: ops 60%")


def test_a_profile_with_no_wall_time_has_no_opening():
    assert "Your lines" not in printed(profile_of(record()))
    assert printed(opprof.load(VERSION_1)).startswith("The program ran for ")


def test_markdown_marks_what_is_sampled_and_keeps_code_as_text():
    document = sampled_document()
    document["frames"] = [{**frame, "text": "a | b *c* \x1b"} for frame in document["frames"]]
    text = read(document).to_markdown()
    assert text.startswith("**solve.py ran for 1.00 s: ops 60%, imports 20%")
    assert r"| /app/solve.py:13 | a \| b \*c\* \\x1b | \~100 ms | 10.0 | waiting \~10% |" in text
    assert "| step/load | 10 | 100 ms | 10.0 | 0 ns | waiting" in text
