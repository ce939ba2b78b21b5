"""The time added to `generate()` on real models, beside torch.profiler's."""

import contextlib
import gc
import statistics
from collections.abc import Callable, Iterator

import torch
from adapters.torch_workloads import GENERATIONS, Run
from harness import BenchmarkError, Estimate, Row, format_ns, interleave, paired_ratio, ratio_row, scaled
from workloads import time_ns

from opprof import profiler

TARGET_ADDED_RATIO = 0.4


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """PyTorch still hands over each call's arguments, so this is the least that an observer can cost."""
    with profiler.profile():
        profiler.pause()
        yield


def added_time_rows(name: str, generate: Run, rounds: int) -> list[Row]:
    """Each sample is a new session, so it holds the cost of every first call. Stopping is not timed."""
    tokens = generate()

    def timed(block: Callable[[], contextlib.AbstractContextManager]) -> Callable[[], int]:
        def sample() -> int:
            outputs = []
            gc.collect(1)
            with block():
                elapsed_ns = time_ns(lambda: outputs.append(generate()))
            if outputs != [tokens]:
                raise BenchmarkError("the generated tokens changed")
            return elapsed_ns

        return sample

    full = {"record_shapes": True, "with_flops": True, "with_stack": True}
    variants = {
        "paused": timed(paused),
        "bare": timed(torch.profiler.profile),
        "opprof": timed(lambda: profiler.profile(record_shape=True)),
        "baseline": timed(contextlib.nullcontext),
        "full": timed(lambda: torch.profiler.profile(**full)),
    }
    samples = interleave(variants, rounds)
    added = {
        each: [a - b for a, b in zip(samples[each], samples["baseline"], strict=True)] for each in variants
    }
    # Over one median: a noisy pair may make torch.profiler's own addition zero or negative.
    ratio = Estimate.of([ours / statistics.median(added["full"]) for ours in added["opprof"]])
    label = f"{name}: generate() ({format_ns(statistics.median(samples['baseline']))})"
    return [
        ratio_row(f"{label} under opprof", paired_ratio(samples, "opprof")),
        ratio_row(f"{name}: the same, paused", paired_ratio(samples, "paused")),
        ratio_row(f"{name}: under torch.profiler, bare", paired_ratio(samples, "bare")),
        ratio_row(f"{name}: the same with shapes, operations and stacks", paired_ratio(samples, "full")),
        ratio_row(f"{name}: opprof's added time over that one's", ratio, at_most=TARGET_ADDED_RATIO),
    ]


def measure(effort: float) -> list[Row]:
    rounds = scaled(16, effort)
    return [row for name, make in GENERATIONS.items() for row in added_time_rows(name, make(), rounds)]
