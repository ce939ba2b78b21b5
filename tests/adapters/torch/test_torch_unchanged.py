"""Extra runs leave no trace, and say when they did not happen."""

import warnings
import weakref

import pytest

torch = pytest.importorskip("torch")

from torch.nn import functional  # noqa: E402

from opprof import profiler  # noqa: E402
from profiling import op_named, profiled  # noqa: E402

EXTRA = {"warmup": 2, "rerun": 8}


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("add_", lambda x: x.add_(x)),
        ("mul_", lambda x: x[:, 1].mul_(3)),
        ("add", lambda x: torch.add(x, 1, out=x)),
        ("index_put_", lambda x: x.index_put_((torch.tensor([0, 0]),), torch.tensor(1.0), accumulate=True)),
        ("_foreach_add_", lambda x: torch._foreach_add_([x[0], x[1]], 1)),
        ("native_batch_norm", lambda x: functional.batch_norm(x[2:], x[0], x[1], training=True)),
        ("uniform_", lambda x: x.uniform_()),
        ("normal_", lambda x: x.normal_(generator=torch.default_generator)),
    ],
)
def test_an_op_that_writes_is_rerun_on_scratch_memory(name, write):
    def outcome(run):
        torch.manual_seed(0)
        x = torch.arange(16.0).view(4, 4)
        return run(lambda: write(x)), (x.tolist(), x._version, torch.rand(1).item())

    profile, observed = outcome(lambda step: profiled(step, **EXTRA))
    assert observed == outcome(lambda step: step())[1]
    op = op_named(profile, f"aten::{name}")
    assert (op.calls, op.runs, op.once) == (1, 9, ())


@pytest.mark.parametrize(
    ("name", "function", "reason"),
    [
        ("native_dropout", lambda: torch.native_dropout(torch.ones(4), 0.5, True), "random"),
        ("t_", lambda: torch.ones(2, 3).t_(), "unsafe"),
        ("special_bessel_j0", lambda: torch.special.bessel_j0(torch.ones(4)), "unsafe"),
        ("neg", lambda: torch.eye(2).to_sparse().neg(), "operands"),
        ("neg_", lambda: torch.empty(2, 100_000)[:, 0].neg_(), "scratch"),
    ],
)
def test_a_call_that_ran_once_says_why(name, function, reason):
    op = op_named(profiled(function, **EXTRA), f"aten::{name}")
    assert (op.runs, op.once) == (1, (reason,))


def test_an_op_that_raises_is_counted_and_raises_the_same():
    a, b = torch.ones(2, 3), torch.ones(2, 3)
    with pytest.raises(RuntimeError) as expected:
        a @ b
    with profiler.profile(**EXTRA):
        with pytest.raises(RuntimeError) as raised:
            a @ b
        a + b
    assert str(raised.value) == str(expected.value)
    failed = op_named(profiler.result(), "aten::mm")
    assert (failed.calls, failed.flops, failed.counters["failed_calls"], failed.once) == (
        1,
        None,
        1,
        ("raised",),
    )
    assert op_named(profiler.result(), "aten::add").runs == 9


def warnings_of(function, **flags):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        profiled(function, **flags)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize("flags", [{"rerun": 1}, EXTRA])
def test_a_warning_comes_as_often_as_without_extra_runs(flags):
    def resizes():
        torch.add(torch.ones(3), 1, out=torch.ones(2))

    assert warnings_of(resizes, **flags) == warnings_of(resizes) != []


@pytest.mark.parametrize(
    ("flags", "function", "text"),
    [
        ({"rerun": 1}, lambda: torch.ones(2)[torch.ones(2, dtype=torch.uint8)], "uint8"),
        (EXTRA, lambda: torch.ones(2).index_reduce(0, torch.arange(2), torch.ones(2), "prod"), "beta"),
    ],
)
def test_a_warning_that_comes_once_in_a_process_is_not_used_up(flags, function, text):
    assert sum(text in message for message in warnings_of(function, **flags)) == 1


def test_hooks_and_the_graph_see_only_the_programs_call():
    packed = []
    x = torch.ones(3, requires_grad=True)
    with profiler.profile(**EXTRA), torch.autograd.graph.saved_tensors_hooks(packed.append, lambda _: x):
        first, second = x.sin(), x.cos()
    assert len(packed) == 2
    assert second.grad_fn._sequence_nr() == first.grad_fn._sequence_nr() + 1


def test_no_tensor_is_kept_alive():
    with profiler.profile(**EXTRA):
        x = torch.ones(3)
        y = x.sin().add_(x)
        references = [weakref.ref(x.untyped_storage()), weakref.ref(y.untyped_storage())]
        del x, y
        assert [reference() for reference in references] == [None, None]


def test_a_lazy_clone_stays_lazy():
    clone = torch.ones(3)._lazy_clone()
    profiled(clone.sin, **EXTRA)
    assert torch._C._is_cow_tensor(clone)


def test_torch_profiler_sees_only_the_programs_call():
    x = torch.ones(3)
    with torch.profiler.profile() as theirs:
        ours = profiled(x.sin, **EXTRA)
    assert [event.name for event in theirs.events()] == ["aten::sin"]
    assert op_named(ours, "aten::sin").runs == 9


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_trace_holds_only_the_programs_ops_and_is_seen_when_it_runs():
    x = torch.ones(3)
    with profiler.profile(**EXTRA):
        traced = torch.jit.trace(lambda a: a.sin() * a, x, check_trace=False)
    assert [node.kind() for node in traced.graph.nodes()] == ["aten::sin", "aten::mul"]
    product = op_named(profiled(lambda: traced(x), **EXTRA), "aten::mul")
    assert (product.bytes_in, product.runs) == (24, 9)


def test_mixed_sizes_keep_the_average_between_the_extremes():
    tensors = [torch.ones(size) for size in (1, 1000, 100_000)]
    op = op_named(profiled(lambda: [x + x for x in tensors], rerun=8), "aten::add")
    assert op.min_ns <= op.avg_ns <= op.max_ns
    assert (op.calls, op.runs) == (3, 27)


def test_nothing_stays_hooked():
    wait = torch.distributed.Work.wait
    x = torch.ones(1)
    with profiler.profile():
        assert torch.distributed.Work.wait is not wait
        profiler.pause()
        x.cos()
        profiler.resume()
        x.sin()
    x.tan()
    assert [op.name for op in profiler.result().ops] == ["aten::sin"]
    assert torch.distributed.Work.wait is wait
