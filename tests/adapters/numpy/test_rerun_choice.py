"""Which calls are rerun, and the reason given for the others."""

import pytest
from op_costs import cost, op_of


@pytest.mark.parametrize(
    "statement",
    [
        "v + w",
        "v += w",
        "np.add(v, w, out=f, where=mask)",
        "np.add.at(v, picks, 1)",
        "np.add.reduceat(v, picks)",
        "m.sum(axis=0)",
        "m @ n",
        "np.einsum('ij,jk', m, n)",
        "np.linalg.eigh(s)",
        "np.fft.rfft(v)",
        "v.sort()",
        "v[picks]",
        "m[:, 1] = 0",
        "v.astype('f4')",
        "np.ones(3)",
        "np.concatenate([v, w])",
    ],
)
def test_a_rerun_adds_runs_and_no_calls_or_cost(statement):
    op = op_of(statement, warmup=2, rerun=3)
    assert (op.runs, op.once) == (4, ())
    assert cost(op) == cost(op_of(statement))


@pytest.mark.parametrize(
    ("statement", "setup", "reason"),
    [
        ("rng.normal(size=3)", "", "random"),
        ("np.median(v, overwrite_input=True)", "", "unsafe"),
        ("np.fromiter([1, 2], float)", "", "unsafe"),
        ("np.unravel_index(picks, (3, 4))", "", "unsafe"),
        ("a + a", "a = v.astype(object)", "operands"),
        ("a + a", "a = v.view(type('Tagged', (np.ndarray,), {}))", "operands"),
        ("np.array([0.0] * 2000)", "", "operands"),
        ("np.negative(a, out=b)", "a, b = v[1:], v[:-1]", "overlap"),
        ("np.add.at(a, [0], 1)", "a = np.zeros(1_000_000)", "scratch"),
        ("try: v + m\nexcept ValueError: pass", "", "raised"),
    ],
)
def test_the_reason_for_running_once(statement, setup, reason):
    op = op_of(statement, setup, rerun=3)
    assert (op.runs, op.once) == (1, (reason,))
