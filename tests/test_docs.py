"""The docs' examples run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest
from profiling import output_of

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
QUICK_START = re.findall(r"```python\n(.*?)```", (ROOT / "docs/quick-start.md").read_text(), re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    ("source", "expected"), list(zip(QUICK_START, ["strided", "(1000000,)", "crc32 1 9 "], strict=True))
)
def test_the_quick_start_runs(source, expected):
    assert expected in output_of(source)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"
