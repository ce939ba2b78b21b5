"""PyTorch's calls lead to the same findings as NumPy's. The evidence is recorded; the times are made up."""

import pytest

from made_limits import under_limits
from profiling import profiled

torch = pytest.importorskip("torch")


def findings_of(statement, ns_per_byte):
    square, huge = torch.ones(512, 512), torch.ones(2**23 + 1024)
    names = {
        "a": square,
        "b": square.clone(),
        "double": square.double(),
        "whole": square.long(),
        "huge": huge,
    }
    code = compile(f"for _ in range(4):\n    {statement}", "case.py", "exec")
    return under_limits(profiled(lambda: exec(code, {**names, "torch": torch})), ns_per_byte).findings()


@pytest.mark.parametrize(
    ("statement", "ns_per_byte", "kind", "op", "words"),
    [
        ("a + b.T", 1, "strided", "aten::add", ".contiguous()"),
        ("a * double", 1, "upcast", "aten::mul", ".float()"),
        ("whole @ whole", 10, "blas", "aten::mm", "torch.float64"),
        ("huge * huge + huge * 2", 0.1, "temporaries", "aten::", "torch.compile"),
        ("huge + 1", 0.1, "allocation", "aten::add", "out="),
        ("[row[:4] + 1 for row in a]", 1, "overhead", "aten::", "torch.compile"),
        ("a**5", 1, "power", "aten::pow", "x * x"),
    ],
)
def test_each_kind(statement, ns_per_byte, kind, op, words):
    (finding,) = findings_of(statement, ns_per_byte)
    assert (finding.kind, finding.source) == (kind, "case.py:2")
    assert finding.op.startswith(op)
    assert words in finding.advice


def test_well_written_code_gets_none():
    statement = "torch.add(a, b[0], out=a); torch.mm(a, b.T, out=b.new_empty(512, 512)); a.exp_(); a.sum(0)"
    assert findings_of(statement, 1) == []
