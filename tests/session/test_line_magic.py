"""`%opprof`."""

import pytest

from profiling import output_of

pytest.importorskip("IPython")

SHELL = """
import sys
from IPython.core.interactiveshell import InteractiveShell
from opprof import profiler
sys.stderr = sys.stdout
shell = InteractiveShell.instance()
shell.run_cell("%load_ext opprof\\nimport numpy as np\\nx = np.ones(3)\\nruns = 3")
def run(cell):
    is_success = shell.run_cell(cell).success
    print("=>", is_success, [(op.name, op.runs, op.records[0].stack[0].text) for op in profiler.result().ops])
"""

CELLS = {
    "y = %opprof --rerun $runs --record-shape --by 'line' -x": "True [('negative', 4, '-x')]",
    "%opprof assert y[0]": "True [('getitem', 1, 'assert y[0]')]",
    "%opprof z = x + {'a': 1}['a']; runs": "True [('add', 1, \"z = x + {'a': 1}['a']; runs\")]",
    "def f(local):\n    %opprof local * 2\nf(z)": "True [('multiply', 1, 'local * 2')]",
    "%opprof np.exp(x), 1 / 0": "False [('exp', 1, 'np.exp(x), 1 / 0')]",
}


def test_a_line_is_profiled_and_gives_its_value(tmp_path):
    output = output_of(SHELL + f"for cell in {list(CELLS)}: run(cell)", env={"IPYTHONDIR": str(tmp_path)})
    assert [line[3:] for line in output.splitlines() if line.startswith("=> ")] == list(CELLS.values())
    assert (output.count("TotalTime"), "division by zero" in output) == (len(CELLS), True)


def test_a_mistake_is_named_and_nothing_runs(tmp_path):
    cells = ["%opprof --rerun=-1 print(1)", "%opprof --reruns print(1)", "%opprof --rerun 3"]
    output = output_of(
        SHELL + f"for cell in {cells}: shell.run_cell(cell)", env={"IPYTHONDIR": str(tmp_path)}
    )
    words = [line.split()[1:2] for line in output.splitlines()]
    assert words == [["--rerun"], ["unrecognized"], ["give"]], output
