"""Inductor's kernels, graph breaks and recompilations."""

import importlib
import sys

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch_models import totals  # noqa: E402

from opprof import profiler  # noqa: E402
from opprof.adapters.torch import inductor  # noqa: E402
from profiling import profiled  # noqa: E402


@pytest.fixture(autouse=True)
def nothing_compiled():
    torch._dynamo.reset()


def line_of(function, offset=0):
    return function.__code__.co_firstlineno + offset


def test_a_graph_break_and_a_recompilation_are_noted_with_their_lines():
    def step(x):
        y = x.sin()
        torch._dynamo.graph_break()
        return y.cos()

    compiled = torch.compile(step, backend="eager", dynamic=False)
    profile = profiled(lambda: [compiled(torch.ones(size)) for size in (4, 8, 8)])
    notes = "\n".join(profile.notes)
    assert notes.count(f"broke its graph at test_torch_compile.py:{line_of(step, 2)}: ") == 1
    assert f"compiled step (test_torch_compile.py:{line_of(step)}) again: " in notes
    assert "expected 4, actual 8" in notes
    calls = totals(profile, "calls")
    assert (calls["torch.compile"], calls["torch.compile (again)"]) == (2, 2)

    # They are not the next profile's.
    later = profiled(lambda: torch.compile(lambda x: x.tan(), backend="eager")(torch.ones(2)))
    assert [note for note in later.notes if "torch.compile" in note] == []


def test_a_kernel_does_not_get_the_node_of_the_op_after_it():
    code = [
        "def call(args):",
        "    extern_kernels.mm(a, b, out=buf0)",
        "    buf1 = empty_strided_cpu((4,), (1,), torch.float32)",
        "    buf2 = empty_strided_cpu((4,), (1,), torch.float32)",
        "    cpp_fused_sin_0(buf0, buf1, buf2)",
        "    buf3 = torch.ops.aten.sort.default(buf2)",
    ]
    assert list(inductor._nodes_of_work(code, [2, 3, 4, 5])) == [(2, [0]), (5, [1, 2]), (6, [3])]


@pytest.mark.parametrize("root", ["L['self']", "L['args'][0]"])
def test_dynamos_expressions_become_the_names_that_layers_have_uncompiled(root):
    block = f"{root}._modules['h']._modules['0']"
    stack = {"a": (block, nn.Sequential), "b": (f"{block}.attn", "torch.nn.modules.linear.Linear")}
    assert inductor._layers_of({"nn_module_stack": stack}) == [("h.0", "Sequential"), ("attn", "Linear")]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.act = nn.Linear(8, 8), nn.GELU()

    def forward(self, x):
        x = self.up(x)
        return self.act(x)


@pytest.mark.slow
def test_inductors_kernels_have_rows_lines_and_layers(tmp_path, monkeypatch, request):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(inductor, "cache_folder", lambda: str(tmp_path))
    # monkeypatch would undo this by deleting the option.
    one_thread = importlib.import_module("torch._inductor.config").patch(compile_threads=1)
    one_thread.__enter__()
    request.addfinalizer(lambda: one_thread.__exit__(None, None, None))
    model, x = nn.Sequential(Block(), Block()), torch.randn(4, 8)

    def places(**flags):
        compiled = torch.compile(model)
        with profiler.profile(**flags), torch.no_grad():
            results = [compiled(x) for _ in range(3)]
        with torch.no_grad():
            assert all(torch.equal(result, compiled(x)) for result in results)
        return sorted(
            (record.scope[-2:], record.name[:9], record.source, record.labels["module"], record.calls)
            for record in profiler.result().records
            if record.name.startswith(("cpp_fused", "aten::addmm"))
        )

    expected = [
        ((block, layer), name, f"{__file__}:{line_of(Block.forward, offset)}", kind, 3)
        for block in "01"
        for layer, name, offset, kind in [("act", "cpp_fused", 2, "GELU"), ("up", "aten::add", 1, "Linear")]
    ]
    assert places(rerun=2) == expected

    # The same from Inductor's cache on disk.
    torch._dynamo.reset()
    code_cache = sys.modules[inductor.CODE_CACHE_MODULE].PyCodeCache
    kernels = [
        each for module in code_cache.modules for name, each in vars(module).items() if "cpp_f" in name
    ]
    assert {kernel.__name__ for kernel in kernels} == {"kernel"}
    code_cache.cache_clear()
    assert places() == expected
