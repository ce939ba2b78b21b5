"""Whole training steps against an unprofiled run, torch.profiler and PyTorch's operation counter."""

import pytest

torch = pytest.importorskip("torch")

import torch_models as models  # noqa: E402

from opprof import _native  # noqa: E402
from profiling import profiled  # noqa: E402


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (models.small_gpt, {}),
        (models.small_gpt, {"fused": True}),
        (models.small_resnet, {}),
        (models.small_resnet, {"foreach": True}),
    ],
)
def test_reruns_leave_training_bit_identical(make, options):
    models.check_reruns_change_nothing(make(**options))


def test_automatic_reruns_leave_training_bit_identical():
    plain = models.small_gpt()
    torch.manual_seed(0)
    observed = models.small_gpt()
    plain.three_steps()
    expected = plain.state()
    profile = profiled(observed.three_steps, rerun="auto")
    assert all(map(torch.equal, expected, observed.state()))
    assert any(op.runs > op.calls for op in profile.ops)


@pytest.mark.parametrize("make", [models.small_gpt, models.small_resnet])
def test_counts_and_operations_agree_with_pytorchs_tools(make):
    profile = models.check_counts_and_operations(make())
    movers = {
        op.name for op in profile.ops if op.name.startswith("aten::") and not op.relay and op.bytes_out != 0
    }
    assert {name for name in movers if not _native.aten_has_model(name)} == set()


def distilgpt2():
    transformers = pytest.importorskip("transformers")
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    tokens = torch.randint(50_000, (1, 32))
    return models.Training(model, tokens, tokens.roll(1), lambda output: output.logits)


def resnet18():
    return models.Training(models.resnet18(), torch.randn(2, 3, 112, 112), torch.arange(2))


@pytest.mark.slow
@pytest.mark.parametrize("make", [distilgpt2, resnet18])
def test_reruns_leave_a_real_model_bit_identical(make):
    models.check_reruns_change_nothing(make())


@pytest.mark.slow
@pytest.mark.parametrize("make", [distilgpt2, resnet18])
def test_a_real_model_agrees_with_pytorchs_tools(make):
    models.check_counts_and_operations(make())
