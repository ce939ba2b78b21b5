"""A page of 10,000 rows: its size, and the time from opening it in Chromium to a sorted table.

If OPPROF_OTHER_PYTHON names a Python with another release of opprof, that one's page takes turns with it.
"""

import json
import os
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from harness import (
    BenchmarkError,
    Estimate,
    Row,
    interleave,
    paired_ratio,
    ratio_row,
    run_python,
    scaled,
)

ROWS = 10_000
TARGET_MB = 5
TARGET_S = 2

WRITING_S = """
import time, opprof
profile = opprof.load({profile_file!r})
began_s = time.perf_counter()
profile.save({page_file!r})
result = time.perf_counter() - began_s
"""


def large_profile() -> str:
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
    return json.dumps({"format": "opprof", "version": 1, "frames": frames, "records": records})


def seconds_until_sorted(page_files: Mapping[str, Path], rounds: int) -> dict[str, list[float]]:
    from playwright.sync_api import sync_playwright

    if (chromium := shutil.which("chromium")) is None:
        raise BenchmarkError("Chromium is not on the PATH")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])

        def sample(page_file: Path) -> float:
            with browser.new_page() as page:
                began_s = time.perf_counter()
                page.goto(page_file.as_uri())
                page.locator("#ops th button", has_text="Count").click()
                page.wait_for_selector("#ops th[aria-sort]:has-text('Count')")
                return time.perf_counter() - began_s

        variants = {name: partial(sample, page_file) for name, page_file in page_files.items()}
        interleave(variants, 1)  # The browser's first pages also pay for its start.
        return interleave(variants, rounds)


def measure(effort: float) -> list[Row]:
    pythons = {"this": sys.executable}
    if other_python := os.environ.get("OPPROF_OTHER_PYTHON"):
        pythons["baseline"] = other_python
    with tempfile.TemporaryDirectory() as folder:
        profile_file = Path(folder, "profile.json")
        profile_file.write_text(large_profile())
        page_files = {name: Path(folder, f"{name}.html") for name in pythons}
        written_s = {
            name: run_python(
                WRITING_S.format(profile_file=str(profile_file), page_file=str(page_files[name])),
                python=python,
            )
            for name, python in pythons.items()
        }
        sizes_mb = {name: page_file.stat().st_size / 1e6 for name, page_file in page_files.items()}
        samples = seconds_until_sorted(page_files, scaled(16, effort))

    label, usable_s = f"a page of {ROWS:,} rows", Estimate.of(samples["this"])
    rows = [
        Row(
            f"{label}: size",
            f"{sizes_mb['this']:.1f} MB",
            target=f"< {TARGET_MB} MB",
            verdict=Estimate.of([sizes_mb["this"]]).verdict(at_most=TARGET_MB),
        ),
        Row(f"{label}: written", f"{written_s['this']:.1f} s"),
        Row(
            f"{label}: opened and sorted",
            f"{usable_s.median:.2f} s",
            usable_s.spread(".2f"),
            target=f"< {TARGET_S} s",
            verdict=usable_s.verdict(at_most=TARGET_S),
        ),
    ]
    if other_python:
        ratio, other_s = paired_ratio(samples, "this"), Estimate.of(samples["baseline"]).median
        other = f"{other_s:.2f} s; {sizes_mb['baseline']:.1f} MB, written in {written_s['baseline']:.1f} s"
        measured = f"{label}: opened and sorted, over the other release's ({other})"
        rows.append(ratio_row(measured, ratio, at_most=1))
    return rows
