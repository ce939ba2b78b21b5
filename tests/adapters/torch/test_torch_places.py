"""Lines, layers, phases and threads."""

import gc
import inspect
import threading
import weakref

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.profiler import record_function  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402
from torch_models import small_gpt  # noqa: E402

from opprof import profiler  # noqa: E402
from profiling import op_named, profiled  # noqa: E402


def lines_of(profile, name):
    """The text of each line that called the op."""
    frames = {record.stack[0] for record in profile.records if record.name == name}
    assert {frame.file for frame in frames} == {__file__}
    source, _ = inspect.findsource(lines_of)
    return sorted(source[frame.line - 1].strip() for frame in frames)


def scopes_of(profile, name, phase="forward"):
    records = (
        record for record in profile.records if record.name == name and record.labels["phase"] == phase
    )
    return {"/".join(record.scope or ()) for record in records}


def test_backward_ops_get_their_forward_ops_line():
    a, bias = torch.ones(3, 3, requires_grad=True), torch.ones(3, requires_grad=True)
    with profiler.profile():
        first = a @ a
        second = first @ a
        shifted = second + bias
        wave = shifted.sin()
        wave.backward(a)
    profile = profiler.result()
    assert (
        lines_of(profile, "aten::mm")
        == lines_of(profile, "MmBackward0")
        == ["first = a @ a", "second = first @ a"]
    )
    assert lines_of(profile, "aten::cos") == ["wave = shifted.sin()"]
    assert lines_of(profile, "aten::sum") == ["shifted = second + bias"]


def test_a_backward_pass_on_another_thread_gets_the_forward_line_and_layer():
    layer, x = nn.Linear(3, 1), torch.ones(1, 3)
    with profiler.profile():
        loss = layer(x)
        thread = threading.Thread(target=loss.backward)
        thread.start()
        thread.join()
    assert lines_of(profiler.result(), "aten::mm") == ["loss = layer(x)"]
    assert scopes_of(profiler.result(), "aten::mm", "backward") == {"Linear"}


def test_a_node_from_an_earlier_session_gets_the_line_of_the_backward_call():
    x = torch.ones((), requires_grad=True)
    with profiler.profile():
        wave = x.sin()
    with profiler.profile():
        wave.backward()
    assert lines_of(profiler.result(), "aten::cos") == ["wave.backward()"]


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.square()

    @staticmethod
    def backward(context, gradient):
        return gradient.neg()


def test_a_custom_function_keeps_its_own_lines():
    x = torch.ones((), requires_grad=True)
    with profiler.profile():
        y = Square.apply(x)
        y.backward()
    assert lines_of(profiler.result(), "aten::neg") == ["return gradient.neg()"]
    assert lines_of(profiler.result(), "SquareBackward") == ["y = Square.apply(x)"]


def test_layers_are_scopes_forward_and_backward():
    profile = profiled(small_gpt().step)
    linear = {f"SmallGpt/h.{block}/{name}" for block in (0, 1) for name in ("qkv", "proj", "mlp/0", "mlp/2")}
    assert scopes_of(profile, "aten::addmm") == linear
    assert scopes_of(profile, "aten::mm", "backward") == linear | {"SmallGpt"}
    assert scopes_of(profile, "aten::sqrt", "optimizer") == {"Optimizer.step#Adam.step"}
    # Adam makes its step counts with torch.tensor, which is a compiled call and no ATen op.
    phases = {record.labels.get("phase") for record in profile.records if record.name != "torch.tensor"}
    assert phases == {"forward", "backward", "optimizer"}
    assert sum(op.total_ns for op in profile.group_by("scope").ops) == sum(op.self_ns for op in profile.ops)


class Ranged(nn.Module):
    def __init__(self):
        super().__init__()
        self.act = nn.Tanh()

    def forward(self, x):
        with record_function("inner"):
            return self.act(x)


def test_ranges_nest_with_layers_and_backward_ops_take_only_those_inside_the_model():
    model, x = Ranged(), torch.ones((), requires_grad=True)
    with profiler.profile(), profiler.scope("step"):
        with record_function("there"):
            y = model(x)
        with record_function("back"):
            y.backward()
    assert scopes_of(profiler.result(), "aten::tanh") == {"step/there/Ranged/inner/act"}
    assert scopes_of(profiler.result(), "aten::tanh_backward", "backward") == {"step/back/Ranged/inner/act"}


def test_ranges_may_end_out_of_order_or_on_another_thread():
    x, first, second = torch.ones(1), record_function("first"), record_function("second")
    with profiler.profile():
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        x.sin()
        thread = threading.Thread(target=second.__exit__, args=(None, None, None))
        thread.start()
        thread.join()
        x.cos()
    assert (scopes_of(profiler.result(), "aten::sin"), scopes_of(profiler.result(), "aten::cos")) == (
        {"second"},
        {""},
    )


class Recomputed(Ranged):
    def forward(self, x):
        return checkpoint(self.act, x, use_reentrant=self.is_reentrant)


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_a_recomputed_layer_keeps_its_path(is_reentrant):
    model = Recomputed()
    model.is_reentrant = is_reentrant
    profile = profiled(lambda: model(torch.ones((), requires_grad=True)).backward())
    for name, phase in (
        ("aten::tanh", "forward"),
        ("aten::tanh", "backward"),
        ("aten::tanh_backward", "backward"),
    ):
        assert scopes_of(profile, name, phase) == {"Recomputed/act"}


def test_a_layer_is_not_kept_alive_and_leaves_its_name_to_no_other():
    x = torch.ones(1)
    with profiler.profile():
        for kind in (nn.Tanh, nn.ReLU) * 20:
            layer = kind()
            layer(x)
            reference = weakref.ref(layer)
            del layer
        gc.collect()
        assert reference() is None
    assert scopes_of(profiler.result(), "aten::tanh") == {"Tanh"}
    assert scopes_of(profiler.result(), "aten::relu") == {"ReLU"}


def test_an_optimizers_closure_is_forward_and_backward():
    layer = nn.Linear(2, 1)

    def closure():
        loss = layer(torch.ones(1, 2))
        loss.backward()
        return loss

    profile = profiled(lambda: torch.optim.SGD(layer.parameters(), lr=0.1).step(closure))
    phases = {record.name: record.labels["phase"] for record in profile.records}
    assert [phases[f"aten::{name}"] for name in ("addmm", "mm", "add_")] == [
        "forward",
        "backward",
        "optimizer",
    ]


def test_two_threads_are_counted_exactly():
    x = torch.ones(8)
    threads = [threading.Thread(target=lambda: [x + x for _ in range(100)]) for _ in range(2)]
    with profiler.profile():
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert op_named(profiler.result(), "aten::add").calls == 200


def test_an_ops_worker_threads_add_no_rows():
    torch.set_num_threads(2)
    images, weight = (
        torch.ones(4, 1, 5, 5, 5, dtype=torch.float64),
        torch.ones(2, 1, 3, 3, 3, dtype=torch.float64),
    )
    parts = [torch.ones(3, 300, 300, dtype=torch.int64)] * 2
    profile = profiled(
        lambda: (torch.conv3d(images, weight), torch.stack(parts), parts[0][:, :30, :30] @ parts[0][:, :30])
    )
    assert len({record.thread for record in profile.records}) == 1
