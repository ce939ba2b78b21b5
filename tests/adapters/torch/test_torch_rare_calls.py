import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

from profiling import op_named, profiled  # noqa: E402


def test_a_view_that_is_assigned_to_itself_moves_nothing():
    a = torch.ones(100)

    def add_to_a_slice():
        a[10:20] += 1

    copy = op_named(profiled(add_to_a_slice), "aten::copy_")
    assert (copy.bytes_in, copy.bytes_out) == (0, 0)


def test_a_layer_that_forward_makes_is_named_by_its_type_and_a_child_of_that_type_by_its_name():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.kept = nn.Tanh()

        def forward(self, x):
            return self.kept(nn.Tanh()(nn.Tanh()(x)))

    model, x = Model(), torch.ones(4)
    scopes = profiled(lambda: model(x)).group_by("scope").ops
    assert {op.name: op.calls for op in scopes} == {"Model/Tanh": 2, "Model/kept": 1}
