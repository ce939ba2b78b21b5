"""The models of the PyTorch benchmarks, each as a function that runs it once.

They need `transformers`, which downloads distilgpt2. The other models have random weights.
"""

import warnings
from collections.abc import Callable

import torch
import transformers

Run = Callable[[], object]

NEW_TOKENS = 24


def _distilgpt2() -> torch.nn.Module:
    return transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")


def _generation(model: torch.nn.Module) -> Run:
    prompt = torch.arange(10, 18)[None]
    options = {"do_sample": False, "pad_token_id": 0, "attention_mask": torch.ones_like(prompt)}
    model.eval()
    return lambda: model.generate(
        prompt, min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS, **options
    ).tolist()


def _training_step(model: torch.nn.Module, **batch: torch.Tensor) -> Run:
    optimizer = torch.optim.Adam(model.train().parameters(), lr=1e-5)

    def step() -> None:
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()

    step()
    return step


def small_decoder_generation() -> Run:
    config = transformers.LlamaConfig(
        hidden_size=384, intermediate_size=1024, num_hidden_layers=12, num_attention_heads=6, vocab_size=4096
    )
    return _generation(transformers.LlamaForCausalLM(config))


def distilgpt2_generation() -> Run:
    return _generation(_distilgpt2())


def distilgpt2_step() -> Run:
    tokens = torch.randint(50_000, (1, 64))
    return _training_step(_distilgpt2(), input_ids=tokens, labels=tokens)


def vit_step() -> Run:
    config = transformers.ViTConfig(hidden_size=384, num_attention_heads=6, intermediate_size=1536)
    model = transformers.ViTForImageClassification(config)
    return _training_step(model, pixel_values=torch.randn(2, 3, 224, 224), labels=torch.arange(2))


def resnet18_step() -> Run:
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    model = transformers.ResNetForImageClassification(config)
    return _training_step(model, pixel_values=torch.randn(4, 3, 224, 224), labels=torch.arange(4))


def int8_encoder() -> Run:
    config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = torch.ao.quantization.quantize_dynamic(
            transformers.BertModel(config).eval(), {torch.nn.Linear}
        )
    tokens = torch.randint(30_000, (8, 128))
    return torch.no_grad()(lambda: model(tokens))


def lstm_step() -> Run:
    layers, steps = torch.nn.LSTM(256, 512, num_layers=2), torch.randn(64, 16, 256)
    return lambda: layers(steps)[0].square().mean().backward()


GENERATIONS = {"12-layer decoder": small_decoder_generation, "distilgpt2": distilgpt2_generation}
TRAINING_STEPS = {"distilgpt2": distilgpt2_step, "ViT-S": vit_step, "ResNet-18": resnet18_step}
