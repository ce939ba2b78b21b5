"""The time to merge 1,024 ranks of 500 ops, and how it grows with the ranks."""

import io
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import (
    BenchmarkError,
    Estimate,
    Row,
    call_in_fresh_process,
    figure_row,
    interleave,
    paired_ratio,
    ratio_row,
)

import opprof
from opprof import profiler

RANKS = 1024
OPS = 500
CALLS = 20
TARGET_S = 5
# Four times the ranks.
MOST_GROWTH = 5


def write_ranks(folder: Path, ranks: int) -> None:
    """Copies of one real profile, with every figure that the core records."""
    x = np.ones(1000)
    with profiler.profile():
        for index in range(OPS):
            op = profiler.op(f"op{index}", bytes_in=16_000, bytes_out=8000, flops=1000)
            for _ in range(CALLS):
                with op:
                    x + x
    document = json.loads(profiler.result().to_json())
    rest = json.dumps({key: value for key, value in document.items() if key != "meta"}, separators=(",", ":"))
    for rank in range(ranks):
        meta = document["meta"] | {"host": f"node{rank // 8}", "pid": rank, "rank": rank, "world_size": ranks}
        (folder / f"rank{rank}.json").write_text(f'{rest[:-1]},"meta":{json.dumps(meta)}}}')


def _timed_s(make: Callable[[], opprof.Profile], ranks: int) -> tuple[float, opprof.Profile]:
    start = time.perf_counter()
    pooled = make()
    elapsed_s = time.perf_counter() - start
    if sum(record.calls for record in pooled.records) != ranks * OPS * CALLS:
        raise BenchmarkError("the merged calls are not the sum of the ranks'")
    return elapsed_s, pooled


def from_files_s(folder: str) -> tuple[float, float]:
    """To read and merge; then to print by rank."""
    merge_s, pooled = _timed_s(lambda: opprof.merge(folder), RANKS)
    start = time.perf_counter()
    pooled.report(by="rank", file=io.StringIO())
    return merge_s, time.perf_counter() - start


def in_memory_s(folder: str) -> dict[str, list[float]]:
    profiles = [opprof.load(Path(folder, f"rank{rank}.json")) for rank in range(RANKS)]

    def merge_s(ranks: int) -> float:
        return _timed_s(lambda: opprof.merge(profiles[:ranks]), ranks)[0]

    return interleave({"baseline": lambda: merge_s(RANKS // 4), "all": lambda: merge_s(RANKS)}, 4)


def _row(measure: str, samples_s: list[float], at_most: float | None = TARGET_S) -> Row:
    return figure_row(measure, Estimate.of(samples_s), ".2f", " s", at_most=at_most)


def measure(effort: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        write_ranks(Path(folder), RANKS)
        in_memory = call_in_fresh_process(__name__, "in_memory_s", folder)
        rounds = range(max(1, round(3 * effort)))
        from_files = [call_in_fresh_process(__name__, "from_files_s", folder) for _ in rounds]
    growth = paired_ratio(in_memory, "all")
    return [
        _row(f"merge {RANKS:,} ranks of {OPS} ops", in_memory["all"]),
        _row("the same, with reading the files", [merge_s for merge_s, _ in from_files]),
        _row("then print by rank", [report_s for _, report_s in from_files], at_most=None),
        ratio_row("four times the ranks", growth, target="about 4×", at_most=MOST_GROWTH),
    ]
