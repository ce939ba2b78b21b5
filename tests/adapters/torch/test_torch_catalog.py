"""PyTorch's own sample inputs for several hundred ops.

Extra runs change nothing, and the results that are inferred for a recorded trace are the real ones.
"""

import itertools
import warnings

import pytest

torch = pytest.importorskip("torch")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils._pytree import tree_leaves  # noqa: E402
from torch_models import bits_of  # noqa: E402

from opprof import _native, profiler  # noqa: E402

pytestmark = pytest.mark.slow

SAMPLES_OF_EACH_OP = 4
# Their results are not initialised, or they need a GPU.
LEFT_OUT = ("empty", "resize", "as_strided", "jiterator")


@pytest.fixture(scope="module")
def catalog():
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return [
        op
        for op in op_db
        if op.supports_dtype(torch.float32, "cpu") and not any(word in op.name for word in LEFT_OUT)
    ]


def samples_of(op):
    torch.manual_seed(0)
    samples = op.sample_inputs("cpu", torch.float32, requires_grad=op.supports_autograd)
    return list(itertools.islice(samples, SAMPLES_OF_EACH_OP))


def forward_and_backward(op, sample):
    """All the tensors that the call could have changed or made."""
    arguments = tree_leaves((sample.input, sample.args, sample.kwargs))
    results = tree_leaves(op(sample.input, *sample.args, **sample.kwargs))
    tensors = [each for each in (*arguments, *results) if isinstance(each, torch.Tensor)]
    losses = [each.to_dense().abs().sum() for each in tensors if each.grad_fn is not None]
    leaves = [each for each in tensors if each.requires_grad and each.is_leaf]
    if losses and leaves:
        tensors += torch.autograd.grad(losses, leaves, allow_unused=True)
    return [each for each in tensors if each is not None]


def outcome_of(op, sample):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            tensors = forward_and_backward(op, sample)
        except (RuntimeError, AssertionError, TypeError, ValueError, IndexError) as error:
            return str(error)
    plain = (each.detach().to_dense().resolve_conj().resolve_neg().flatten() for each in tensors)
    values = [bits_of(each.clone(memory_format=torch.contiguous_format)).numpy().tobytes() for each in plain]
    return values, [each._version for each in tensors], torch.rand(1).item(), len(caught)


def test_extra_runs_change_nothing(catalog):
    def outcomes(op):
        return [outcome_of(op, sample) for sample in samples_of(op)]

    expected = list(map(outcomes, catalog))
    with profiler.profile(warmup=1, rerun=1):
        observed = list(map(outcomes, catalog))
    # A second plain run tells which ops warn only once, or are not deterministic.
    changed = [
        op.name
        for op, before, now in zip(catalog, expected, observed, strict=True)
        if now != before == outcomes(op)
    ]
    assert changed == []
    profile = profiler.result()
    assert [note for note in profile.notes if "left out" in note] == []
    assert len({record.name for record in profile.records if record.runs > record.calls}) > 250


def described(value):
    if isinstance(value, torch.Tensor):
        kind = "c" if value.is_complex() else "f" if value.is_floating_point() else "i"
        kind = "b" if value.dtype == torch.bool else kind
        return _native.AtenTensor(list(value.shape), value.element_size(), kind, list(value.stride()))
    if isinstance(value, list | tuple):
        return list(map(described, value))
    if isinstance(value, torch.dtype):
        return {torch.int64: 4, torch.float32: 6, torch.float64: 7}.get(value, ...)
    return value if value is None or isinstance(value, int | float) else ...


class Comparison(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.compared, self.wrong = set(), {}

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        schema, keywords = function._schema, keywords or {}
        rest = [keywords.get(each.name, each.default_value) for each in schema.arguments[len(arguments) :]]
        tensors = [each for each in tree_leaves((arguments, rest)) if isinstance(each, torch.Tensor)]
        # A result of another dtype than the operands' is inferred for copies alone.
        is_plain = all(each.layout == torch.strided for each in tensors) and keywords.get("dtype") is None
        if not _native.aten_has_model(schema.name) or not is_plain or schema.is_mutable:
            return function(*arguments, **keywords)
        inferred = _native.aten_cost(schema.name, described([*arguments, *rest])).get("bytes_out")
        results = function(*arguments, **keywords)
        actual = sum(
            each.nbytes for each in tree_leaves(results) if getattr(each, "layout", None) == torch.strided
        )
        if inferred and actual and "batch_norm" not in schema.name:
            self.compared.add(schema.name)
            if inferred != actual:
                self.wrong[str(function)] = (inferred, actual, [(each.shape, each.dtype) for each in tensors])
        return results


def test_inferred_results_have_the_size_of_the_real_ones(catalog):
    comparison = Comparison()
    for op in catalog:
        for sample in samples_of(op):
            with comparison:
                outcome_of(op, sample)
    assert comparison.wrong == {}
    assert len(comparison.compared) > 150
