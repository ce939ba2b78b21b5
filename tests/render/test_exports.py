"""Markdown, CSV and pandas, and users' text in every output."""

import csv
import io
import sys

import pytest
from markdown_it import MarkdownIt

from made_profiles import VERSION_1, printed, profile_of, record
from opprof.profile import Profile, load

HOSTILE = {
    **{text: text for text in ["</script><b>x", "=1+1", "@SUM(A1)", "a|b", "a\\|b", "[bold]", "漢字"]},
    **{text: text for text in ["__init__", "*a* `b` ~~c~~", "[a](b)", "&amp;", 'a,"b"']},
    "\x1b[31mred": "\\x1b[31mred",
    "a\r\n# b": "a\\r\\n# b",
    "\udc80\u202e": "\\udc80\\u202e",
}


def named_everywhere(text):
    return profile_of(
        record(text, dtypes=[text], scope=[text], once=text, stack=[0, 0]),
        frames=[{"file": text, "line": 1, "function": text}],
        threads=[{"id": 1, "name": text, "wall_ns": 5000}, {"id": 2}],
        notes=[text],
    )


@pytest.mark.parametrize("text", HOSTILE)
@pytest.mark.parametrize("by", [None, "scope", "thread"])
def test_users_text_stays_text(text, by):
    profile = named_everywhere(text).group_by(by) if by else named_everywhere(text)
    shown = HOSTILE[text]
    assert Profile.from_json(profile.to_json()).rows()[1][0] == text

    terminal = printed(profile, width=160)
    assert f"\n{shown} " in terminal and f"Note: {shown}" in terminal
    assert terminal.replace("\n", "").isprintable()

    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(profile.to_markdown())
    cells = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "td_open"]
    assert [(part.type, part.content) for part in cells[0].children] == [("text", shown)]
    kinds = {part.type for token in tokens for part in token.children or ()}
    assert kinds <= {"text", "strong_open", "strong_close", "code_inline"}

    _, row = csv.reader(io.StringIO(profile.to_csv()))
    assert row[0].removeprefix("'") == shown
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in row)


def test_csv_has_the_figures_of_rows_and_tells_them_apart():
    profile = load(VERSION_1)
    saved = list(csv.reader(io.StringIO(profile.to_csv("Count"))))
    assert [row[2:12] for row in saved] == [row[2:] for row in profile.rows("Count")]
    entries = list(csv.DictReader(io.StringIO(profile.to_csv())))
    assert len({(entry["Name"], entry["Dtypes"], entry["Layout"]) for entry in entries}) == len(entries)
    assert {"warm", "once:random", "relay", "warm slow-first"} <= {entry["Marks"] for entry in entries}


def test_markdown_has_totals_every_row_and_the_legend():
    text = profile_of(*(record(f"op{n}", warm_calls=1) for n in range(30))).to_markdown()
    assert text.startswith("- **Time in ops:** 30.0 µs in 300 calls")
    assert text.count("| 10 | 1.00 µs | 3.3 |") == 30
    assert "- `w` warm" in text


def test_a_frame_has_numbers_and_nan_for_unknown():
    pytest.importorskip("pandas")
    frame = profile_of(record(total_ns=2000, flops=10**25), record("\udc80")).to_pandas()
    assert list(frame["name"]) == ["add", "\udc80"]
    assert (frame["total_ns"].dtype, frame["total_ns"].sum()) == ("int64", 3000)
    assert list(frame["flops"].isna()) == [False, True]
    assert list(profile_of().to_pandas().columns) == list(frame.columns)


def test_a_frame_without_pandas_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        profile_of().to_pandas()
