"""Bytes, operations and shapes, against closed formulas."""

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402
from torch_models import totals  # noqa: E402

from opprof import _native  # noqa: E402
from profiling import op_named, profiled  # noqa: E402

ones = torch.ones
INDEX = torch.tensor([3, 1, 3])


def figures(name, function, *arguments):
    op = op_named(profiled(lambda: function(*arguments)), f"aten::{name}")
    assert op.calls == 1
    return op.bytes_in, op.bytes_out, op.flops


@pytest.mark.parametrize(
    ("name", "function", "arguments", "expected"),
    [
        ("add", torch.add, (ones(1000, 1), ones(1, 1000)), (8000, 4_000_000, 1_000_000)),
        ("add", lambda a, b: torch.add(a, b, alpha=2), (ones(10), ones(10)), (80, 40, 20)),
        ("add", lambda a, out: torch.add(a, 1, out=out), (ones(10), ones(10)), (40, 40, 10)),
        ("add_", torch.Tensor.add_, (ones(10), ones(10)), (80, 40, 10)),
        ("mul", lambda x: x * x, (ones(10),), (40, 40, 10)),
        ("mul", lambda x: x * 2.0, (ones(1).expand(10),), (4, 40, 10)),
        ("gt", torch.gt, (ones(10), 0), (40, 10, 10)),
        ("cat", lambda *parts: torch.cat(parts), (ones(1000, 1), ones(1000, 1)), (8000, 8000, 0)),
        ("cat", lambda *parts: torch.cat(parts), [ones(2) for _ in range(500)], (4000, 4000, 0)),
        ("_foreach_mul_", torch._foreach_mul_, ([ones(10), ones(5)], 2.0), (60, 60, 15)),
        ("_foreach_add", torch._foreach_add, ([ones(10), ones(5)], [ones(10), ones(5)]), (120, 60, 15)),
        ("mm", torch.mm, (ones(2, 3), ones(3, 5)), (84, 40, 60)),
        ("bmm", torch.bmm, (ones(7, 2, 3), ones(7, 3, 5)), (588, 280, 420)),
        ("addmm", functional.linear, (ones(2, 3), ones(5, 3), ones(5)), (104, 40, 60)),
        ("sum", torch.sum, (ones(4, 5), 1), (80, 16, 20)),
        ("max", torch.max, (ones(4, 5), 1), (80, 48, 20)),
        ("_softmax", torch.softmax, (ones(4, 5), 1), (80, 80, 100)),
        ("native_layer_norm", nn.LayerNorm(5), (ones(4, 5),), (120, 112, 140)),
        ("native_batch_norm", nn.BatchNorm1d(5), (ones(4, 5),), (160, 160, 140)),
        ("native_batch_norm", nn.BatchNorm1d(5).eval(), (ones(4, 5),), (160, 80, 40)),
        ("max_pool2d_with_indices", nn.MaxPool2d(2), (ones(1, 1, 4, 4),), (64, 48, 16)),
        ("embedding", nn.Embedding(1000, 5), (INDEX,), (84, 60, 0)),
        ("index", lambda table: table[INDEX], (ones(1000, 5),), (84, 60, 0)),
        ("index_add_", torch.Tensor.index_add_, (ones(1000, 5), 0, INDEX, ones(3, 5)), (144, 60, 15)),
        ("_to_copy", torch.Tensor.double, (ones(10),), (40, 80, 0)),
        ("copy_", torch.Tensor.copy_, (ones(10), ones(1)), (4, 40, 0)),
        ("fill_", torch.Tensor.fill_, (ones(10), 0), (0, 40, 0)),
        ("normal_", torch.Tensor.normal_, (ones(10),), (0, 40, None)),
        ("t", torch.t, (ones(4, 5),), (0, 0, 0)),
        ("empty", torch.empty, (1000,), (0, 0, 0)),
        ("to", torch.Tensor.float, (ones(10),), (0, 0, 0)),
        ("isin", torch.isin, (ones(10), ones(3)), (52, 10, None)),
        ("sort", torch.sort, (ones(10),), (40, 120, None)),
        ("special_bessel_j0", torch.special.bessel_j0, (ones(10),), (40, 40, None)),
        ("_fft_c2c", torch.fft.fft, (ones(2, 8, dtype=torch.complex64),), (128, 128, 240)),
    ],
)
def test_figures(name, function, arguments, expected):
    assert figures(name, function, *arguments) == expected


def test_convolution_with_both_gradients():
    layer, images = nn.Conv2d(8, 8, 3, bias=False), ones(1, 8, 16, 16, requires_grad=True)
    profile = profiled(lambda: layer(images).sum().backward())
    assert op_named(profile, "aten::convolution").flops == 225_792
    assert op_named(profile, "aten::convolution_backward").flops == 451_584


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Conv1d(3, 4, 5, stride=2, padding=1), (2, 3, 17)),
        (nn.Conv2d(3, 4, (3, 2), stride=(2, 1), dilation=2), (2, 3, 11, 9)),
        (nn.Conv3d(2, 3, 2), (1, 2, 4, 5, 6)),
        (nn.ConvTranspose2d(3, 4, 3, stride=2, padding=1, output_padding=1), (2, 3, 5, 5)),
    ],
)
@pytest.mark.parametrize("input_has_gradient", [False, True])
def test_convolutions_agree_with_pytorchs_counter(layer, shape, input_has_gradient):
    def step():
        layer(ones(shape, requires_grad=input_has_gradient)).sum().backward()

    with FlopCounterMode(display=False) as counter:
        step()
    flops = totals(profiled(step), "flops")
    assert flops["aten::convolution"] + flops["aten::convolution_backward"] == counter.get_total_flops()


def test_each_gradient_of_a_grouped_convolution_costs_as_much_as_the_convolution():
    layer, images = nn.Conv2d(8, 8, 3, groups=4), ones(1, 8, 6, 6, requires_grad=True)
    flops = totals(profiled(lambda: layer(images).sum().backward()), "flops")
    assert (
        flops["aten::convolution"] == 2 * (8 * 4 * 4) * (2 * 3 * 3) == flops["aten::convolution_backward"] / 2
    )


def test_attention():
    q = ones(1, 12, 64, 64, requires_grad=True)
    profile = profiled(lambda: functional.scaled_dot_product_attention(q, q, q).sum().backward())
    forward = op_named(profile, "aten::_scaled_dot_product_flash_attention_for_cpu")
    assert (forward.flops, forward.bytes_in) == (12_582_912, q.nbytes)
    assert op_named(profile, f"{forward.name}_backward").flops == 2.5 * 12_582_912


def test_the_inferred_magnitude_of_a_complex_tensor_is_real():
    assert _native.aten_cost("aten::abs", [_native.AtenTensor([5], 8, "c")])["bytes_out"] == 20


def test_shapes():
    a, b = ones(2, 3), ones(3, 5)
    profile = profiled(lambda: (a @ b, a[0] + b[:, :3]), record_shape=True)
    assert [(each.shape, each.kind) for each in op_named(profile, "aten::mm").shapes] == [((2, 5, 3), "mnk")]
    assert [each.shape for each in op_named(profile, "aten::add").shapes] == [(3, 3)]


def test_layouts_and_dtypes_have_rows_of_their_own():
    m, doubles = ones(9, 9), ones(9, 9, dtype=torch.float64)
    ops = profiled(lambda: (m + m, m + m.T, m.T + m.T, doubles + doubles, m + doubles)).ops
    assert {(op.dtypes, op.layout, op.calls) for op in ops if op.name == "aten::add"} == {
        (("float32",), "contiguous", 2),
        (("float32",), "strided", 1),
        (("float64",), "contiguous", 1),
        (("float32", "float64"), "contiguous", 1),
    }


def test_counters_for_findings():
    m = ones(256, 256)
    profile = profiled(lambda: (m + m.T) ** 3)
    assert (
        op_named(profile, "aten::add").counters.items() >= {"strided_calls": 1, "new_bytes": m.nbytes}.items()
    )
    expected = {"small_power_multiplies": 2, "temporary_bytes": m.nbytes}
    assert op_named(profile, "aten::pow").counters.items() >= expected.items()
