"""The slowdown of a training step of distilgpt2, ViT and ResNet-18."""

import statistics

from adapters.torch_workloads import TRAINING_STEPS, Run
from harness import Row, format_ns, interleave, paired_ratio, ratio_row, scaled
from workloads import time_ns

from opprof import profiler

TARGET_RATIO = 1.02


def slowdown_row(name: str, step: Run, rounds: int) -> Row:
    def profiled_ns() -> int:
        with profiler.profile(record_shape=True):
            return time_ns(step)

    samples = interleave({"baseline": lambda: time_ns(step), "opprof": profiled_ns}, rounds)
    ratio = paired_ratio(samples, "opprof")
    label = f"{name}: a training step ({format_ns(statistics.median(samples['baseline']))})"
    return ratio_row(label, ratio, at_most=TARGET_RATIO)


def measure(effort: float) -> list[Row]:
    return [slowdown_row(name, make(), scaled(20, effort)) for name, make in TRAINING_STEPS.items()]
