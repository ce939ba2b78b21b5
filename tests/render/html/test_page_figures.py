"""The page sums records itself. Its cells must be the terminal's, under every grouping and filter."""

import random
import re

import pytest
from page_reading import kmeans, layered, llama, made, record, table, tables_in, varied

import opprof
from opprof.analysis.cache import make_cache_view
from opprof.analysis.graphs import node_ops
from opprof.analysis.table.columns import FIGURES
from opprof.analysis.table.grouping import GROUP_KEYS, label_names
from opprof.analysis.table.summary import summarise
from opprof.analysis.table.tree import scope_tree
from opprof.analysis.table.view import make_view
from opprof.model import units
from opprof.render.extra_reports import recorded_sheets
from opprof.render.html.op_figures import LEFT_OUT
from opprof.render.text.cache_table import cache_sheet
from opprof.render.text.marks import MEANINGS, mark
from opprof.render.text.node_table import few_operations, node_table
from opprof.render.text.op_table import op_table
from opprof.render.text.tree_table import as_tree
from samples import sample


def view_of(profile, ops=None):
    ops = [op for op in (ops or profile.ops) if op.calls or op.share_ns]
    return make_view(profile.contents, summarise(profile.contents), ops, "TotalTime", False)


def printed_rows(sheet):
    """The page gives files without their folders."""

    def cell(title, text):
        return " ".join((re.sub(r"^/.*/", "", text) if title in sheet.paths else text).split())

    columns = {
        title or "Marks": [cell(title, text) for text in cells] for title, cells in sheet.columns.items()
    }
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def printed_ops(profile, make_table=op_table, ops=None):
    view = view_of(profile, ops)
    return printed_rows(make_table(view, [mark(view, op) for op in view.ops]))


def assert_same(shown, printed, state, ignored=()):
    """A column that one side leaves out must be empty on the other."""
    shown = [{**row, "%": row["%Filtered"]} if "%Filtered" in row else row for row in shown]
    titles = sorted({*shown[0], *printed[0]} - {"%Filtered", "Type", *LEFT_OUT, *ignored})

    def cells(rows):
        return sorted(tuple((title, row.get(title) or "-") for title in titles) for row in rows)

    assert cells(shown) == cells(printed), state


def keys_of(profile):
    keys = [*GROUP_KEYS, *label_names(profile.contents)]
    has_shapes = any(record.shape is not None for record in profile.records)
    names = {
        key: [op.name for op in profile.group_by(key).ops] for key in keys if key != "shape" or has_shapes
    }
    # With no numbered layers, blocks are scopes.
    return [key for key in names if names[key][1:] and (key != "block" or "*" in "".join(names[key]))]


def leaves(rows, printed):
    """Of a tree, the rows that are no subtotal. The page names them by their last step."""
    names = [row["Name"] for row in printed]
    kept = [row for row in printed if not any(name.startswith(row["Name"] + "/") for name in names)]
    steps = {(row["Name"].rpartition("/")[2], row["Count"], row["TotalTime"]) for row in kept}
    found = [row for row in rows if (row["Name"], row["Count"], row["TotalTime"]) in steps]
    return found, [{**row, "Name": row["Name"].rpartition("/")[2]} for row in kept]


def assert_every_grouping_and_filter(page, profile, filter_keys, ignored=()):
    keys = keys_of(profile)
    filters = [{}, *({key: op.name} for key in filter_keys for op in profile.group_by(key).ops[:2])]
    # A part may lack a label that the whole has.
    labels = [label_names(profile.where(**only).contents) for only in filters]
    cases = [
        (key, only)
        for only, known in zip(filters, labels, strict=True)
        for key in (None, *keys)
        if key in (None, *GROUP_KEYS, *known)
    ]
    states = [
        {"by": key or "", **{f"only.{k}": re.sub(r"^/.*/", "", name) for k, name in only.items()}}
        for key, only in cases
    ]
    for (key, only), state, shown in zip(cases, states, tables_in(page, states), strict=True):
        part = profile.where(**only)
        printed = printed_ops(part.group_by(key) if key else part)
        if key in ("scope", "block"):
            shown, printed = leaves(shown, printed)
        # The terminal's rows are a flat list here. The tests of trees compare those two columns.
        assert_same(shown, printed, state, (*ignored, "Class", "Own%"))


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_every_column_and_mark_of_every_kind_of_record(show, seed):
    profile = varied(seed)
    rows = [row for key in ("op", "line") for row in printed_ops(profile.group_by(key))] + printed_ops(
        profile
    )
    # So a column or mark that the terminal gains must be in this profile, and then on the page.
    assert {title for row in rows for title in row} >= {column.title for column in FIGURES} - set(LEFT_OUT)
    assert set("".join(row["Marks"] for row in rows)) == set(filter(str.isalpha, MEANINGS))
    assert_every_grouping_and_filter(show(profile), profile, ["op", "line", "phase"])


def test_a_real_program(show):
    assert_every_grouping_and_filter(show(kmeans()), kmeans(), ["line", "category"])


@pytest.mark.parametrize(
    "name", ["rocprof/v1_llama.stats.csv", "kineto/mi250_minitoy.json.gz", "nsys/2026_h100_two_gpus.sqlite"]
)
def test_a_vendors_file(show, name):
    profile = opprof.load(sample(name), context=name.startswith("kineto"))
    page = show(profile)
    assert_same(tables_in(page, [{}])[0], printed_ops(profile), name)
    # Kernels' short names are as long as tells them apart, which depends on the others in the table.
    assert_every_grouping_and_filter(page, profile, ["category"], ignored=("Name", "Ops"))


def test_the_kernels_below_ops(show):
    def op(name, line, **times_ns):
        counters = {f"kernel_ns {kernel}": time_ns for kernel, time_ns in times_ns.items()}
        counters |= {f"kernel_calls {kernel}": 2 for kernel in times_ns}
        return record(name, 2, sum(times_ns.values()), device="cuda:0", stack=[line], counters=counters)

    frames = [{"file": "/app/main.py", "line": line} for line in (1, 2)]
    profile = made([op("matmul", 0, gemm=9000, fill=500), op("zeros", 1, fill=700)], frames=frames)
    page = show(profile.group_by("kernel"))
    assert_same(table(page), printed_ops(profile.group_by("kernel")), "kernel", ignored=["Ops"])
    page.locator("#ops tr.row", has_text="fill").click()
    launchers = [(row["Name"], row["TotalTime"]) for row in table(page, "#inspector")]
    assert launchers == [("zeros", "700 ns"), ("matmul", "500 ns")]
    (shown,) = tables_in(page, [{"by": "kernel", "filter": "matmul"}])
    assert_same(shown, printed_ops(profile.where(op="matmul").group_by("kernel")), "matmul", ignored=["Ops"])


def test_nodes_and_weights_within_one_phase(show):
    page = show(llama())
    page.locator("#ops").get_by_label("Phase").select_option("generation")
    part = llama().where(phase="generation")
    page.get_by_label("Group by").select_option("node")
    by_node = part.group_by("node")
    assert_same(table(page), printed_ops(by_node, node_table, node_ops(by_node.contents)), "node")
    assert {"#", "Work", "Wait", "Inputs", "Dims", "Types"} < table(page)[0].keys()
    page.get_by_label("Group by").select_option("weight")
    assert_same(table(page), printed_ops(part.group_by("weight")), "weight")


@pytest.mark.parametrize("only", [{}, {"op": "getitem"}])
def test_the_cache_table_under_each_grouping(show, only):
    states = [
        {"by": key, **{f"only.{k}": name for k, name in only.items()}} for key in ("op", "line", "shape")
    ]
    for state, shown in zip(states, tables_in(show(kmeans()), states, "cache"), strict=True):
        part = kmeans().where(**only).group_by(state["by"])
        sheet = cache_sheet(make_cache_view(part.contents, part.ops, "CheckTimes"), None)
        printed = [
            {
                **row,
                "Name": re.sub(r"^/.*/", "", row["Name"]),
                "CheckTimes": row["CheckTimes"].removeprefix("not modelled"),
            }
            for row in printed_rows(sheet)
        ]
        assert any(row["CheckTimes"] for row in printed)
        assert_same(shown, printed, state, ignored=["FileName"] * (state["by"] == "line"))


def test_the_memory_table_under_each_grouping(show):
    page = show(kmeans())
    assert page.locator("#memory option").all_text_contents() == ["op and line", "op", "line"]
    for key in ("line", "op", "op and line"):
        (shown,) = tables_in(page, [{"by": key}], "memory")
        *_, sheet = recorded_sheets(view_of(kmeans() if " " in key else kmeans().group_by(key)), None)
        assert_same(shown, printed_rows(sheet), key)


def test_tensor_memory_by_kind_and_by_layer(show):
    page = show(layered(), {"by": "module"})
    *_, kinds, modules = recorded_sheets(view_of(layered().group_by("module")), None)
    assert_same(table(page, "#kinds"), printed_rows(kinds), "kind")
    assert_same(table(page, "#memory"), printed_rows(modules), "module")
    page.get_by_label("Filter").fill("mlp")
    assert [(row["AtPeak"], row["Earlier"]) for row in table(page, "#kinds")] == [
        ("48.0 kB", "-"),
        ("0 B", "126 kB"),
    ]


def printed_tree(profile):
    view = view_of(profile)
    branches = scope_tree(view).branches
    return printed_rows(as_tree(view, op_table(view, [mark(view, each.op) for each in branches]), branches))


@pytest.mark.parametrize("key", ["scope", "block"])
def test_a_trees_subtotals(show, key):
    (shown,) = tables_in(show(varied(1)), [{"by": key}])
    printed = printed_tree(varied(1).group_by(key))
    assert [row["Name"] for row in shown] == [row["Name"] for row in printed]
    assert_same(shown, printed, key)


def test_a_tree_has_each_layers_class_and_own_share(show):
    layers = {
        "Net": ("Net", 1),
        "Net/h.0": ("Block", 2),
        "Net/h.1": ("Block", 3),
        "Net/h.1/mlp/up": ("Linear", 4),
    }
    profile = made(
        [
            record("mm", 1, ms * 1e6, scope=path.split("/"), labels={"module": name})
            for path, (name, ms) in layers.items()
        ]
    )
    page = show(profile, {"by": "block"})
    assert [(row["Name"], row["Class"], row["%"], row["Own%"]) for row in table(page)] == [
        ("Net", "", "100", "10.0"),
        ("h.*", "Block", "90.0", "50.0"),
        ("mlp", "", "40.0", ""),
        ("up", "Linear", "40.0", "40.0"),
    ]
    assert_same(table(page), printed_tree(profile.group_by("block")), "block")
    page.get_by_label("Filter").fill("module=net")
    assert not {"Class", "Own%"} & table(page)[0].keys()


def test_a_selected_op_has_the_facts_of_its_op(show):
    op = max(kmeans().ops, key=lambda op: op.calls)
    page = show(kmeans(), {"sort.ops": "-Count"})
    page.locator("#ops tr.row").first.click()
    facts = dict(
        zip(*(page.locator(f"#inspector {tag}").all_text_contents() for tag in ("dt", "dd")), strict=True)
    )
    times = {"Median": op.median_ns, "99th percentile": op.p99_ns, "First execution": op.first_ns}
    expected = {
        title: units.duration(ns) for title, ns in (times | {"Standard deviation": op.stddev_ns}).items()
    }
    expected |= {"Timed runs": units.count(op.runs), "Bytes read": units.size(op.bytes_in)}
    assert facts.items() >= expected.items()


def test_figures_are_worded_as_in_python(show):
    draw = random.Random(0)
    values = [draw.randrange(8000) / 8 * 10 ** draw.randrange(-4, 16) for _ in range(1500)]
    values += [0, 0.0005, 0.9995, 2.5, 9.995, 99.95, 100.5, 999.5, 1125, 0.00125, 1e-7, 4e15]
    page = show(made([]))
    for word in (
        units.duration,
        units.size,
        units.byte_rate,
        units.op_rate,
        units.count,
        units.percent,
        few_operations,
    ):
        shown = page.evaluate("([name, values]) => values.map(units[name])", [word.__name__, values])
        assert shown == list(map(word, values))
