"""A page of 10,000 rows: its size, and the time from opening it in Chromium to a sorted table."""

import json
import random
import shutil
import tempfile
import time
from pathlib import Path

from harness import BenchmarkError, Estimate, Row, scaled

import opprof

ROWS = 10_000
TARGET_MB = 5
TARGET_S = 2


def large_profile() -> opprof.Profile:
    """Each row has a line, a scope, two shapes and a spread, so that every grouping and view is there."""
    draw = random.Random(0)
    records = []
    for row in range(ROWS):
        for size in (draw.randrange(1, 5000), draw.randrange(1, 5000)):
            calls, least_ns = draw.randrange(3, 1000), 8 << draw.randrange(5, 20)
            total_ns = calls * least_ns * 3 // 2 + draw.randrange(least_ns)
            records.append(
                {
                    "name": f"op_{row}",
                    "dtypes": ["float32"],
                    "device": "cpu",
                    "stack": [row],
                    "scope": [f"layer {row % 40}"],
                    "shape": [size, 64],
                    "calls": calls,
                    "total_ns": total_ns,
                    "min_ns": least_ns,
                    "max_ns": 3 * least_ns,
                    "histogram": [[least_ns, calls - 1], [2 * least_ns, 1]],
                    **dict.fromkeys(("bytes_in", "bytes_out", "flops"), 256 * size * calls),
                }
            )
    frames = [{"file": f"/project/model/part_{row % 50}.py", "line": 1 + row // 50} for row in range(ROWS)]
    document = {"format": "opprof", "version": 1, "frames": frames, "records": records}
    return opprof.Profile.from_json(json.dumps(document))


def seconds_until_sorted(page_file: Path, rounds: int) -> list[float]:
    from playwright.sync_api import sync_playwright

    if (chromium := shutil.which("chromium")) is None:
        raise BenchmarkError("Chromium is not on the PATH")
    times_s = []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        for _ in range(rounds):
            page = browser.new_page()
            began_s = time.perf_counter()
            page.goto(page_file.as_uri())
            page.locator("#ops th button", has_text="Count").click()
            page.wait_for_selector("#ops th[aria-sort]:has-text('Count')")
            times_s.append(time.perf_counter() - began_s)
            page.close()
    return times_s


def measure(effort: float) -> list[Row]:
    profile = large_profile()
    with tempfile.TemporaryDirectory() as folder:
        page_file = Path(folder, "report.html")
        began_s = time.perf_counter()
        profile.save(page_file)
        written_s = time.perf_counter() - began_s
        size_mb = page_file.stat().st_size / 1e6
        usable_s = Estimate.of(seconds_until_sorted(page_file, scaled(6, effort)))
    label = f"a page of {len(profile.ops):,} rows"
    return [
        Row(
            f"{label}: size",
            f"{size_mb:.1f} MB",
            "",
            "",
            f"< {TARGET_MB} MB",
            Estimate.of([size_mb]).verdict(at_most=TARGET_MB),
        ),
        Row(
            f"{label}: opened and sorted",
            f"{usable_s.median:.2f} s",
            usable_s.spread(".2f"),
            "",
            f"< {TARGET_S} s",
            usable_s.verdict(at_most=TARGET_S),
        ),
        Row(f"{label}: written", f"{written_s:.1f} s"),
    ]
