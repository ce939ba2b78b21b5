"""`opprof allocs` on large files, from the start of the process to the written image."""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import (
    Estimate,
    Row,
    figure_row,
    interleave,
    output_of,
    paired_ratio,
    ratio_row,
    scaled,
)

from opprof.readers.llama_cpp.allocations import HEADER

TENSORS = 100_000
TARGET_SECONDS = 10
TARGET_GROWTH = 15

# Each gives a tensor's offset and size from its number.
LAYOUTS: dict[str, Callable[[int, random.Random], tuple[int, int]]] = {
    "end to end": lambda number, draw: (number << 16, draw.randrange(1 << 12, 1 << 16)),
    "at random": lambda _, draw: (draw.randrange(1 << 30), int(2 ** draw.uniform(8, 24))),
    "all overlapping": lambda number, _: (number, (1 << 20) + number),
}


def write_csv(path: Path, layout: str, tensors: int) -> Path:
    draw = random.Random(0)
    kinds = ("Qcur", "Kcur", "attn_norm", "ffn_gate", "ffn_up", "l_out")
    lines = [HEADER]
    for number in range(tensors):
        offset, size = LAYOUTS[layout](number, draw)
        lines.append(
            f"{16 * number + 16:#x},(nil),0,{draw.choice(kinds)}-{number // 6},0x10,CPU,{offset},{size}"
        )
    path.write_text("\n".join(lines) + "\n")
    return path


def seconds_for(source: Path) -> float:
    began = time.perf_counter()
    output_of([sys.executable, "-m", "opprof", "allocs", source, "-o", source.with_suffix(".png")])
    return time.perf_counter() - began


def measure(effort: float) -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for layout in LAYOUTS:
            variants = {
                name: partial(seconds_for, write_csv(Path(folder, f"{name}.csv"), layout, tensors))
                for name, tensors in (("baseline", TENSORS // 10), ("large", TENSORS))
            }
            samples = interleave(variants, scaled(2, effort))
            seconds, growth = Estimate.of(samples["large"]), paired_ratio(samples, "large")
            title = f"map of 100,000 tensors, {layout}"
            rows.append(figure_row(title, seconds, ".1f", " s", at_most=TARGET_SECONDS))
            rows.append(ratio_row(f"{title}, over 10,000", growth, at_most=TARGET_GROWTH))
    return rows
