import json
import re

import numpy as np
import pytest

import opprof
from made_budgets import sampled
from opprof import profiler
from samples import sample

HOSTILE_NAMES = [
    "</script><b>x",
    "=1+1",
    "a|b",
    "\x1b[31mred",
    '"><img src=x onerror=alert(1)>',
    "<!--<script>",
]
LIMITS = {
    "machine": "made up",
    "devices": [
        {
            "device": "cpu",
            "caches": [{"name": "L1", "size_bytes": 32768}],
            "bandwidth": [{"pattern": "copy", "points": [[4096, 1e11], [1 << 30, 1e10]]}],
            "arithmetic": [{"dtype": "float64", "flops_per_second": 5e10}],
        }
    ],
}


def made(records, **sections):
    document = {"format": "opprof", "version": 1, "records": records, **sections}
    return opprof.Profile.from_json(json.dumps(document))


def record(name, calls, total_ns, **fields):
    return {"name": name, "calls": calls, "total_ns": total_ns, "device": "cpu", **fields}


THREE_OPS = [
    record("add", 5, 2_000_000, category="elementwise", scope=["step", "inner"], bytes_in=900, bytes_out=0),
    record("matmul", 1_200, 900_000, category="gemm", scope=["step"]),
    record("exp", 30, 100_000, category="elementwise", bytes_in=9_000_000, bytes_out=0),
]


@pytest.fixture(scope="module")
def recorded():
    def step(x, size):
        hot = np.exp(x[:size]) @ x
        hot.sum()

    x = np.ones((100, 100))
    with profiler.profile(record_shape=True, stack_depth=2, record_memory=True):
        for size in (10, 100, 100):
            with profiler.scope("step"):
                step(x, size)
    return profiler.result()


def column(page, title, section="ops"):
    return [row[title] for row in table(page, section)]


def table(page, section="ops"):
    page.wait_for_selector(f"#{section} thead")
    titles = page.locator(f"#{section} thead th").all_text_contents()
    rows = page.locator(f"#{section} tr.row").evaluate_all(
        "rs => rs.map(r => [...r.cells].map(c => c.textContent))"
    )
    return [dict(zip(titles, cells, strict=True)) for cells in rows]


def markdown_table(text):
    first = next(block for block in text.split("\n\n") if block.startswith("| Name"))
    header, _, *rows = [line[2:-2].replace("\\", "").split(" | ") for line in first.splitlines()]
    return [dict(zip(header, [cell.replace("&lt;", "<") for cell in row], strict=True)) for row in rows]


def assert_same_figures(page, profile):
    shown, printed = table(page), markdown_table(profile.to_markdown())
    assert len(shown) == min(len(printed), 25) > 0
    for ours, theirs in zip(shown, printed, strict=False):
        titles = ours.keys() - {"FileName", "Name", "Ops", "Type"}
        assert titles >= {"Count", "TotalTime", "%"}
        assert {title: ours[title] for title in titles} == {title: theirs[title] for title in titles}


def test_its_figures_are_the_tables_under_each_grouping(show, recorded):
    page = show(recorded)
    assert_same_figures(page, recorded)
    assert column(page, "Name") == [op.name for op in sorted(recorded.ops, key=lambda op: -op.share_ns)]
    for key in ("line", "shape", "op"):
        page.get_by_label("Group by").select_option(key)
        assert_same_figures(page, recorded.group_by(key))


def test_a_vendors_file_has_its_figures_and_only_the_views_it_has_data_for(show):
    profile = opprof.load(sample("rocprof/v1_llama.stats.csv"))
    page = show(profile)
    assert_same_figures(page, profile)
    assert page.locator("h2").all_text_contents() == ["Where the time went", "Ops"]
    page.get_by_label("Group by").select_option("category")
    assert_same_figures(page, profile.group_by("category"))


def test_it_opens_with_the_budget_the_lines_and_a_scope_that_has_no_ops(show):
    page = show(sampled())
    assert page.locator("h1").text_content() == "solve.py"
    assert page.locator(".run").text_content().startswith("solve.py ran for 1.00 s: ops 60%, imports 20%")
    widths = page.locator(".budget i").evaluate_all("bars => bars.map(bar => bar.offsetWidth)")
    assert [width / sum(widths) for width in widths] == pytest.approx([0.6, 0.2, 0.1, 0.1], abs=0.01)
    assert column(page, "Code", "lines") == ["x = solve(a, b)", "import scipy", "time.sleep(0.1)"]
    assert column(page, "Time", "lines") == ["~700 ms", "~200 ms", "~100 ms"]
    assert column(page, "Wall", "wall") == ["800 ms", "100 ms"]
    load, step = (page.locator(f".icicle [aria-label^={name}]").bounding_box() for name in ("load", "step"))
    assert load["width"] / step["width"] == pytest.approx(1 / 8, abs=0.01)


def test_relays_can_be_hidden(show):
    page = show(made([*THREE_OPS, record("pad", 1, 5e6, self_ns=10, relay=True)]))
    assert column(page, "Name") == ["add", "matmul", "exp", "pad"]
    page.get_by_label("Hide relays").check()
    assert column(page, "Name") == ["add", "matmul", "exp"]


def test_it_sorts_by_value_with_the_unknown_last(show):
    page = show(made(THREE_OPS))
    for title, names in [
        ("Count", ["matmul", "exp", "add"]),
        ("Count", ["add", "exp", "matmul"]),
        ("AvgTime", ["add", "exp", "matmul"]),
        ("InOut", ["exp", "add", "matmul"]),
        ("InOut", ["add", "exp", "matmul"]),
        ("Name", ["add", "exp", "matmul"]),
    ]:
        page.get_by_role("button", name=re.compile(f"^{title}")).click()
        assert column(page, "Name") == names


def test_it_filters_and_says_what_is_left(show):
    page = show(made(THREE_OPS))
    page.get_by_label("Filter").fill("MAT")
    assert column(page, "Name") == ["matmul"]
    assert page.locator("#ops [role=status]").text_content() == "1 of 3 rows, with 30.0% of the time"


def test_a_row_opens_from_the_keyboard_to_shapes_stacks_and_spread(show, recorded):
    # Real timings may all fall in one bucket, and then there is no spread to draw.
    document = json.loads(recorded.to_json())
    for entry in document["records"]:
        entry["histogram"] = [[1024, 1], [4096, 2]]
    page = show(opprof.Profile.from_json(json.dumps(document)))
    page.locator("#ops").get_by_label("Filter").fill("matmul")
    for _ in range(len(table(page)[0]) + 1):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    details = page.locator("tr.details")
    for expected in ("m=100 n=100 k=100", f"{__file__}:", "step\n← ", "Median"):
        assert expected in details.text_content()
    assert details.locator("rect").count() == 2
    page.keyboard.press("Enter")
    assert details.count() == 0


def test_the_source_has_each_lines_time_beside_it(show, recorded):
    page = show(recorded)
    line = page.locator("#source tr", has_text="hot = np.exp(x[:size]) @ x").locator("td").all_text_contents()
    (printed,) = [
        row
        for row in markdown_table(recorded.group_by("line").to_markdown())
        if row["Name"].endswith(f":{line[4]}")
    ]
    assert line[2:4] == [printed["TotalTime"], printed["InOut"]]
    assert line[:2] in [[row["Time"], row["%"]] for row in table(page, "lines")]


def test_the_icicle_is_as_wide_as_the_time_and_zooms(show):
    page = show(made(THREE_OPS))

    def width(name):
        whole = page.locator(".icicle").bounding_box()["width"]
        return page.locator(f".icicle [aria-label^={name}]").bounding_box()["width"] / whole

    assert width("inner") == pytest.approx(2 / 3, abs=0.01)
    page.locator(".icicle [aria-label^=step]").press("Enter")
    assert width("inner") == pytest.approx(2 / 2.9, abs=0.01)


def test_the_roofline_has_a_dot_for_each_op_on_each_chart(show):
    work = {"dtypes": ["float64"], "bytes_in": 8e6, "bytes_out": 4e6, "flops": 5e5, "program_ns": 4e6}
    page = show(made([record("add", 1, 4e6, category="elementwise", **work)], limits=LIMITS))
    assert page.locator("#roofline circle").count() == 2
    page.locator("#roofline circle").first.focus()
    assert "4.00 ms, at 3.00 GB/s" in page.locator("#tip").text_content()


def test_memory_over_time_tells_the_bytes_under_the_pointer(show, recorded):
    page = show(recorded)
    page.locator("#course svg").hover()
    assert re.fullmatch(r"[\d.]+ k?B at [\d.]+ .?s", page.locator("#tip").text_content())


def test_a_buffers_map_zooms_and_names_the_tensor_under_the_pointer(show):
    buffer = {"name": "CPU", "tensors": [["left", 0, 3000], ["right", 3000, 1000]]}
    page = show(made(THREE_OPS, memory={"buffers": [buffer]}))
    canvas = page.locator("canvas")

    def name_at(fraction):
        canvas.hover(position={"x": canvas.bounding_box()["width"] * fraction, "y": 30})
        return page.locator("#tip").text_content().split("\n")[0]

    assert [name_at(0.5), name_at(0.9)] == ["left", "right"]
    canvas.press("+")
    assert name_at(0.9) == "left"
    for _ in range(3):
        canvas.press("ArrowRight")
    assert name_at(0.6) == "right"


def test_a_diff_and_ranks_have_pages(show):
    runs = [made([record("add", 10, 1000 * factor + n)]) for factor in (1, 2) for n in range(5)]
    assert column(show(opprof.diff(runs[:5], runs[5:])), "Verdict", "changes") == ["slower"]
    ranks = [
        made([record("add", 1, ns)], meta={"rank": n, "world_size": 2}) for n, ns in enumerate((1e9, 3e9))
    ]
    assert column(show(opprof.merge(ranks)), "Compute", "ranks") == ["1.00 s", "3.00 s"]


def test_names_stay_text(show):
    records = [
        record(name, 1, 100 - n, scope=[name], category=name, stack=[n], labels={name: name}, dtypes=[name])
        for n, name in enumerate(HOSTILE_NAMES)
    ]
    frames = [{"file": name, "line": 1, "function": name} for name in HOSTILE_NAMES]
    profile = made(records, frames=frames, notes=HOSTILE_NAMES, meta={"host": HOSTILE_NAMES[0]})
    page = show(profile)
    page.locator("tr.row").first.click()
    assert column(page, "Name") == [name.replace("\x1b", "\\x1b") for name in HOSTILE_NAMES]
    assert page.locator("main img, .bar b, .note b, td b, h1 b").count() == 0
    assert "\x1b" not in profile.to_html()


def test_it_follows_light_and_dark(show):
    pages = [show(made(THREE_OPS), color_scheme=scheme) for scheme in ("light", "dark")]
    colours = [page.evaluate("getComputedStyle(document.body).backgroundColor") for page in pages]
    light, dark = (sum(map(int, re.findall(r"\d+", colour))) for colour in colours)
    assert light > 700 > 100 > dark


def test_ten_thousand_rows_are_small_and_all_there(show):
    records = [
        record(f"kernel_{n}", n + 1, 10**6 + 997 * n, stack=[n], bytes_in=n, bytes_out=8)
        for n in range(10_000)
    ]
    html = made(
        records, frames=[{"file": f"/src/part{n % 50}.py", "line": n} for n in range(10_000)]
    ).to_html()
    assert len(html.encode()) < 5_000_000
    page = show(html)
    assert column(page, "Name")[0] == "kernel_9999"
    page.get_by_label("Filter").fill("kernel_1234")
    assert column(page, "Count") == ["1,235"]
    page.locator("tr.row").click()
    assert page.locator("tr.details td.text").text_content() == "/src/part34.py:1234"
    page.get_by_label("Group by").select_option("line")
    page.wait_for_selector("th:has-text('Ops')")
    assert column(page, "Name") == ["part34.py:1234"]


def test_a_notebook_shows_the_page_in_a_sandboxed_frame(show):
    bundle = made(THREE_OPS)._repr_mimebundle_()
    assert "matmul" in bundle["text/plain"]
    page = show(f'<link rel="icon" href="data:,">{bundle["text/html"]}')
    assert page.frame_locator("iframe[sandbox=allow-scripts]").locator("tr.row").count() == 3


def test_an_empty_profile_says_so(show):
    assert "Nothing was recorded" in show(made([])).locator("main").text_content()
