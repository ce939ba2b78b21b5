"""A `record_function` range keeps its time, whether or not an op runs in it."""

import time

import pytest

torch = pytest.importorskip("torch")

from torch.profiler import record_function  # noqa: E402

from opprof import profiler  # noqa: E402


def scopes():
    return {tuple(scope.path): scope for scope in profiler.result().scopes}


def test_a_range_with_no_op_has_its_calls_and_the_time_that_a_stopwatch_gives():
    inside_ns = 0
    with profiler.profile(), profiler.scope("epoch"):
        began_ns = time.perf_counter_ns()
        for _ in range(3):
            with record_function("load"):
                inside_ns -= time.perf_counter_ns()
                time.sleep(0.02)
                inside_ns += time.perf_counter_ns()
        around_ns = time.perf_counter_ns() - began_ns
    load = scopes()["epoch", "load"]
    assert load.calls == 3
    assert 0.99 * inside_ns <= load.wall_ns <= 1.01 * around_ns


def test_a_range_inside_a_layer_has_the_path_of_its_ops():
    class Layer(torch.nn.Module):
        def forward(self, x):
            with record_function("scale"):
                return x * 2

    x = torch.ones(2)
    with profiler.profile():
        Layer()(x)
    (product,) = (record for record in profiler.result().records if record.name == "aten::mul")
    assert product.scope == ("Layer", "scale")
    assert scopes()[product.scope].calls == 1


def test_a_stalled_loader_shows():
    class Slow(torch.utils.data.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            time.sleep(0.02)
            return index

    with profiler.profile():
        list(torch.utils.data.DataLoader(Slow(), batch_size=2))
    (loader,) = (scope for path, scope in scopes().items() if "DataLoader" in path[-1])
    assert loader.wall_ns >= 0.99 * 4 * 20e6
