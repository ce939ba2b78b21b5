"""Real models: the time added to `generate()`, beside torch.profiler's, and what a profile accounts for.

It needs `transformers`, which downloads distilgpt2. The other models have random weights.
"""

import contextlib
import gc
import statistics
import warnings
from collections.abc import Callable

from adapters.torch_steps import resnet18_step, share_row, training_step
from harness import BenchmarkError, Estimate, Row, format_ns, interleave, paired_ratio, ratio_row, scaled
from workloads import time_ns

from opprof import _native, profiler

TARGET_ADDED_RATIO = 0.4
TARGET_MODELLED = 0.95
TARGET_PLACED = 0.99
NEW_TOKENS = 24


def small_decoder():
    import transformers

    config = transformers.LlamaConfig(
        hidden_size=384, intermediate_size=1024, num_hidden_layers=12, num_attention_heads=6, vocab_size=4096
    )
    return transformers.LlamaForCausalLM(config)


def distilgpt2():
    import transformers

    return transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")


def generation(model) -> Callable[[], list]:
    import torch

    prompt = torch.arange(10, 18)[None]
    options = {"do_sample": False, "pad_token_id": 0, "attention_mask": torch.ones_like(prompt)}
    model.eval()
    return lambda: model.generate(
        prompt, min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS, **options
    ).tolist()


def added_time_rows(name: str, generate: Callable[[], list], rounds: int) -> list[Row]:
    """Each sample is a new session, so it holds the cost of every first call. Stopping is not timed."""
    import torch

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
        ratio_row(f"{name}: under torch.profiler, bare", paired_ratio(samples, "bare")),
        ratio_row(f"{name}: the same with shapes, operations and stacks", paired_ratio(samples, "full")),
        ratio_row(
            f"{name}: opprof's added time over that one's",
            ratio,
            target=f"≤ {TARGET_ADDED_RATIO}×",
            verdict=ratio.verdict(at_most=TARGET_ADDED_RATIO),
        ),
    ]


def share_rows(name: str, work: Callable[[], object]) -> list[Row]:
    work()
    with profiler.profile():
        work()
    profile = profiler.result()
    ops_ns = sum(record.program_ns for record in profile.records)
    modelled_ns = sum(record.program_ns for record in profile.records if _native.aten_has_model(record.name))
    placed_ns = sum(line.time_ns for line in profile.lines)
    return [
        share_row(f"{name}: ops' time with a cost model", modelled_ns / ops_ns, TARGET_MODELLED),
        share_row(f"{name}: wall time with a kind and a line", placed_ns / profile.wall_ns, TARGET_PLACED),
    ]


def vit_step() -> Callable[[], None]:
    import torch
    import transformers

    config = transformers.ViTConfig(hidden_size=384, num_attention_heads=6, intermediate_size=1536)
    model = transformers.ViTForImageClassification(config)
    return training_step(model, pixel_values=torch.randn(2, 3, 224, 224), labels=torch.arange(2))


def int8_encoder() -> Callable[[], object]:
    import torch
    import transformers

    config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = torch.ao.quantization.quantize_dynamic(
            transformers.BertModel(config).eval(), {torch.nn.Linear}
        )
    tokens = torch.randint(30_000, (8, 128))
    return torch.no_grad()(lambda: model(tokens))


def lstm_step() -> Callable[[], None]:
    import torch

    layers, steps = torch.nn.LSTM(256, 512, num_layers=2), torch.randn(64, 16, 256)
    return lambda: layers(steps)[0].square().mean().backward()


def measure(effort: float) -> list[Row]:
    small, large = generation(small_decoder()), generation(distilgpt2())
    return [
        *added_time_rows("12-layer decoder", small, scaled(16, effort)),
        *added_time_rows("distilgpt2", large, scaled(12, effort)),
        *share_rows("12-layer decoder, generate()", small),
        *share_rows("distilgpt2, generate()", large),
        *share_rows("ViT-S, a step", vit_step()),
        *share_rows("ResNet-18, a step", resnet18_step()),
        *share_rows("BERT in int8", int8_encoder()),
        *share_rows("LSTM, a step", lstm_step()),
    ]
