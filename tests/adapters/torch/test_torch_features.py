"""PyTorch's modes, its other kinds of tensor, and torch.compile."""

import json

import pytest

torch = pytest.importorskip("torch")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils._pytree import tree_map_only  # noqa: E402
from torch_models import totals  # noqa: E402

from opprof import profiler  # noqa: E402
from profiling import op_named, output_of, profiled  # noqa: E402


def test_autocast_gives_one_row_in_the_dtype_that_ran():
    a = torch.randn(4, 4, requires_grad=True)

    def step():
        with torch.autocast("cpu"):
            product = torch.mm(a, a)
        return torch.autograd.grad(product.sum(), a)[0]

    with profiler.profile(rerun=2):
        gradient = step()
    assert torch.equal(gradient, step())
    (forward,) = (
        r for r in profiler.result().records if r.name == "aten::mm" and r.labels["phase"] == "forward"
    )
    assert (forward.dtypes, forward.calls, forward.runs, forward.bytes_out) == (("bfloat16",), 1, 3, 32)
    assert totals(profiler.result(), "calls")["aten::_to_copy"] == 2


def test_inference_mode():
    layer = torch.nn.Linear(3, 5)
    with torch.inference_mode():
        x = torch.ones(2, 3)
        with profiler.profile(rerun=2):
            y = layer(x).add_(1)
        assert torch.equal(y, layer(x) + 1)
    assert (
        op_named(profiler.result(), "aten::addmm").flops,
        op_named(profiler.result(), "aten::add_").runs,
    ) == (60, 3)


def test_meta_tensors_move_nothing():
    a = torch.empty(100_000, 100_000, device="meta")
    op = op_named(profiled(lambda: a @ a, rerun=2), "aten::mm")
    assert (op.dtypes, op.calls, op.bytes_in, op.flops) == (("meta float32",), 1, 0, 0)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_a_sparse_product_has_unknown_figures(layout):
    sparse, dense = torch.eye(5).to_sparse(layout=layout), torch.randn(5, 5)
    with profiler.profile(rerun=2):
        assert (torch.mm(sparse, dense)).tolist() == dense.tolist()
    op = op_named(profiler.result(), "aten::mm")
    assert (op.dtypes, op.bytes_in, op.flops) == (("sparse float32", "float32"), None, None)


class Wrapper(torch.Tensor):
    def __new__(cls, inner, log):
        made = cls._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype)
        made.inner, made.log = inner, log
        return made

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keywords=None):
        arguments[0].log.append(function)
        return function(*tree_map_only(cls, lambda wrapper: wrapper.inner, arguments), **(keywords or {}))


def test_a_subclasss_code_runs_once_and_the_op_that_it_calls_owns_the_work():
    wrapper = Wrapper(torch.ones(10), log=[])
    ops = profiled(lambda: wrapper * 2, rerun=2).ops
    assert wrapper.log == [torch.ops.aten.mul.Tensor]
    assert {(op.dtypes[0], op.relay, op.flops, op.runs) for op in ops if op.name == "aten::mul"} == {
        ("subclass float32", True, None, 1),
        ("float32", False, 10, 3),
    }


def test_a_subclass_that_only_overrides_functions_is_plain():
    class Tagged(torch.Tensor):
        pass

    x = torch.ones(10).as_subclass(Tagged)
    with profiler.profile(rerun=2):
        assert type(x * 2) is Tagged
    assert op_named(profiler.result(), "aten::mul").runs == 3


def test_a_dispatch_mode_sees_each_op_once_and_so_does_the_profile():
    seen = []

    class Logging(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            seen.append(function)
            return function(*arguments, **(keywords or {}))

    x = torch.ones(10)
    with profiler.profile(rerun=2), Logging():
        x.sin()
    op = op_named(profiler.result(), "aten::sin")
    assert (seen, op.calls, op.runs, op.flops) == ([torch.ops.aten.sin.default], 1, 3, 10)


def test_function_transforms():
    x, slopes = torch.randn(7, 3), torch.vmap(torch.func.grad(lambda row: row.sin().sum()))
    with profiler.profile(rerun=2):
        observed = slopes(x)
    assert torch.equal(observed, slopes(x))
    op = op_named(profiler.result(), "aten::sin")
    assert (op.calls, op.flops) == (1, 21)


def test_a_custom_op_is_never_rerun():
    calls = []

    @torch.library.custom_op("opprof_tests::logged_sin", mutates_args=())
    def logged_sin(x: torch.Tensor) -> torch.Tensor:
        calls.append(1)
        return x.sin()

    # From PyTorch 2.14 on, only the second form goes through the dispatcher.
    x = torch.ones(3)
    profile = profiled(lambda: (logged_sin(x), torch.ops.opprof_tests.logged_sin(x)), rerun=2)
    assert (len(calls), op_named(profile, "opprof_tests::logged_sin").relay) == (2, True)
    assert op_named(profile, "aten::sin").runs == 6


@pytest.mark.filterwarnings("ignore:(?s).*Overriding a previously registered kernel")
def test_a_python_kernel_for_the_gpu_stops_no_rerun_on_the_cpu():
    x = torch.ones(3)
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("tan", lambda tensor: tensor, "CUDA")
        assert op_named(profiled(x.tan, rerun=2), "aten::tan").runs == 3


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_data_loader_workers_give_the_same_batches():
    def batches():
        torch.manual_seed(0)
        data = torch.utils.data.TensorDataset(torch.arange(12.0))
        loader = torch.utils.data.DataLoader(
            data, 4, shuffle=True, num_workers=2, multiprocessing_context="fork"
        )
        return [batch.neg().tolist() for (batch,) in loader]

    with profiler.profile(rerun=2):
        observed = batches()
    assert observed == batches()
    calls = totals(profiler.result(), "calls")
    assert (calls["aten::neg"], calls["aten::stack"]) == (3, 0)


def test_a_function_first_called_in_the_block_is_compiled_there_and_afterwards():
    graphs, runs = [], []

    def backend(graph, _examples):
        graphs.append(graph)
        return lambda *arguments: (runs.append(1), graph(*arguments))[1]

    model, x = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh()), torch.ones(2, 4)
    torch._dynamo.reset()
    compiled = torch.compile(model, backend=backend, fullgraph=True)
    with profiler.profile(rerun=2):
        inside = [compiled(x) for _ in range(3)]
    assert torch.equal(inside[0], compiled(x))
    assert (len(graphs), len(runs)) == (1, 4)
    calls = totals(profiler.result(), "calls")
    assert (calls["Torch-Compiled Region: 0/0"], calls["torch.compile"], calls["aten::tanh"]) == (3, 1, 3)
    assert {op.source.rpartition(":")[0] for op in profiler.result().ops} == {__file__}


def test_a_function_that_was_compiled_before_is_not_compiled_again():
    graphs = []
    compiled = torch.compile(
        lambda x: x.sin(), backend=lambda graph, _examples: graphs.append(graph) or graph
    )
    x = torch.ones(3)
    compiled(x)
    calls = totals(profiled(lambda: compiled(x)), "calls")
    assert (len(graphs), calls["torch.compile"], calls["aten::sin"]) == (1, 0, 1)


@pytest.mark.slow
def test_inductors_kernels_are_the_regions_own_time():
    def wave(a):
        return (a @ a).sin().cos()

    compiled, a = torch.compile(wave), torch.randn(32, 32, requires_grad=True)
    profile = profiled(lambda: compiled(a).sum().backward(), rerun=2)
    observed, a.grad = a.grad, None
    compiled(a).sum().backward()
    assert torch.equal(observed, a.grad)
    calls = totals(profile, "calls")
    assert (calls["aten::sin"], calls["CompiledFunctionBackward"]) == (0, 1)
    flops = totals(profile, "flops")
    assert flops["aten::mm"] + flops["aten::addmm"] == 3 * 2 * 32**3
    assert {record.stack[0].file for record in profile.records} == {__file__}


def test_an_import_inside_the_block_and_a_million_adds():
    printed = output_of("""
        import json, resource, sys
        from opprof import profiler
        with profiler.profile():
            assert "torch" not in sys.modules
            import torch
            x, peaks_kib = torch.ones(8), []
            for count in (10_000, 990_000):
                for _ in range(count):
                    x + x
                pages = int(open("/proc/self/statm").read().split()[1])
                peaks_kib.append(pages * resource.getpagesize() // 1024)
        adds = [record.calls for record in profiler.result().records if record.name == "aten::add"]
        print(json.dumps([adds, peaks_kib[1] - peaks_kib[0]]))
    """)
    adds, growth_kib = json.loads(printed)
    assert adds == [1_000_000]
    assert growth_kib < 1024
