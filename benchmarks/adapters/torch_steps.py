"""Training steps of distilgpt2 and ResNet-18: the slowdown, the coverage, and the time that cost models hold.

It needs `transformers`, which downloads distilgpt2.
"""

import statistics
from collections.abc import Callable

from harness import Row, format_ns, interleave, paired_ratio, ratio_row, scaled
from workloads import time_ns

from opprof import _native, profiler

TARGET_RATIO = 1.02
TARGET_COVERAGE = 0.90
TARGET_MODELLED = 0.95


def training_step(model, **batch) -> Callable[[], None]:
    import torch

    optimizer = torch.optim.Adam(model.train().parameters(), lr=1e-5)

    def step() -> None:
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()

    step()
    return step


def distilgpt2_step() -> Callable[[], None]:
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    tokens = torch.randint(50_000, (1, 64))
    return training_step(model, input_ids=tokens, labels=tokens)


def resnet18_step() -> Callable[[], None]:
    import torch
    import transformers

    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    model = transformers.ResNetForImageClassification(config)
    return training_step(model, pixel_values=torch.randn(4, 3, 224, 224), labels=torch.arange(4))


def share_row(measure: str, share: float, target: float) -> Row:
    return Row(
        measure, f"{share:.1%}", target=f"≥ {target:.0%}", verdict="met" if share >= target else "missed"
    )


def share_rows(name: str, step: Callable[[], None]) -> list[Row]:
    with profiler.profile():
        wall_ns = time_ns(step)
    records = profiler.result().records
    ops_ns = sum(record.program_ns for record in records)
    modelled_ns = sum(record.program_ns for record in records if _native.aten_has_model(record.name))
    return [
        share_row(f"{name}: coverage", ops_ns / wall_ns, TARGET_COVERAGE),
        share_row(f"{name}: time of ops with a cost model", modelled_ns / ops_ns, TARGET_MODELLED),
    ]


def measure(effort: float) -> list[Row]:
    step = distilgpt2_step()

    def profiled_ns() -> int:
        with profiler.profile(record_shape=True):
            return time_ns(step)

    samples = interleave({"baseline": lambda: time_ns(step), "opprof": profiled_ns}, scaled(20, effort))
    ratio = paired_ratio(samples, "opprof")
    label = f"distilgpt2: a training step ({format_ns(statistics.median(samples['baseline']))})"
    return [
        ratio_row(label, ratio, target=f"≤ {TARGET_RATIO}×", verdict=ratio.verdict(at_most=TARGET_RATIO)),
        *share_rows("distilgpt2", step),
        *share_rows("ResNet-18", resnet18_step()),
    ]
