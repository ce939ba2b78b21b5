"""Prefill and decoding, training steps, and the groups by block and by module, on live models."""

import io
import time

import pytest

torch = pytest.importorskip("torch")

import torch_models as models  # noqa: E402
from torch import nn  # noqa: E402
from torch.utils.data import DataLoader  # noqa: E402

import opprof  # noqa: E402
from opprof import profiler  # noqa: E402
from profiling import profiled  # noqa: E402

MS = 1_000_000


@torch.no_grad()
def generate(model, tokens, count, *, reads_all, pause_s=0.0):
    torch.manual_seed(0)  # The model's attention always has dropout.
    for made in range(count):
        read = tokens[:, -16:] if reads_all or not made else tokens[:, -1:]
        tokens = torch.cat([tokens, model(read)[:, -1:].argmax(-1)], 1)
        time.sleep(pause_s)
    return tokens


def calls_by_stage(profile, name):
    return {
        op.name: sum(record.calls for record in op.records if record.name == name)
        for op in profile.group_by("stage").ops
    }


def printed(profile, **options):
    text = io.StringIO()
    profile.report(file=text, **options)
    return " ".join(text.getvalue().split())


@pytest.mark.parametrize("reads_all", [False, True], ids=["one token", "a sliding window"])
def test_prefill_and_decoding_are_told_apart(reads_all):
    model, prompt, made = models.SmallGpt().eval(), torch.randint(200, (3, 12)), []
    profile = profiled(lambda: made.append(generate(model, prompt, 8, reads_all=reads_all, pause_s=0.002)))
    assert torch.equal(made[0], generate(model, prompt, 8, reads_all=reads_all))
    generation = opprof.Profile.from_json(profile.to_json()).generation
    assert (generation.prompts, generation.prompt_tokens) == (1, 36)
    assert (generation.decoded_tokens, generation.timed_tokens) == (21, 18)
    assert generation.prefill_ns >= 2 * MS
    assert 12 * MS <= generation.decode_ns <= profile.wall_ns - generation.prefill_ns
    assert generation.decode_tokens_per_second == 18e9 / generation.decode_ns
    assert calls_by_stage(profile, "aten::gelu") == {"prefill": 2, "decode": 14, "(no stage)": 0}
    assert {record.labels["phase"] for record in profile.records if record.library == "torch"} == {"forward"}
    assert "Prefill 36 tokens in" in printed(profile)
    assert profile.where(stage="decode").generation is None


def test_decoding_goes_on_when_sequences_end():
    model, tokens = models.SmallGpt().eval(), torch.randint(200, (7, 12))

    @torch.no_grad()
    def decode():
        model(tokens)
        for left in (7, 7, 5, 4, 1):
            model(tokens[:left, -1:])

    generation = profiled(decode).generation
    assert (generation.prompt_tokens, generation.decoded_tokens, generation.timed_tokens) == (84, 24, 23)


def test_passes_that_lead_to_no_decoding_have_no_stage():
    class Scorer(models.SmallGpt):
        pass

    scorer, generator, training = Scorer().eval(), models.SmallGpt().eval(), models.small_gpt()

    @torch.no_grad()
    def score():
        for length in (7, 8, 9, 9):
            scorer(torch.randint(200, (1, length)))

    for profile in (profiled(score), profiled(training.three_steps)):
        assert profile.generation is None
        assert not any("stage" in record.labels for record in profile.records)
    both = profiled(lambda: (score(), generate(generator, torch.ones(1, 5).long(), 3, reads_all=False)))
    assert {record.scope[0] for record in both.records if "stage" in record.labels} == {"SmallGpt"}
    assert (both.generation.prompts, both.generation.prompt_tokens) == (1, 5)


@pytest.mark.parametrize(("options", "rows"), [({}, 1), ({"use_cache": False}, 1), ({"num_beams": 2}, 2)])
def test_transformers_generate_is_followed(options, rows):
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(n_layer=2, n_embd=16, n_head=2, vocab_size=99, n_positions=32)
    model, prompt = transformers.GPT2LMHeadModel(config).eval(), torch.randint(99, (1, 6))
    settings = {"max_new_tokens": 5, "min_new_tokens": 5, "pad_token_id": 0, "eos_token_id": 98, **options}
    generation = profiled(lambda: [model.generate(prompt, **settings) for _ in range(2)]).generation
    assert (generation.prompts, generation.prompt_tokens, generation.decoded_tokens) == (
        2,
        12 * rows,
        8 * rows,
    )


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        time.sleep(0.01 * (index + 1))
        return torch.ones(3)


def train(model, optimizers, batches):
    for batch in batches:
        model(batch).sum().backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()


def test_each_step_has_its_time_and_its_wait_for_data():
    model = nn.Linear(3, 3)
    optimizers = [torch.optim.SGD([parameter]) for parameter in model.parameters()]
    with profiler.profile():
        time.sleep(0.05)
        train(model, optimizers, DataLoader(Slow()))
    profile = opprof.Profile.from_json(profiler.result().to_json())
    assert [step.count for step in profile.steps] == [1] * 4
    assert all(10 * MS * n <= step.data_ns < step.wall_ns for n, step in enumerate(profile.steps, 1))
    assert sum(step.wall_ns for step in profile.steps) <= profile.wall_ns - 50 * MS
    assert "Training steps 4, median" in printed(profile)
    assert "Step Time Data %" in printed(profile, details=True)
    assert opprof.merge([profile, profile]).steps == 2 * profile.steps


def test_a_long_run_keeps_a_bounded_number_of_entries():
    weight = torch.ones(1, requires_grad=True)
    profile = profiled(lambda: train(weight.mul, [torch.optim.SGD([weight])], [1] * 2051))
    assert [step.count for step in profile.steps] == [2] * 1025 + [1]
    assert sum(step.wall_ns for step in profile.steps) <= profile.wall_ns
    assert "Training steps 2,051," in printed(profile)


def test_blocks_and_modules_sum_their_layers_in_both_passes():
    profile = profiled(models.small_gpt().step)
    flops = {key: {op.name: op.flops for op in profile.group_by(key).ops} for key in ("block", "module")}
    # Two layers; the product and its two gradients; and the sum that is the bias's gradient.
    assert flops["block"]["SmallGpt/h.*/qkv"] == 2 * (3 * 2 * 32 * 32 * 96 + 32 * 96)
    assert {"SmallGpt/h.*/mlp/0", "SmallGpt/h.*/mlp/1"} <= flops["block"].keys()
    linear = [f"SmallGpt/h.*/{name}" for name in ("qkv", "proj", "mlp/0", "mlp/2")]
    assert flops["module"]["Linear"] == sum(flops["block"][name] for name in linear)
    assert profile.flops == sum(filter(None, flops["module"].values()))
