"""The filter, the grouping, the sort and the selection: what they mean, and that they live in the address."""

import pytest
from page_reading import THREE_OPS, column, kmeans, made, record, table

import opprof
from made_budgets import sampled
from made_limits import MIB, calls_of, judged
from samples import sample

FRAMES = [{"file": "/app/main.py", "line": line, "text": f"code {line}"} for line in (1, 2)]
TWO_LINES = [
    record("multiply", 1, 5e6, stack=[0]),
    record("matmul", 1, 82e6, stack=[0]),
    record("multiply", 1, 3e6, stack=[1]),
    record("aten::relu", 1, 10e6, stack=[1]),
]


def controls(page):
    by = page.locator("#ops").get_by_label("Group by").input_value()
    sort = page.locator("#ops th[aria-sort]")
    return page.get_by_label("Filter").input_value(), by, sort.text_content(), sort.get_attribute("aria-sort")


def test_the_view_survives_a_reload_and_back_undoes_each_step(show):
    page = show(made(TWO_LINES, frames=FRAMES))
    seen = [(controls(page), table(page))]
    for step in (
        lambda: page.locator("#ops th button", has_text="Name").first.click(),
        lambda: page.get_by_label("Filter").press_sequentially("mult"),
        lambda: page.get_by_label("Group by").select_option("line"),
    ):
        step()
        seen.append((controls(page), table(page)))
    assert seen[-1][0] == ("mult", "line", "Name", "ascending")
    page.reload()
    assert (controls(page), table(page)) == seen.pop()
    for expected in reversed(seen):
        page.evaluate(
            "new Promise((done) => { addEventListener('popstate', () => done()); history.back(); })"
        )
        assert (controls(page), table(page)) == expected


def test_an_address_shows_the_same_view_to_someone_else(show):
    profile = made(TWO_LINES, frames=FRAMES)
    page = show(profile.group_by("line"))
    page.get_by_label("Group by").select_option("op and type")
    page.locator("#ops tr.row", has_text="multiply").click()
    view, fragment = page.locator("body").inner_text(), page.evaluate("location.hash")
    address = show(profile.group_by("line")).url
    page.goto("about:blank")
    page.goto(address + fragment)
    assert page.locator("body").inner_text() == view
    assert column(page, "Name", "#inspector") == ["main.py:1", "main.py:2"]


def test_a_filter_holds_under_another_grouping(show):
    page = show(made(TWO_LINES, frames=FRAMES))
    page.get_by_label("Filter").fill("multiply")
    page.get_by_label("Group by").select_option("line")
    assert [(row["TotalTime"], row["%"]) for row in table(page)] == [("5.00 ms", "5.0"), ("3.00 ms", "3.0")]
    assert "8.00 ms, 8.0% of the time in ops" in page.locator("#status").text_content()
    assert page.locator("#time .bar").first.text_content() == "multiply8.00 ms8.0%"
    assert page.locator("#source tbody td:nth-child(3)").all_text_contents() == ["5.00 ms", "3.00 ms"]
    page.get_by_label("Filter").fill("aten::relu")
    assert [(row["Name"], row["TotalTime"]) for row in table(page)] == [("main.py:2", "10.0 ms")]


def test_a_word_means_the_op_before_the_file(show):
    page = show(kmeans())
    page.get_by_label("Filter").fill("MEAN")
    assert column(page, "Name") == ["mean"]
    page.get_by_label("Filter").fill("line=mean")
    assert len(table(page)) > 10
    page.get_by_label("Filter").fill("kmeans.py:12 reduction")
    assert sorted(column(page, "Name")) == ["argmin", "sum"]
    page.get_by_label("Filter").fill("absent")
    assert "nothing has “absent”" in page.locator("#status").text_content()
    assert table(page) == []


def test_a_word_can_mean_a_vendors_category_whose_kernels_can_all_be_seen(show):
    profile = opprof.load(sample("rocprof/v1_llama.stats.csv"))
    page = show(profile, {"filter": "gemm", "rows.ops": 500})
    assert len(table(page)) == len(profile.where(category="gemm").ops) > 1
    assert page.locator("h2").all_text_contents() == ["Where the time went", "Ops"]


def test_a_long_list_says_how_long_it_is_and_leads_to_the_rest(show):
    kernels = [record(f"kernel_{n}", 1, 1000 + n, category="gemm", shape=[n]) for n in range(64)]
    page = show(made([*kernels, *THREE_OPS]), {"by": "category"})
    page.locator("#ops tr.row", has_text="gemm").click()
    panel = page.locator("#inspector")
    assert "6 of 65 rows" in panel.text_content()
    panel.get_by_role("button", name="Show all").click()
    assert len(table(page, "#inspector")) == 65
    panel.get_by_role("button", name="57 others").click()
    assert "(0,)" in column(page, "Name", "#inspector")
    page.locator("#time").get_by_role("button", name="60 others").click()
    assert len(table(page)) == 67


@pytest.mark.parametrize(
    "target",
    ["#time .card:nth-child(2) .bar", "#lines tr.row", "#ops tr.row", "#roofline .dot", "#memory tr.row"],
)
def test_a_click_shows_its_rows_and_source(show, target):
    page = show(kmeans(), {"filter": "kmeans.py:11"})
    page.locator(target).first.click()
    assert "subtract" in column(page, "Name", "#inspector") or column(page, "Ops", "#inspector") == [
        "subtract"
    ]
    assert "offsets = data[" in page.locator("#inspector .listing tr.selected").text_content()
    assert "subtract" in page.locator("#ops tr.selected").first.text_content()


def test_a_findings_line_shows_its_rows_and_source(show):
    slow = calls_of("add", 9e6, 16 * MIB, 8 * MIB, library="numpy", counters={"boxed_number_calls": 10})
    profile = judged(slow, calls_of("exp", 1e6, MIB, MIB, stack=[1]), frames=FRAMES)
    assert profile.findings()
    page = show(profile)
    page.locator("#findings").get_by_role("button", name="main.py:1").click()
    assert column(page, "Name", "#inspector") == ["add"]
    assert "code 1" in page.locator("#inspector tr.selected").text_content()
    page.get_by_label("Filter").fill("exp")
    assert page.locator("#findings .finding").count() == 0


def test_a_kind_of_memory_shows_its_rows_before_its_source(show):
    sizes = dict.fromkeys(("allocated_bytes", "at_peak_bytes", "at_end_bytes"), 800)
    counts = dict.fromkeys(("allocated_blocks", "at_peak_blocks", "at_end_blocks"), 1)
    site = {"op": "matmul", "stack": [0], "kind": "gradients", **sizes, **counts}
    memory = {"devices": [{"device": "cpu", "peak_bytes": 800, "sites": [site]}]}
    page = show(made(TWO_LINES, frames=FRAMES, memory=memory))
    page.locator("#kinds tr.row").click()
    titles = page.locator("#inspector h3").all_text_contents()
    assert titles == ["Memory by kind", "Memory", "/app/main.py"]


def test_a_line_with_no_op_can_be_selected_and_filtered(show):
    page = show(sampled())
    page.locator("#lines tr.row", has_text="sleep").click()
    assert "time.sleep(0.1)" in page.locator("#inspector .listing tr.selected").text_content()
    page.get_by_role("button", name="Filter to this").click()
    assert column(page, "Time", "#lines") == ["~100 ms"]
    page.get_by_role("button", name="Clear").click()
    assert len(table(page, "#lines")) == 3


def test_it_sorts_by_value_with_the_unknown_last(show):
    page = show(made(THREE_OPS))
    for title, names in [
        ("Count", ["matmul", "exp", "add"]),
        ("Count", ["add", "exp", "matmul"]),
        ("InOut", ["exp", "add", "matmul"]),
        ("InOut", ["add", "exp", "matmul"]),
        ("Name", ["add", "exp", "matmul"]),
    ]:
        page.locator("#ops th button", has_text=title).first.click()
        assert column(page, "Name") == names


def test_the_first_rows_of_a_long_table_are_those_of_a_whole_sort(show):
    ops = [(f"op{n}", 1 + n * 7 % 13, 1000 + n * 37 % 300) for n in range(300)]
    page = show(made([record(*op) for op in ops]))
    for sign in (-1, 1):
        page.locator("#ops th button", has_text="Count").click()
        expected = sorted(ops, key=lambda op: (sign * op[1], -op[2]))
        assert column(page, "Name") == [name for name, _, _ in expected[:25]]


def test_under_one_percent_of_a_limit_sorts_before_one_percent(show):
    names = {"add": 4e7, "subtract": 6e8, "multiply": 3e7, "divide": 9e8}
    page = show(
        judged(*(calls_of(n, ns, 16 * MIB, 8 * MIB) for n, ns in names.items())), {"sort.ops": "Limit"}
    )
    assert [text.split()[1] for text in column(page, "Limit")] == ["<1%", "<1%", "1%", "1%"]
    cells = ["-2%", "-<0.1%", "0%", "+<0.1%", "0.1", "<1%", "1%", "12x", "new"]
    assert page.evaluate("(cells) => cells.sort((a, b) => numberIn(a) - numberIn(b))", cells[::-1]) == cells


def test_relays_can_be_hidden_on_a_page_made_by_phase(show):
    ops = [*THREE_OPS, record("pad", 1, 5e6, self_ns=10, relay=True)]
    page = show(made([{**op, "labels": {"phase": "forward"}} for op in ops]).group_by("phase"))
    assert column(page, "Name") == ["forward"]
    page.get_by_label("Hide relays").check()
    page.get_by_label("Group by").select_option("op and type")
    assert column(page, "Name") == ["add", "matmul", "exp"]
    page.get_by_label("Hide relays").uncheck()
    assert column(page, "Name") == ["add", "matmul", "exp", "pad"]


def test_a_relay_that_does_real_work_is_not_hidden(show):
    profile = made(
        [record("custom", 1, 9e6, self_ns=8e6, relay=True), record("pad", 1, 9e6, self_ns=9, relay=True)]
    )
    assert column(show(profile.to_html(hide_relay=True)), "Name") == ["custom"]


def test_an_address_with_nonsense_still_shows_the_page(show):
    nonsense = {
        "by": "x",
        "sort.ops": "-x",
        "rows.ops": "x",
        "zoom": "x",
        "at": "x",
        "pick.x": "y",
        "split": "x",
    }
    assert column(show(made(THREE_OPS), nonsense), "Name") == ["add", "matmul", "exp"]
