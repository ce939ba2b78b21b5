"""The user's Python code that runs inside an op: hooks for saved tensors, and kernels."""

import pytest

torch = pytest.importorskip("torch")

from torch.utils.checkpoint import checkpoint  # noqa: E402

from opprof import profiler  # noqa: E402
from profiling import op_named, output_of  # noqa: E402

X = torch.ones(8, 8, requires_grad=True)


@pytest.mark.parametrize("flags", [{}, {"rerun": 2, "warmup": 1}])
def test_a_pack_hooks_ops_have_rows_and_the_op_around_them_no_rate(flags):
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda saved: saved.neg(), lambda packed: -packed)
    with profiler.profile(**flags), hooks:
        torch.mm(X, X)
        X + X
    profile = profiler.result()
    assert {op.name for op in profile.ops} == {"aten::mm", "aten::neg", "aten::add"}
    product, packing = op_named(profile, "aten::mm"), op_named(profile, "aten::neg")
    assert (product.relay, product.flops, packing.calls, packing.flops) == (True, None, 2, 2 * 64)
    assert product.total_ns >= packing.total_ns
    assert op_named(profile, "aten::add").flops == 64


def test_checkpointed_ops_keep_their_costs():
    with profiler.profile():
        checkpoint(lambda x: torch.mm(x, x).exp(), X, use_reentrant=False).sum().backward()
    products = [op for op in profiler.result().ops if op.name == "aten::mm"]
    # Forward, recomputed, and one for each gradient.
    assert sum(op.flops for op in products) == 4 * 2 * 8**3


@pytest.mark.filterwarnings("ignore:Warning only once")
def test_a_kernel_in_python_runs_once_for_as_long_as_it_is_registered():
    calls = []

    def kernel(x):
        calls.append(x)
        return x.clone()

    def reasons():
        with profiler.profile(rerun=3, warmup=1):
            torch.sinc(X.detach())
        return op_named(profiler.result(), "aten::sinc").once

    assert reasons() == ()
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("sinc", kernel, "CPU")
        assert (reasons(), len(calls)) == (("unsafe",), 1)
    assert reasons() == ()


@pytest.mark.filterwarnings("ignore:Warning only once")
def test_a_kernel_in_python_below_another_op_runs_once():
    calls, x = [], torch.ones(4, 4)

    def kernel(tensor):
        calls.append(1)
        return tensor

    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("exp_", kernel, "CPU")
        torch.logsumexp(x, 0)
        assert len(calls) == 1
        with profiler.profile(rerun=3, warmup=1):
            for _ in range(3):
                torch.logsumexp(x, 0)
                x.neg()
    profile = profiler.result()
    assert (len(calls), op_named(profile, "aten::logsumexp").once) == (1 + 3, ("unsafe",))
    # An op that was seen to reach no such kernel is run again from its second call on.
    assert op_named(profile, "aten::neg").runs == 1 + 2 * 4


WAITS_FOR_THE_GIL = """
    import threading, torch
    from opprof import profiler

    def kernel(x):
        if beside_thread:
            other = threading.Thread(target=int)
            other.start()
            other.join()
        return x.clone()

    x = torch.ones(8, 8)
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("sinc", kernel, "CPU")
        for beside_thread in (False, True):
            with profiler.profile():
                torch.sinc(x)
            (op,) = (op for op in profiler.result().ops if op.name == "aten::sinc")
            print(sum(record.counters.get("gil_calls", 0) for record in op.records))
"""


def test_a_wait_for_the_gil_is_marked():
    """The kernel takes the GIL back from a thread that has had it. A fresh process has no other thread."""
    assert output_of(WAITS_FOR_THE_GIL).split() == ["0", "1"]
