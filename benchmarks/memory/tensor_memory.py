"""`record_memory` on PyTorch models: its peak beside torch.profiler's, and what it costs.

It needs `transformers`. The models have the published sizes and random weights, so nothing is downloaded.
"""

import sys
from collections.abc import Callable
from functools import partial

from harness import TEST_SUPPORT_DIR, Row, figure_row, interleave, paired_ratio, ratio_row, scaled
from workloads import time_ns

from opprof import profiler

sys.path.append(str(TEST_SUPPORT_DIR))
from torch_peaks import peak_by_torch_profiler

Run = Callable[[], object]


def training(model, **batch) -> Run:
    import torch

    def two_steps() -> None:
        torch.manual_seed(0)
        optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-5)
        for _ in range(2):
            model(**batch).loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    return two_steps


def distilgpt2_generation() -> Run:
    import torch
    import transformers

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6)).eval()
    return partial(
        model.generate, torch.randint(50_000, (1, 64)), min_new_tokens=8, max_new_tokens=8, pad_token_id=0
    )


def vit_training() -> Run:
    import torch
    import transformers

    model = transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=1000))
    return training(model, pixel_values=torch.randn(1, 3, 224, 224), labels=torch.arange(1))


def resnet18_training() -> Run:
    import torch
    import transformers

    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    model = transformers.ResNetForImageClassification(config)
    return training(model, pixel_values=torch.randn(4, 3, 224, 224), labels=torch.arange(4))


def profiled_ns(run: Run, record_memory: int) -> int:
    with profiler.profile(record_memory=record_memory):
        return time_ns(run)


def peak_row(name: str, run: Run) -> Row:
    theirs = peak_by_torch_profiler(run)
    profiled_ns(run, record_memory=1)
    ratio = profiler.result().memory.peak_bytes / theirs
    title = f"peak over torch.profiler's, {name} ({theirs / 1e6:,.1f} MB)"
    return figure_row(title, ratio, ".4f", "×", at_least=0.99, at_most=1.01)


def measure(effort: float) -> list[Row]:
    generate = distilgpt2_generation()
    rows = [
        peak_row("distilgpt2's generate()", generate),
        peak_row("training ViT-Base", vit_training()),
        peak_row("training ResNet-18", resnet18_training()),
    ]
    runs = {"baseline": partial(profiled_ns, generate, 0), "memory": partial(profiled_ns, generate, 1)}
    ratio = paired_ratio(interleave(runs, scaled(10, effort)), "memory")
    return [*rows, ratio_row("distilgpt2's generate(): with record_memory over without", ratio)]
