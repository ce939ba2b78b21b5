import pytest

from profiling import output_of

pytest.importorskip("IPython")

SHELL = """
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config
from opprof import profiler

shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
shell.run_cell("%load_ext opprof\\nimport numpy as np\\nx = np.ones(100)")
"""


@pytest.fixture(autouse=True)
def own_ipython_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))


def test_the_magic_profiles_its_cell_and_shows_the_report():
    output = output_of(
        SHELL
        + """
shell.run_cell("%%opprof --rerun 3 --by line\\ny = 1\\ny = np.exp(x)  # in the cell")
(op,) = profiler.result().ops
print(op.name, op.runs, op.source.rpartition(":")[2], shell.user_ns["y"].shape)
print("in the cell" in profiler.result().to_html())
shell.run_cell("profiler_result = __import__('opprof').profiler.result(); profiler_result")
"""
    )
    assert "exp 4 3 (100,)\nTrue\n" in output
    assert output.count("TotalTime") == 2


def test_a_cell_that_raises_is_reported_and_still_fails():
    output = output_of(SHELL + 'print("success:", shell.run_cell("%%opprof\\nnp.exp(x)\\n1 / 0").success)')
    assert "TotalTime" in output
    assert "division by zero" in output
    assert "success: False" in output


def test_a_bad_option_is_named_and_the_cell_is_not_run():
    output = output_of(
        SHELL
        + """
import sys
sys.stderr = sys.stdout
shell.run_cell("%%opprof --rerun=-1\\nran = 1")
print("ran" in shell.user_ns)
"""
    )
    assert output == 'opprof: --rerun is "-1"; give a whole number from 0 up, or "auto".\nFalse\n'


def test_a_cell_that_awaits_is_refused_with_the_way_out():
    cell = "%%opprof\\nimport asyncio\\nawait asyncio.sleep(0)"
    assert "with profiler.profile()" in output_of(
        f'{SHELL}import sys; sys.stderr = sys.stdout; shell.run_cell("{cell}")'
    )
