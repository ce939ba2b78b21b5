"""A small call's figures are remembered. Each must be what the same call gets when it is worked out."""

import pytest

torch = pytest.importorskip("torch")

from opprof import profiler  # noqa: E402

LINE = torch.ones(16)
SQUARE = torch.ones(4, 4)
WHOLES = torch.ones(8, dtype=torch.int64)


def divide_with_default(dtype):
    torch.set_default_dtype(dtype)
    try:
        return WHOLES / WHOLES
    finally:
        torch.set_default_dtype(torch.float32)


def select(index):
    try:
        return torch.index_select(LINE, 0, torch.tensor([index]))
    except IndexError:
        return None


def in_autocast(is_enabled):
    with torch.autocast("cpu", enabled=is_enabled):
        return torch.mm(SQUARE, SQUARE)


CASES = {
    "overlap": (lambda at: LINE[:8] + LINE[at : at + 8], [0, 8, 2, 4]),
    "dtype": (lambda dtype: LINE.to(dtype).neg(), [torch.int32, torch.float32, torch.float64]),
    "strides": (lambda other: SQUARE + other, [SQUARE.clone(), SQUARE.clone().T, LINE[:4].expand(4, 4)]),
    "shape": (lambda rows: torch.mm(LINE.view(rows, -1), LINE.view(-1, rows)), [2, 4, 8]),
    "number": (lambda alpha: torch.add(LINE, LINE, alpha=alpha), [1, 2, 1.0, 0.5]),
    "wrapped number": (lambda number: WHOLES * number, [2, 2.5, True, 1j]),
    "axes": (lambda axes: LINE.view(2, 8).sum(axes), [(0,), (1,), (0, 1)]),
    "values": (lambda count: (torch.arange(16) < count).nonzero(), [3, 5, 0]),
    "default dtype": (divide_with_default, [torch.float32, torch.float64]),
    "failure": (select, [0, 99]),
    "autocast": (in_autocast, [False, True]),
    "device": (lambda device: torch.empty(4, device=device).neg(), ["cpu", "meta"]),
}


def shapes(op):
    return sorted((share.shape, share.count) for share in op.shapes)


def figures(function, variants, **flags):
    with profiler.profile(record_shape=True, **flags):
        for variant in [*variants, *variants]:
            for _ in range(3):
                function(variant)
    return sorted(
        repr((op.name, op.dtypes, shapes(op), op.layout, op.calls, op.bytes_in, op.bytes_out, op.flops))
        for op in profiler.result().ops
        if op.name.startswith("aten::")
    )


@pytest.mark.parametrize("case", CASES)
def test_calls_that_differ_in_one_thing_keep_their_own_figures(case):
    # Nothing is remembered under record_cache.
    assert figures(*CASES[case]) == figures(*CASES[case], record_cache=True) != []


def test_bytes_that_operands_share_count_once_in_each_call():
    pairs = [(LINE[:8], LINE[at : at + 8]) for at in (8, 8, 0, 0, 2, 2, 8)]
    with profiler.profile():
        for left, right in pairs:
            left + right
    assert sum(op.bytes_in for op in profiler.result().ops) == 4 * (3 * 16 + 2 * 8 + 2 * 10)


class Wrapped(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        with torch.profiler.record_function("range"):
            x = self.inner(x)
        return self.inner(x) + torch.tensor([1.0])


def test_a_repeated_model_has_the_records_of_one_that_is_described_each_time():
    model = Wrapped(Wrapped(torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU())))
    optimizer = torch.optim.Adam(model.parameters())

    def records(**flags):
        with profiler.profile(record_shape=True, stack_depth=3, **flags):
            for step in range(6):
                with profiler.scope(f"part {step % 2}"):
                    optimizer.zero_grad()
                    model(torch.ones(2, 1 + step % 3 // 2, 64)).sum().backward()
                    optimizer.step()
        return sorted(
            repr((r.name, r.stack[:1], r.scope, sorted(r.labels.items()), r.shape, r.relay, r.calls, r.flops))
            for r in profiler.result().records
        )

    records()
    assert records() == records(record_cache=True)


def test_a_repeated_relay_holds_its_childrens_time():
    weight, x = torch.ones(64, 64), torch.ones(2, 3, 64)
    with profiler.profile():
        for _ in range(20):
            torch.nn.functional.linear(x, weight)
    ops = profiler.result().ops
    (linear,) = (op for op in ops if op.name == "aten::linear")
    assert (linear.calls, linear.total_ns) == (20, sum(op.self_ns for op in ops))


def test_a_layer_at_a_dead_layers_address_has_its_own_class():
    x = torch.ones(4)
    with profiler.profile():
        for kind in [torch.nn.Tanh, torch.nn.Sigmoid] * 20:
            torch.nn.Sequential(kind())(x)
    found = {(r.name, r.labels["module"], r.scope, r.calls) for r in profiler.result().records}
    assert found == {
        ("aten::tanh", "Tanh", ("Sequential", "0"), 20),
        ("aten::sigmoid", "Sigmoid", ("Sequential", "0"), 20),
    }


def test_more_different_calls_than_the_cache_holds():
    with profiler.profile():
        for _ in range(2):
            for number in range(40_000):
                LINE.add(number)
    assert sum(op.calls for op in profiler.result().ops if op.name == "aten::add") == 80_000


def test_torch_tensor_has_the_layer_and_the_phase():
    with profiler.profile():
        Wrapped(torch.nn.Identity())(LINE)
    (record,) = (record for record in profiler.result().records if record.name == "torch.tensor")
    assert (record.scope, record.labels) == (("Wrapped",), {"phase": "forward", "module": "Wrapped"})
