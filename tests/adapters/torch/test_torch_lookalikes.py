"""Programs that look like others to the adapter's caches and to its following of a model."""

import warnings

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.utils.data import DataLoader  # noqa: E402

from profiling import op_named, profiled  # noqa: E402


def test_where_of_a_mask_counts_each_calls_own_result():
    masks = [torch.arange(100) < count for count in (1, 50, 100)]
    profile = profiled(lambda: [torch.where(mask) for mask in masks])
    assert op_named(profile, "aten::where").bytes_out == 8 * (1 + 50 + 100)


def test_a_quantised_convolution_can_be_traced():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        layer = torch.ao.nn.quantized.Conv2d(2, 2, 3)
        image = torch.quantize_per_tensor(torch.rand(1, 2, 6, 6), 0.1, 0, torch.quint8)

        def traced_ops():
            return [node.kind() for node in torch.jit.trace(layer, image).graph.nodes()]

        seen = []
        profiled(lambda: seen.extend(traced_ops()))
        assert seen == traced_ops()


def test_a_recommender_generates_no_tokens():
    class Recommender(nn.Module):
        def __init__(self):
            super().__init__()
            self.items = nn.Embedding(100, 8)

        def forward(self, history, target):
            return self.items(history).mean(1) * self.items(target)[:, 0]

    model, history = Recommender(), torch.arange(40).reshape(4, 10)
    with torch.no_grad():
        assert not profiled(lambda: [model(history, history[:, :1]) for _ in range(3)]).generation


def test_steps_without_autograd_are_told_apart_by_their_batches():
    weights = nn.Parameter(torch.ones(2))
    optimizer = torch.optim.SGD([weights], lr=0.1)

    def train():
        for batch in DataLoader(torch.ones(5, 2), batch_size=1):
            weights.grad = batch[0]
            optimizer.step()

    assert len(profiled(train).steps) == 5
