"""Every kernel that works is a row with a cost, and no relay: quantised and recurrent ones too."""

import time

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

from opprof import _native  # noqa: E402
from profiling import op_named, profiled  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|reduce_range)")

needs_int8 = pytest.mark.skipif(
    torch.backends.quantized.engine == "none", reason="this PyTorch has no quantised engine"
)


def only_kernel(function, name):
    profile = profiled(function, record_shape=True)
    op = op_named(profile, name)
    assert not op.relay
    assert any(row[0].startswith(name) for row in profile.rows(hide_relay=True))
    return op


def shapes_of(op):
    return {str(share) for share in op.shapes}


def dynamic(layer, dtype=torch.qint8):
    return torch.ao.quantization.quantize_dynamic(nn.Sequential(layer), {type(layer)}, dtype)


@needs_int8
def test_a_dynamically_quantised_linear_layer():
    model, x = dynamic(nn.Linear(64, 48)), torch.randn(2, 5, 64)
    op = only_kernel(lambda: model(x), "quantized::linear_dynamic")
    assert (op.flops, op.bytes_in, op.bytes_out) == (2 * 10 * 48 * 64, x.nbytes + 48 * 64, 4 * 10 * 48)
    assert shapes_of(op) == {"m=10 n=48 k=64"}


@needs_int8
@pytest.mark.parametrize("axes", [1, 2])
def test_a_quantised_convolution(axes):
    kind = getattr(torch.ao.nn.quantized, f"Conv{axes}d")
    layer = kind(8, 12, 3, stride=2, groups=2)
    x = torch.quantize_per_tensor(torch.rand(1, 8, *[9] * axes), 0.1, 0, torch.quint8)
    op = only_kernel(lambda: [layer(x) for _ in range(2)], f"quantized::conv{axes}d")
    weights, positions = 12 * 4 * 3**axes, 4**axes
    assert (op.flops, op.bytes_in) == (2 * 2 * positions * weights, 2 * (x.numel() + weights))
    assert shapes_of(op) == {
        ["in=1×8×9 weight=12×4×3 stride=2", "in=1×8×9×9 weight=12×4×3×3 stride=2×2"][axes - 1]
    }


@needs_int8
def test_a_quantised_transposed_convolution():
    layer = torch.ao.nn.quantized.ConvTranspose2d(8, 12, 3, stride=2)
    x = torch.quantize_per_tensor(torch.rand(1, 8, 5, 5), 0.1, 0, torch.quint8)
    assert only_kernel(lambda: layer(x), "quantized::conv_transpose2d").flops == 2 * 5 * 5 * 8 * 12 * 3 * 3


def matrix_weights(layer):
    return sum(weight.numel() for weight in layer.parameters() if weight.dim() == 2)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("bias", [True, False])
def test_each_weight_of_a_recurrent_layer_meets_each_step(kind, bias):
    layer, x = kind(6, 10, num_layers=2, bidirectional=True, bias=bias), torch.randn(7, 3, 6)
    profile = profiled(lambda: layer(x))
    products = [op for op in profile.ops if op.name.endswith(("rnn_layer", "mm"))]
    assert sum(op.flops for op in products) == 2 * 7 * 3 * matrix_weights(layer)
    assert not any(op.relay for op in products)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="the fused layer is oneDNN's")
def test_an_lstms_backward_pass_and_its_reruns():
    layer, x = nn.LSTM(6, 10), torch.randn(7, 3, 6)

    def gradients():
        return torch.autograd.grad(layer(x)[0].sum(), list(layer.parameters()))

    observed = []
    profile = profiled(lambda: observed.extend(gradients()), rerun=2, warmup=1)
    assert all(map(torch.equal, observed, gradients()))
    assert op_named(profile, "aten::mkldnn_rnn_layer_backward").flops == 4 * 7 * 3 * matrix_weights(layer)


@needs_int8
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_quantised_recurrent_layer(kind):
    layer, x = kind(6, 10, num_layers=2, bidirectional=True), torch.randn(7, 3, 6)
    model = dynamic(layer)
    op = only_kernel(lambda: model(x), f"aten::quantized_{kind.__name__.lower()}")
    assert op.flops == 2 * 7 * 3 * matrix_weights(layer)
    assert op.bytes_in == (x.nbytes + 4 * 4 * 3 * 10 + matrix_weights(layer) if kind is nn.LSTM else None)


@needs_int8
@pytest.mark.parametrize(
    ("kind", "name"), [(nn.LSTMCell, "lstm"), (nn.GRUCell, "gru"), (nn.RNNCell, "rnn_tanh")]
)
def test_a_quantised_recurrent_cell(kind, name):
    cell, x = kind(6, 10), torch.randn(3, 6)
    model = dynamic(cell)
    op = only_kernel(lambda: model(x), f"quantized::quantized_{name}_cell_dynamic")
    assert op.flops == 2 * 3 * matrix_weights(cell)


@pytest.mark.parametrize("name", ["_cudnn_rnn", "miopen_rnn"])
def test_a_gpus_recurrent_layer_by_its_arguments(name):
    layer = nn.LSTM(6, 10, num_layers=2, bidirectional=True)
    arguments = [
        _native.AtenTensor([7, 3, 6], 4, "f"),
        [_native.AtenTensor(list(weight.shape), 4, "f") for weight in layer.parameters()],
    ]
    for suffix, products in [("", 1), ("_backward", 2)]:
        schema = getattr(torch.ops.aten, name + suffix).default._schema
        assert [argument.name for argument in schema.arguments[:2]] == ["input", "weight"]
        flops = _native.aten_cost(schema.name, arguments)["flops"]
        assert flops == products * 2 * 7 * 3 * matrix_weights(layer)


def test_a_bag_of_embeddings_reads_only_its_rows():
    layer, rows, offsets = nn.EmbeddingBag(1000, 16, mode="sum"), torch.arange(6), torch.tensor([0, 4])
    op = only_kernel(lambda: layer(rows, offsets), "aten::_embedding_bag")
    assert (op.flops, op.bytes_in) == (6 * 16, 4 * 6 * 16 + rows.nbytes + offsets.nbytes)


def test_a_product_with_int4_weights():
    x, scales = torch.ones(3, 64, dtype=torch.bfloat16), torch.ones(2, 16, 2, dtype=torch.bfloat16)
    weights = torch._convert_weight_to_int4pack_for_cpu(torch.ones(16, 64, dtype=torch.int32), 1)
    op = only_kernel(
        lambda: torch._weight_int4pack_mm_for_cpu(x, weights, 32, scales), "aten::_weight_int4pack_mm_for_cpu"
    )
    assert (op.flops, op.bytes_in) == (2 * 3 * 16 * 64, x.nbytes + 16 * 64 // 2 + scales.nbytes)


def test_a_scaled_product():
    left, right = torch.ones(16, 32).to(torch.float8_e4m3fn), torch.ones(48, 32).to(torch.float8_e4m3fn).t()
    scales = torch.ones(()), torch.ones(())

    def multiply():
        return torch._scaled_mm(left, right, *scales, out_dtype=torch.float32)

    try:
        multiply()
    except (NotImplementedError, RuntimeError):
        pytest.skip("this PyTorch has no scaled product on the CPU")
    op = only_kernel(multiply, "aten::_scaled_mm")
    assert (op.flops, op.bytes_in, op.bytes_out) == (2 * 16 * 48 * 32, 16 * 32 + 48 * 32 + 8, 4 * 16 * 48)


def test_a_product_with_int8_weights():
    x, weights, scales = torch.ones(3, 32), torch.ones(16, 32, dtype=torch.int8), torch.ones(16)
    op = only_kernel(lambda: torch._weight_int8pack_mm(x, weights, scales), "aten::_weight_int8pack_mm")
    assert (op.flops, op.bytes_in) == (2 * 3 * 16 * 32, x.nbytes + weights.nbytes + scales.nbytes)


@pytest.mark.parametrize(("ends", "groups_read"), [([2, 4, 6, 8], 4), ([0, 1, 1, 2], 2)])
def test_a_grouped_product(ends, groups_read):
    x, weights = torch.ones(ends[-1], 16), torch.ones(4, 16, 32)
    offsets = torch.tensor(ends, dtype=torch.int32)
    try:
        torch._grouped_mm(x, weights, offsets)
    except (AttributeError, NotImplementedError):
        pytest.skip("this PyTorch has no grouped product on the CPU")
    op = only_kernel(lambda: torch._grouped_mm(x, weights, offsets), "aten::_grouped_mm")
    assert op.flops == 2 * len(x) * 16 * 32
    assert op.bytes_in == x.nbytes + groups_read * weights[0].nbytes + offsets.nbytes


def test_a_kernel_with_no_cost_model_owns_its_helpers():
    scores, targets = torch.randn(5, 1, 4), torch.ones(1, 2, dtype=torch.long)
    op = only_kernel(lambda: functional.ctc_loss(scores, targets, [5], [2]), "aten::_ctc_loss")
    assert (op.bytes_in, op.flops) == (scores.nbytes + targets.nbytes, None)


def test_a_custom_op_that_only_allocates_is_no_relay():
    @torch.library.custom_op("opprof_tests::allocates", mutates_args=())
    def allocates(x: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(x)

    x = torch.ones(3)
    op = only_kernel(lambda: torch.ops.opprof_tests.allocates(x), "opprof_tests::allocates")
    assert op.bytes_out == 12


def test_hide_relay_keeps_a_relay_that_does_the_work_itself():
    @torch.library.custom_op("opprof_tests::works", mutates_args=())
    def works(x: torch.Tensor) -> torch.Tensor:
        time.sleep(0.2)
        return x.clone()

    x = torch.ones(3)
    profile = profiled(lambda: torch.ops.opprof_tests.works(x))
    assert op_named(profile, "opprof_tests::works").relay
    assert profile.rows(hide_relay=True)[1][0].startswith("opprof_tests::works")


def test_each_convolution_of_one_input_has_its_own_shape():
    x = torch.ones(1, 8, 16, 16)
    calls = [((8, 8, 3, 3), 1, 1), ((8, 8, 1, 1), 1, 1), ((8, 1, 3, 3), 8, 1), ((8, 8, 3, 3), 1, 2)]

    def convolve():
        for weight, groups, stride in calls:
            functional.conv2d(x, torch.ones(weight), groups=groups, stride=stride)

    assert shapes_of(only_kernel(convolve, "aten::convolution")) == {
        "in=1×8×16×16 weight=8×8×3×3",
        "in=1×8×16×16 weight=8×8×1×1",
        "in=1×8×16×16 weight=8×1×3×3",
        "in=1×8×16×16 weight=8×8×3×3 stride=2×2",
    }


def test_attentions_shape_tells_queries_from_keys():
    def attend():
        for queries, keys in [(1, 500), (500, 1)]:
            kv = torch.ones(1, 2, keys, 8)
            functional.scaled_dot_product_attention(torch.ones(1, 2, queries, 8), kv, kv)

    assert shapes_of(only_kernel(attend, "aten::_scaled_dot_product_flash_attention_for_cpu")) == {
        "batch=1 heads=2 q=1 kv=500 d=8",
        "batch=1 heads=2 q=500 kv=1 d=8",
    }
