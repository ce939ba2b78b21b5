import math
import re
from datetime import datetime
from itertools import combinations

import pytest
from page_reading import THREE_OPS, column, kmeans, layered, llama, made, record, table

import opprof
from made_budgets import sampled
from made_limits import MIB, calls_of, judged
from opprof.model import units
from opprof.model.finding import Finding
from samples import sample

HOSTILE_NAMES = [
    "</script><b>x",
    "=1+1",
    "a|b",
    "\x1b[31mred",
    '"><img src=x onerror=alert(1)>',
    "<!--<script>",
    "__proto__",
]


def test_it_opens_with_the_budget_the_lines_and_a_scope_that_has_no_ops(show):
    page = show(sampled())
    assert page.locator(".run").text_content().startswith("solve.py ran for 1.00 s: ops 60%, imports 20%")
    widths = page.locator(".budget i").evaluate_all("bars => bars.map(bar => bar.offsetWidth)")
    assert [width / sum(widths) for width in widths] == pytest.approx([0.6, 0.2, 0.1, 0.1], abs=0.01)
    assert column(page, "Code", "#lines") == ["x = solve(a, b)", "import scipy", "time.sleep(0.1)"]
    assert column(page, "Time", "#lines") == ["~700 ms", "~200 ms", "~100 ms"]
    assert column(page, "Wall", "#wall") == ["800 ms", "100 ms"]
    load, step = (page.locator(f".icicle [aria-label^={name}]").bounding_box() for name in ("load", "step"))
    assert load["width"] / step["width"] == pytest.approx(1 / 8, abs=0.01)


def test_the_title_has_the_program_and_the_date(show):
    began_ns = int(datetime(2025, 3, 4, 12, 30).astimezone().timestamp()) * 10**9
    page = show(sampled(meta={"program": "solve.py", "host": "vm", "began_at_unix_ns": began_ns}))
    assert page.title().startswith("solve.py, 2025-03-04 12:30")
    assert re.fullmatch(r"solve.py 2025-03-04 12:30 .* on vm", page.locator("h1").text_content())


def test_the_source_has_each_lines_time_beside_it(show):
    page = show(kmeans(), {"by": "line"})
    cells = page.locator("#source tr", has_text="offsets = data[").locator("td").all_text_contents()
    (row,) = [row for row in table(page) if row["Name"] == f"kmeans.py:{cells[4]}"]
    assert cells[2:4] == [row["TotalTime"], row["InOut"]]
    assert cells[:2] in [[row["Time"], row["%"]] for row in table(page, "#lines")]


def test_files_of_one_name_have_distinct_labels(show):
    files = ["/app/a/core/ops.py", "/app/b/core/ops.py", "/app/main.py"]
    records = [record("add", 1, 9 - n, stack=[n]) for n in range(3)]
    frames = [{"file": file, "line": 7} for file in files]
    page = show(made(records, frames=frames, session={"wall_ns": 99}), {"by": "line"})
    labels = ["a/core/ops.py:7", "b/core/ops.py:7", "main.py:7"]
    assert column(page, "Name") == column(page, "Your lines", "#lines") == labels
    assert page.locator("#time .card", has_text="By line").locator(".bar bdi").all_text_contents() == labels


def test_the_icicle_is_as_wide_as_the_time_and_zooms(show):
    page = show(made(THREE_OPS))

    def width(name):
        whole = page.locator(".icicle").bounding_box()["width"]
        return page.locator(f".icicle [aria-label^={name}]").bounding_box()["width"] / whole

    assert width("inner") == pytest.approx(2 / 3, abs=0.01)
    page.locator(".icicle [aria-label^=step]").press("Enter")
    assert width("inner") == pytest.approx(2 / 2.9, abs=0.01)
    assert column(page, "Name", "#inspector") == ["add", "matmul"]


def test_attention_and_feed_forward_have_their_totals_over_the_layers(show):
    page = show(layered())
    bars = page.locator("#time .card", has_text="By sublayer").locator(".bar").all_text_contents()
    assert bars == ["model/layers.*/mlp48.0 ms61.5%", "model/layers.*/attn30.0 ms38.5%"]
    assert page.locator(".icicle [aria-label^=mlp]").get_attribute("aria-label") == "mlp\n48.0 ms, 61.5%"
    page.get_by_label("Fold numbered layers").uncheck()
    assert page.locator(".icicle [aria-label^=mlp]").count() == 6


def test_training_steps_can_be_read_off(show):
    page = show(layered())
    page.locator("#steps svg").focus()
    assert page.locator("#tip").text_content() == "step 1: 40.0 ms, with 10.0 ms waiting for data"


def test_the_roofline_ranks_and_names_its_ops_and_accounts_for_the_absent(show):
    # All but the last would be drawn in one place.
    names = [
        "add",
        "subtract",
        "multiply",
        "divide",
        "maximum",
        "minimum",
        "equal",
        "less",
        "greater",
        "clip",
        "floor",
    ]
    records = [calls_of(name, 4e6, 16 * MIB, 8 * MIB, calls=10 + n) for n, name in enumerate(names)]
    records += [calls_of("negative", 9e7, 16 * MIB, 8 * MIB), calls_of("exp", 9e7, 8 * MIB, 8 * MIB)]
    records += [calls_of("square", 500, 8, 8, calls=10**5), record("solver", 1, 5e8, dtypes=["float64"])]
    profile = judged(*records)
    page = show(profile)
    ranked = sorted((op for op in profile.ops if op.headroom_ns), key=lambda op: -op.headroom_ns)
    assert column(page, "Name", "#roofline") == [op.name for op in ranked[:8]]
    chart = page.locator("#roofline svg").last
    assert chart.locator("text.name").first.text_content() == "negative f64"
    dots = chart.locator(".dot").evaluate_all(
        "(dots) => dots.map((dot) => [[dot.cx, dot.cy, dot.r].map((px) => px.baseVal.value), dot.ariaLabel])"
    )
    assert len(dots) == 13
    assert all(math.dist(a[:2], b[:2]) >= a[2] + b[2] for (a, _), (b, _) in combinations(dots, 2))
    assert not any("100% of its limit" in tip for _, tip in dots)
    assert [tip.split()[0] for _, tip in dots if "of its limit" not in tip] == ["exp"]
    assert "1 op bound by the call's overhead" in page.locator("#roofline .absent").text_content()
    page.get_by_role("button", name="1 op without a cost model").click()
    assert page.locator("#ops tr.selected td").first.text_content() == "solver"


def test_an_op_with_a_slow_first_call_has_the_reason_for_its_two_times(show):
    times = dict.fromkeys(("total_ns", "self_ns", "program_ns"), 187e6) | {"first_ns": 49.3e6}
    slow = calls_of("add", 1, 16 * MIB, 8 * MIB, library="numpy") | times
    page = show(judged(slow))
    assert column(page, "TotalTime") == column(page, "TotalTime", "#roofline") == ["187 ms"]
    assert column(page, "Judged", "#roofline") == ["153 ms"]
    assert "leaves out the excess of a slow first execution" in page.locator("#roofline").text_content()
    assert "187 ms in the table; judged by 153 ms" in page.locator(".dot").first.get_attribute("aria-label")
    finding = show(judged(slow | {"counters": {"boxed_number_calls": 10}})).locator(".finding").text_content()
    assert re.search("gives add 187 ms here.* 153 ms: .* slow first execution", finding)


def test_a_tried_fix_has_its_code_and_says_that_it_was_measured(show, monkeypatch):
    code = "for pairs in all_pairs:  # <b>\n\ttotals = pairs[:, 0] + pairs[:, 1]"
    tried = Finding("axis", "add", None, 310e6, "It is short.", "Add them.", measured=True, code=code)
    monkeypatch.setattr("opprof.render.html.profile_page.findings_of", lambda _: [tried])
    page = show(made(THREE_OPS))
    assert page.locator(".saving").text_content() == "310 msmeasured saving"
    assert page.locator(".finding pre").text_content() == code.replace("\t", "    ")


def test_memory_over_time_marks_its_peak_and_can_be_read_off(show):
    page, usage = show(kmeans()), kmeans().memory.of()
    assert f"a peak of {units.size(usage.peak_bytes)}" in page.locator("#course text.name").text_content()
    peak, area = (page.locator(f"#course .{name}").bounding_box() for name in ("peak", "area"))
    assert peak["y"] + peak["height"] / 2 == pytest.approx(area["y"], abs=5)
    page.locator("#course svg").focus()
    assert page.locator("#tip").text_content().startswith(f"{units.size(usage.peak_bytes)} at ")
    page.keyboard.press("Home")
    assert page.locator("#tip").text_content().endswith(" at 0 ns")


def test_a_buffers_map_zooms_and_names_the_tensor_under_the_pointer(show):
    buffer = {"name": "CPU", "tensors": [["left", 0, 3000], ["right", 3000, 1000]]}
    page = show(made(THREE_OPS, memory={"buffers": [buffer]}))
    canvas = page.locator("canvas")

    def name_at(fraction):
        page.mouse.move(0, 0)
        canvas.hover(position={"x": canvas.bounding_box()["width"] * fraction, "y": 30})
        return page.locator("#tip").text_content().split("\n")[0]

    assert [name_at(0.5), name_at(0.9)] == ["left", "right"]
    canvas.press("+")
    assert name_at(0.9) == "left"
    for _ in range(3):
        canvas.press("ArrowRight")
    assert name_at(0.6) == "right"


def test_buffers_have_distinct_names_a_search_and_a_key(show):
    kinds = "abcdefghijk"
    weights = [[f"blk.{n // 11}.{kinds[n % 11]}", 1000 * n, 1000] for n in range(32 * 11)]
    buffers = [{"name": "CPU", "tensors": [[f"cache_{n}", 0, 10**6 + n]]} for n in range(4)]
    page = show(made(THREE_OPS, memory={"buffers": [*buffers, {"name": "CPU", "tensors": weights}]}))
    assert len({text.split(":")[0] for text in page.locator("#maps option").all_text_contents()}) == 5
    page.get_by_label("Find a tensor").fill("blk.27.c")
    assert column(page, "Offset", "#maps") == ["299,000"]
    assert page.locator("#maps .keys span").all_text_contents()[-2:] == [
        "blk.*.i 32.0 kB",
        "2 other kinds 64.0 kB",
    ]
    page.locator("#maps tr.row").click()
    page.locator("canvas").hover()
    assert page.locator("#tip").text_content().startswith("blk.27.c\n")


def test_the_straggler_of_64_ranks_is_on_the_first_screen(show):
    def rank(n):
        op = record("gemm", 1, (3e9 if n == 41 else 1e9) + n, device=f"cuda:{n}")
        return made([op], meta={"rank": n, "world_size": 64})

    page = show(opprof.merge(list(map(rank, range(64)))), width=900)
    assert table(page, "#ranks")[0].items() >= {"Rank": "41", "Remark": "straggler"}.items()
    assert page.locator("#ranks tr.row").first.bounding_box()["y"] < 600
    notes = page.locator(".note").all_text_contents()
    assert len(notes) == len(set(notes)) > 0
    page.locator("#ranks tr.row").first.click()
    assert "3.00 s" in column(page, "TotalTime", "#inspector")


def test_a_jobs_traces_name_the_missing_ranks_once_and_lead_to_a_findings_kernel(show):
    page = show(opprof.merge([opprof.load(sample(f"kineto/nccl_rank{n}.json.gz")) for n in (0, 1)]))
    assert page.locator("main").text_content().count("ranks 2-127") == 1
    page.locator("#findings").get_by_role("button", name="ncclKernel_SendRecv").click()
    assert "collective" in page.locator("#inspector dd").all_text_contents()


def test_a_card_has_the_costliest_in_order_and_the_sum_of_the_rest(show):
    times_ms = [3, 12, 1, 9, 9, 20, 2, 7, 15, 4, 11, 5]
    page = show(made([record(f"op{n}_", 1, ms * 1e6) for n, ms in enumerate(times_ms)]))
    bars = page.locator("#time .card").first.locator(".bar").all_text_contents()
    assert [text.partition("_")[0] for text in bars[:7]] == [f"op{n}" for n in (5, 8, 1, 10, 3, 4, 7)]
    assert bars[7:] == ["5 others15.0 ms15.3%"]


def test_a_traces_idle_time_is_shown(show):
    page = show(opprof.load(sample("kineto/mi250_minitoy.json.gz")))
    assert "Idle" in table(page, "#idle-streams")[0]
    assert "Length" in table(page, "#longest-gaps")[0]


def test_a_sweep_opens_at_one_configuration(show):
    page = show(opprof.merge([llama(threads=1), llama(threads=2)]))
    assert column(page, "Count") == ["6"]
    assert page.locator("#status .chip").all_text_contents() == ["phase prompt ×", "threads 1 ×"]
    page.get_by_label("Threads").select_option("all")
    assert column(page, "Count") == ["12"]


def test_a_diff_can_be_filtered_and_sorted(show):
    old, new = (made([record("add", 1, 900 * factor), record("exp", 1, 1000)]) for factor in (1, 2))
    page = show(opprof.diff(old, new), {"sort.changes": "NewTotal"})
    assert column(page, "Name", "#changes") == ["exp", "add"]
    page.get_by_label("Filter").fill("ad")
    assert column(page, "Change", "#changes") == ["+900 ns"]


def test_names_stay_text(show):
    records = [
        record(name, 1, 100 - n, scope=[name], category=name, stack=[n], labels={name: name}, dtypes=[name])
        for n, name in enumerate(HOSTILE_NAMES)
    ]
    frames = [{"file": name, "line": 1, "function": name, "text": name} for name in HOSTILE_NAMES]
    profile = made(records, frames=frames, notes=HOSTILE_NAMES, meta={"host": HOSTILE_NAMES[0]})
    page = show(profile, {"filter": "<"})
    page.locator("#ops tr.row").first.click()
    page.get_by_role("button", name="Clear").click()
    assert column(page, "Name") == [name.replace("\x1b", "\\x1b") for name in HOSTILE_NAMES]
    assert page.locator("img, .bar b, .note b, td b, h1 b, .chip b b").count() == 0
    assert "\x1b" not in profile.to_html()


def test_it_follows_light_and_dark(show, browser):
    page = show(made(THREE_OPS))
    for scheme in ("dark", "light") if browser.browser_type.name == "chromium" else ("dark",):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        brightness = sum(map(int, re.findall(r"\d+", colour)))
        assert brightness < 100 if scheme == "dark" else brightness > 700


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
    page.wait_for_selector("#ops table")
    assert column(page, "Name")[0] == "kernel_9999"
    page.get_by_label("Filter").fill("kernel_1234")
    assert column(page, "Count") == ["1,235"]
    page.get_by_label("Group by").select_option("line")
    assert column(page, "Name") == ["part34.py:1234"]
    page = show(html.replace('"use strict";', "delete Uint8Array.fromBase64;"), {"filter": "kernel_1234"})
    page.wait_for_selector("#ops table")
    assert column(page, "Count") == ["1,235"]


def test_a_notebook_shows_the_page_in_a_sandboxed_frame(show):
    bundle = made(THREE_OPS)._repr_mimebundle_()
    assert "matmul" in bundle["text/plain"]
    page = show(f'<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">{bundle["text/html"]}')
    frame = page.frame_locator("iframe[sandbox=allow-scripts]")
    frame.get_by_label("Filter").fill("elementwise")
    assert frame.locator("#ops tr.row").count() == 2


def test_an_empty_profile_says_so(show):
    assert "Nothing was recorded" in show(made([]), {"filter": "x"}).locator("main").text_content()
