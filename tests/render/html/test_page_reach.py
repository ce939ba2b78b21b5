"""The page in a narrow window, and from the keyboard alone."""

from page_reading import THREE_OPS, column, kmeans, made, record, table

import opprof

LONG_NAME = "a_kernel_whose_name_goes_on_" * 6


def box(page, selector):
    return page.evaluate(
        "(selector) => document.querySelector(selector).getBoundingClientRect().toJSON()", selector
    )


def test_names_stay_in_view_and_end_in_an_ellipsis(show):
    wide = {"bytes_in": 8, "bytes_out": 8, "flops": 8, "min_ns": 1, "max_ns": 9e9, "dtypes": ["float32"]}
    page = show(made([record(LONG_NAME, 1, 9e9, **wide), *THREE_OPS]), width=900)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    before = box(page, "#ops td")
    assert page.locator("#ops .scroll").evaluate("(box) => (box.scrollLeft = 999, box.scrollLeft)") > 0
    assert box(page, "#ops td")["left"] == before["left"]
    name = page.locator("#ops td span").first
    assert (
        name.evaluate("(span) => span.scrollWidth > span.clientWidth && getComputedStyle(span).textOverflow")
        == "ellipsis"
    )


def test_a_diffs_verdict_is_on_screen(show):
    runs = [
        made([record(LONG_NAME, 10, 1000 * factor + n, bytes_in=8, bytes_out=n)])
        for factor in (1, 2)
        for n in range(5)
    ]
    page = show(opprof.diff(runs[:5], runs[5:]), width=900)
    assert column(page, "Verdict", "#changes") == ["slower"]
    assert list(table(page, "#changes")[0])[:4] == ["Name", "Verdict", "Change", "%"]
    assert box(page, "#changes td:nth-child(4)")["right"] < 880
    assert page.locator("#changes td.red").text_content() == "slower"


def test_axis_labels_keep_their_size(show):
    page = show(kmeans(), width=900)
    heights = page.locator("svg text").evaluate_all(
        "(texts) => texts.map((text) => text.getBoundingClientRect().height)"
    )
    assert len(heights) > 20
    assert min(heights) >= 12
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


FOCUS = """() => {
  const { top, bottom } = document.activeElement.getBoundingClientRect();
  const inBar = document.activeElement.closest("#bar") !== null;
  const barPx = document.getElementById("bar").offsetHeight;
  const isInView = inBar || (top >= barPx - 1 && bottom <= innerHeight + 1);
  return [document.activeElement.closest("section")?.id, document.activeElement.tagName, isInView];
}"""


def test_a_chart_or_a_table_is_one_stop_and_the_focus_stays_in_view(show):
    page = show(kmeans())
    page.locator("#memory tr.row").first.focus()
    stops = []
    while not stops or stops[-1][1] != "INPUT":
        page.keyboard.press("Shift+Tab")
        stops.append(page.evaluate(FOCUS))
        assert len(stops) < 45
    assert all(is_in_view for _, _, is_in_view in stops)
    assert [tag for _, tag, _ in stops].count("circle") == page.locator("#roofline svg").count() == 2
    assert [tag for section, tag, _ in stops if section == "ops"] == ["TR", "BUTTON", "SELECT"]


def test_arrows_move_among_dots_and_escape_closes_the_tip_and_then_the_panel(show):
    page = show(kmeans())
    dots, tip = page.locator("#roofline svg").first.locator(".dot"), page.locator("#tip")
    dots.first.focus()
    page.keyboard.press("ArrowRight")
    assert tip.text_content() == dots.nth(1).get_attribute("aria-label")
    page.keyboard.press("Escape")
    assert tip.is_hidden()
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.id") == "inspector"
    page.keyboard.press("Escape")
    assert page.locator("#inspector").is_hidden()
    assert dots.nth(1).evaluate("(dot) => dot === document.activeElement")


def test_sorting_from_the_keyboard_keeps_the_focus_and_the_place(show):
    page = show(kmeans())
    page.locator("#ops th button").first.focus()
    top = box(page, "#ops")["top"]
    for key in ("ArrowRight", "Enter", "Enter"):
        page.keyboard.press(key)
    assert page.locator("#ops th[aria-sort=descending] button:focus").text_content() == "Type"
    assert box(page, "#ops")["top"] == top
