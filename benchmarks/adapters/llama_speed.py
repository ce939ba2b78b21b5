"""llama.cpp's tokens a second under `opprof run`, and how much of its graphs' time the nodes explain.

The model is OPPROF_GGUF, or else random Q8_0 weights with the dimensions of SmolLM2-135M.
"""

import json
import os
import sys
import tempfile
from functools import partial

from harness import (
    TEST_SUPPORT_DIR,
    Estimate,
    Row,
    interleave,
    output_of,
    paired_ratio,
    ratio_row,
    scaled,
)

import opprof

sys.path.append(str(TEST_SUPPORT_DIR))
from gguf_models import M135, write_model
from llama_build import ABSENT, find_llama_cpp

TARGET_RATIO = 0.95
CASES = (("generation", 1), ("generation", 2), ("prompt", 2))
TOKENS = {"generation": ["-p", "0", "-n", "16"], "prompt": ["-p", "64", "-n", "0"]}


def tokens_per_second(command: list[str]) -> float:
    """Of the fastest repetition, which other work on the machine has disturbed least."""
    return max(json.loads(output_of(command))[0]["samples_ts"])


def case_rows(bench: list[str], phase: str, threads: int, output: str, rounds: int) -> list[Row]:
    command = [*bench, *TOKENS[phase], "-t", str(threads), "-r", "3", "-o", "json"]
    shares = []

    def profiled() -> float:
        speed = tokens_per_second([sys.executable, "-m", "opprof", "run", "-o", output, "--", *command])
        records = opprof.load(output).where(phase=phase).records
        node_ns = sum(record.total_ns for record in records if "node" in record.labels)
        shares.append(node_ns / sum(record.counters.get("wall_ns", 0) for record in records))
        return speed

    samples = interleave({"baseline": partial(tokens_per_second, command), "opprof": profiled}, rounds)
    ratio, share = paired_ratio(samples, "opprof"), Estimate.of(shares)
    case = f"llama.cpp {phase}, {threads} thread{'s' * (threads > 1)}"
    speed = f"tokens/s ({Estimate.of(samples['baseline']).median:.0f})"
    return [
        ratio_row(f"{case}: {speed}", ratio, at_least=TARGET_RATIO),
        ratio_row(f"{case}: nodes over graph", share, at_least=0.95, at_most=1.05),
    ]


def measure(effort: float) -> list[Row]:
    if (llama := find_llama_cpp()) is None:
        print(ABSENT, file=sys.stderr)
        return [Row("llama.cpp", "not installed")]
    with tempfile.TemporaryDirectory() as folder:
        model = os.environ.get("OPPROF_GGUF") or write_model(f"{folder}/model.gguf", M135)
        bench = [str(llama / "bin/llama-bench"), "-m", model]
        return [
            row for case in CASES for row in case_rows(bench, *case, f"{folder}/run.json", scaled(10, effort))
        ]
