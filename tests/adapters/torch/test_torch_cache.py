"""PyTorch's ops in the cache model, against closed formulas."""

import pytest

torch = pytest.importorskip("torch")

from opprof import profiler  # noqa: E402

# L1 has 64 sets of 8 lines. PyTorch aligns a tensor to a line, which holds 16 floats.
GEOMETRY = "L1=32K/8,L2=0,line=64"
SIDE = 256
N = SIDE * SIDE
LINES = N // 16
A, B, OUT = (torch.ones(SIDE, SIDE) for _ in range(3))
ROW = torch.ones(SIDE)
MASK = torch.ones(SIDE, SIDE, dtype=torch.bool)
WHOLES = torch.ones(SIDE, SIDE, dtype=torch.int32)
EIGHT_ROWS = torch.arange(8) * 3
ONE_ROW = torch.zeros(8, dtype=torch.int64)


def counted(name, function, **flags):
    with profiler.profile(record_cache=True, cache_geometry=GEOMETRY, **flags):
        function()
    (op,) = (op for op in profiler.result().ops if op.name == f"aten::{name}")
    return op.counters.get("cache_accesses"), op.counters.get("cache_l1_misses", 0)


@pytest.mark.parametrize(
    ("name", "function", "accesses", "misses"),
    [
        ("add", lambda: A + B, 3 * N, 3 * LINES),
        ("add", lambda: torch.add(A, B, out=OUT), 3 * N, 3 * LINES),
        ("add", lambda: A + ROW, 3 * N, 2 * LINES + SIDE // 16),
        ("add", lambda: A.T + B.T, 3 * N, 3 * LINES),
        # A column's 256 lines fall in 4 sets, so each is gone before its next element is read.
        ("add", lambda: A + B.T, 3 * N, 2 * LINES + N),
        ("mul", lambda: A * 2, 2 * N, 2 * LINES),
        ("mul_", lambda: OUT.mul_(B), 3 * N, 2 * LINES),
        ("neg", lambda: -A[:, ::2], N, LINES + LINES // 2),
        ("gt", lambda: A > B, 3 * N, 2 * LINES + N // 64),
        ("where", lambda: torch.where(MASK, A, B), 4 * N, 3 * LINES + N // 64),
        ("max", lambda: torch.max(A, B), 3 * N, 3 * LINES),
        ("fill_", lambda: OUT.fill_(1), N, LINES),
        ("copy_", lambda: OUT.copy_(A), 2 * N, 2 * LINES),
        ("clone", A.clone, 2 * N, 2 * LINES),
        ("_to_copy", A.double, 2 * N, 3 * LINES),
        ("sum", A.sum, N + 1, LINES + 1),
        ("sum", lambda: A.sum(0), N + SIDE, LINES + SIDE // 16),
        ("mean", lambda: A.mean(-1, keepdim=True), N + SIDE, LINES + SIDE // 16),
        # Each of the four passes is larger than L1, and brings the result's four lines in again.
        ("amax", lambda: A.view(4, 64, SIDE).amax((0, 2)), N + 64, LINES + 4 * 4),
        ("index_select", lambda: A.index_select(0, EIGHT_ROWS), 8 + 16 * SIDE, 1 + 16 * SIDE // 16),
        ("embedding", lambda: torch.embedding(A, ONE_ROW.view(2, 4)), 8 + 16 * SIDE, 1 + 9 * SIDE // 16),
        ("t", A.t, 0, 0),
    ],
)
def test_accesses_and_misses(name, function, accesses, misses):
    assert counted(name, function) == (accesses, misses)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("mm", lambda: A @ B),
        ("cumsum", lambda: A.cumsum(0)),
        ("mse_loss", lambda: torch.nn.functional.mse_loss(A, B)),
        ("uniform_", lambda: torch.empty(8).uniform_()),
        ("copy_", lambda: OUT.copy_(A.T)),
        ("add", lambda: A + WHOLES),
        ("gt", lambda: WHOLES > 0.5),
        ("sum", WHOLES.sum),
        ("max", lambda: A.max(0)),
        ("neg", lambda: torch.empty(8, device="meta").neg()),
    ],
)
def test_other_loops_are_not_modelled(name, function):
    assert counted(name, function)[0] is None


def test_a_call_counts_once_however_often_it_is_run():
    assert counted("add", lambda: A + B, rerun=3) == (3 * N, 3 * LINES)


def test_indices_that_only_torchscript_holds_are_read():
    unit = torch.jit.CompilationUnit("def pick(table, rows):\n    return table.index_select(0, rows * 2)\n")
    assert counted("index_select", lambda: unit.pick(A, EIGHT_ROWS)) == (8 + 16 * SIDE, 1 + SIDE)


def test_nothing_is_counted_without_the_flag():
    with profiler.profile():
        A + B
    assert not any(name.startswith("cache_") for op in profiler.result().ops for name in op.counters)
