"""`opprof bandwidth FILE…`: the table, the plots, and what is refused."""

import io
import json
import re
import sys
from xml.etree import ElementTree

import pytest

import opprof
from opprof.cli import main
from opprof.cli.commands import measuring
from opprof.render.plots import bandwidth
from opprof.render.plots.canvas import plot_style

pytest.importorskip("matplotlib")

HOSTILE = "../$\\bad{$ <b>\x1b[2J"


def write(path, names):
    """At 1 KiB each moves 1 and 3 GB/s in its two repetitions, and twice that at 2 KiB."""
    entries = [
        {"name": f"{name}/log2(N):{power}", "real_time": time_ns, "bytes": 2**power}
        for name in names
        for power in (10, 11)
        for time_ns in (1024, 1024 / 3)
    ]
    path.write_text(json.dumps({"benchmarks": entries}))
    return str(path)


@pytest.fixture
def file(tmp_path):
    return write(tmp_path / "in.json", ["Comm_GPUToGPU/0/0", "Comm_GPUToGPU/0/1", "Comm_HostToGPU/0/0"])


def test_the_table(file, capsys):
    assert main(["bandwidth", file]) == 0
    assert capsys.readouterr().out.splitlines()[:5] == [
        "Comm_GPUToGPU: GB/s, mean ± standard deviation",
        " Size  GPU 0 to itself   GPU 0 to 1",
        "───────────────────────────────────",
        "1 KiB      2.00 ± 1.41  2.00 ± 1.41",
        "2 KiB      4.00 ± 2.83  4.00 ± 2.83",
    ]


@pytest.mark.parametrize("width", [30, 80, 160])
def test_the_table_fits_an_ascii_screen_and_loses_no_series(tmp_path, monkeypatch, width):
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setenv("COLUMNS", str(width))
    assert (
        main(["bandwidth", write(tmp_path / "in.json", [f"é\x1b/{'x' * n}" for n in range(1, 200, 9)])]) == 0
    )
    text = stream.buffer.getvalue().decode()
    assert max(map(len, text.splitlines())) <= width
    assert (text.count("4.00 +- 2.83"), "\x1b" in text) == (23, False)


def test_a_figure_has_a_line_with_error_bars_for_each_pair_on_a_log_axis(file):
    sweep = opprof.load_sweep(file)
    with plot_style():
        (axes,) = bandwidth._figure(sweep, [sweep.by_pattern()["Comm_GPUToGPU"]]).axes
    assert axes.get_xscale() == "log"
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["GPU 0 to itself", "GPU 0 to 1"]
    line, _, (bars,) = axes.containers[1]
    assert line.get_xydata().ravel().tolist() == pytest.approx([1024, 2, 2048, 4])
    assert bars.get_segments()[0][:, 1].tolist() == pytest.approx([2 - 2**0.5, 2 + 2**0.5])


def test_each_format_holds_every_pattern(file, tmp_path):
    outputs = [tmp_path / name for name in ("a.pdf", "a.PNG", "a.svg")]
    assert main(["bandwidth", file, *(f"-o{path}" for path in outputs)]) == 0
    assert len(re.findall(rb"/Type /Page\b", outputs[0].read_bytes())) == 2
    assert outputs[1].read_bytes().startswith(b"\x89PNG")
    assert {"Comm_GPUToGPU", "Comm_HostToGPU"} <= set(ElementTree.parse(outputs[2]).getroot().itertext())


def test_a_folder_gets_a_file_for_each_pattern_and_names_stay_text(tmp_path):
    file = write(tmp_path / "in.json", ["a b/_hidden", "A-B/" + HOSTILE.replace("/", "")])
    assert main(["bandwidth", file, "-o", str(tmp_path / "new/plots"), "--format", "SVG"]) == 0
    first, second = tmp_path / "new/plots/a-b.svg", tmp_path / "new/plots/A-B-1.svg"
    assert {*first.parent.iterdir()} == {first, second}
    assert " _hidden" in ElementTree.parse(first).getroot().itertext()
    assert "..$\\bad{$ <b>\\x1b[2J" in ElementTree.parse(second).getroot().itertext()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("absent.json", 1, "absent.json: cannot read it"),
        ("other.json", 1, "not Google Benchmark JSON"),
        ("empty", 1, "holds no .json file of benchmarks"),
        ("times.json -o out.pdf", 1, "no bandwidth to plot"),
        ("in.json -o in.json", 2, "one of .pdf, .png, .svg"),
        ("in.json --quick", 2, "are for measuring"),
        ("in.json -o out.pdf --format png", 2, "--format is for a folder"),
        ("-o out.jpg", 2, "one of .json, .pdf"),
        ("-o absent/out.json", 1, "there is no folder"),
        ("--seconds nan", 2, "not a number of seconds"),
        ("--device tpu", 2, "give cpu, cuda, hip"),
        ("--device cuda:999", 1, "cannot measure cuda:999"),
    ],
)
def test_bad_input_is_refused_before_any_sweep(
    file, tmp_path, monkeypatch, capsys, arguments, status, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(measuring, "sweep_cpu", None)
    (tmp_path / "empty").mkdir()
    (tmp_path / "other.json").write_text('{"format": "opprof"}')
    (tmp_path / "times.json").write_text('{"benchmarks": [{"name": "p", "real_time": 1}]}')
    before = sorted(tmp_path.iterdir())
    assert main(["bandwidth", *arguments.split()]) == status
    assert message in capsys.readouterr().err
    assert sorted(tmp_path.iterdir()) == before


def test_without_matplotlib_only_a_plot_is_refused(file, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["bandwidth", file]) == 0
    assert main(["bandwidth", file, "-o", str(tmp_path / "a.pdf")]) == 1
    assert 'pip install ".[plot]"' in capsys.readouterr().err
