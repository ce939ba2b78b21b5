"""The tree of scopes, blocks and modules, a model's heading, and the memory of what is not followed."""

import io
import itertools

import pytest

import opprof
from made_limits import judged
from made_profiles import column, printed, profile_of, record

MS = 1_000_000


def layer(path, module, time_ms, **fields):
    return record("mm", 1, time_ms * MS, scope=path.split("/"), labels={"module": module}, **fields)


def decoder():
    """The head is the costliest row, and the MLP the costliest block."""
    parts = (("mlp/up", 10), ("mlp/down", 5), ("attention", 8))
    layers = [layer(f"Net/layers.{n}/{name}", "Linear", time_ms) for n in range(3) for name, time_ms in parts]
    norms = [layer(f"Net/layers.{n}", "Block", 2) for n in range(3)]
    return profile_of(layer("Net/head", "Head", 20), *layers, *norms, record("argmax", 1, 5 * MS))


def table_of(text):
    """Each row's indentation and its cells."""
    rows = itertools.takewhile(lambda line: line[0] != "─", text.split("─\n")[1].splitlines())
    return [(len(row) - len(row.lstrip()), *row.split()) for row in rows]


def test_blocks_print_as_a_tree_with_subtotals():
    rows = [row[:-2] for row in table_of(printed(decoder(), by="block", width=120))]  # Less AvgTime.
    # The shares follow the time's unit: the subtotal's, and the row's own.
    assert [(*row[:2], *row[row.index("ms") + 1 :]) for row in rows] == [
        (0, "Net", "95.0"),
        (2, "layers.*", "75.0", "6.0"),
        (4, "mlp", "45.0"),
        (6, "up", "30.0", "30.0"),
        (6, "down", "15.0", "15.0"),
        (4, "attention", "24.0", "24.0"),
        (2, "head", "20.0", "20.0"),
        (0, "(no", "5.0", "5.0"),
    ]
    # The MLP ran no op of its own, so the profile does not know its class.
    assert [row[2] for row in rows[1:4]] == ["Block", "-", "Linear"]


def test_rows_stay_flat_and_add_up_to_the_total():
    profile = decoder()
    rows = profile.report(by="block", file=io.StringIO())
    assert column(rows, "Name")[:3] == ["Net/layers.*/mlp/up", "Net/layers.*/attention", "Net/head"]
    by_module = {op.name: op.total_ns / MS for op in profile.group_by("module").ops}
    assert by_module == {"Linear": 69, "Head": 20, "Block": 6, "(no module)": 5}
    assert profile.where(block="Net/layers.*/mlp/up").total_ns == 30 * MS
    assert "Net/layers.0/mlp/up" in printed(profile, "Count", by="scope")


@pytest.mark.parametrize("width", [40, 80, 160])
def test_a_cut_tree_keeps_the_outer_rows_and_points_to_blocks(width):
    text = printed(decoder(), by="scope", top=5, width=width)
    names = [(0, "Net"), (2, "layers.0"), (2, "layers.1"), (2, "layers.2"), (2, "head")]
    assert [row[:2] for row in table_of(text)] == names
    assert "13 smaller rows left out. Group by block" in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= width


def test_only_whole_numbers_fold_and_unlike_layers_of_a_sequence_stay_apart():
    classes = {
        "a/0": "Linear",
        "a/1": "GELU",
        "b/0": "Linear",
        "b/1": "Linear",
        "ln_1": "Norm",
        "h.10.2/c": "Conv",
    }
    profile = profile_of(*(layer(path, module, 1) for path, module in classes.items()))
    assert {op.name for op in profile.group_by("block").ops} == {"a/0", "a/1", "b/*", "ln_1", "h.*.*/c"}


def test_a_label_called_block_is_still_the_key():
    profile = profile_of(record(scope=["a", "b.1"], labels={"block": "first"}))
    assert table_of(printed(profile, by="block"))[0][1] == "first"


def test_a_very_deep_scope_prints():
    profile = profile_of(record(scope=[f"level.{n}" for n in range(1500)]))
    assert "1,480 smaller rows left out." in printed(profile, by="block")


def heading_of(profile):
    return " ".join(printed(profile, width=160).split())


def test_operations_are_held_against_the_peak():
    product = layer("Net", "Net", 10, flops=1e9, dtypes=["float32"])
    assert "1.00 Gop (modelled), 100 Gop/s in ops: 25.0% of the float32 peak" in heading_of(judged(product))
    unknown = layer("Net", "Net", 10)
    assert "at least 1.00 Gop (modelled), 50.0 Gop/s in ops: 12.5%" in heading_of(judged(product, unknown))
    assert "peak" not in heading_of(profile_of(product))
    assert "peak" not in heading_of(judged({**product, "flops": 1e10}))
    assert "Operations" not in heading_of(judged(record(flops=1e9)))


def test_tokens_and_steps():
    generation = {"prompts": 2, "prompt_tokens": 100, "prefill_ns": 50 * MS, "decoded_tokens": 22}
    generation |= {"timed_tokens": 20, "decode_ns": 800 * MS}
    steps = [[1, time_ms * MS, 10 * MS] for time_ms in (200, 90, 110)]
    run = {"thread": 1, "generation": generation, "steps": steps}
    profile = profile_of(record(), models=[run], threads=[{"id": 1}])
    text = heading_of(profile)
    assert "Prefill 100 tokens of 2 prompts in 50.0 ms: 2,000 tokens/s" in text
    assert "Decoding 22 tokens, 40.0 ms each: 25 tokens/s" in text
    assert "Training steps 3, median 110 ms (90.0 ms to 200 ms); 7.5% waiting for data" in text
    assert "| 2 | 90.0 ms | 10.0 ms | 11.1 |" in profile.to_markdown()
    merged = opprof.merge([profile, profile])
    assert merged.generation.decode_tokens_per_second == 25
    assert "Training steps 6 in 2 processes" in heading_of(merged)


def test_a_step_with_no_count_is_refused():
    with pytest.raises(opprof.ProfileFileError, match="steps"):
        profile_of(record(), models=[{"steps": [[0, 1, 1]]}])


def test_the_memory_report_names_what_it_does_not_follow():
    records = (
        record(library="cupy"),
        record(library="torch", bytes_out=8, device="cuda:0"),
        record(library="numpy"),
    )
    text = heading_of(profile_of(*records, flags={"record_memory": 1}))
    assert "The memory of cupy is not followed" in text
    assert "PyTorch's tensors on cuda:0 are not followed" in text
    assert "followed" not in heading_of(profile_of(*records))
    assert "followed" not in heading_of(profile_of(records[2], flags={"record_memory": 1}))
