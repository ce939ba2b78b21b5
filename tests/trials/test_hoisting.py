"""Which loops an estimate's one-off statement is put before."""

import ast

import pytest

from opprof.analysis.fixes.pasting import Placement
from opprof.model.rewrite import Rewrite

NESTED = """import numpy as np
for epoch in range(3):
    {}
    for t in range(9):
        y = mine(np.searchsorted(table, t))
"""
COMPREHENSION = """import numpy as np
for epoch in range(3):
    {}
    pass
    y = [np.searchsorted(table, t) for t in range(9)]
"""


@pytest.mark.parametrize(
    ("program", "neighbour", "lines"),
    [
        (NESTED, "print(np.sum(y))", [4, 2]),
        (NESTED, "table[0] = 1", [4]),
        (NESTED, "optimizer.step()", [4]),
        (NESTED, "count = update(epoch, table)", [4]),
        (NESTED, "old = table.add_(1)", [4]),
        (COMPREHENSION, "results.append(1)", [2]),
        (COMPREHENSION, "optimizer.step()", []),
    ],
)
def test_it_leaves_no_loop_that_may_change_what_it_reads(program, neighbour, lines):
    text = program.format(neighbour)
    placement = Placement(Rewrite(5, 5, "y = 0", "native = table.astype(int)"), text, ast.parse(text))
    assert [loop.lineno for loop in placement.loops_to_leave()] == lines
