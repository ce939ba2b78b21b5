"""`opprof report`, and how the command line ends."""

import os
import subprocess
import sys

import pytest

import opprof
from made_profiles import VERSION_1, printed
from opprof.cli import main
from opprof.cli.options import view_options
from opprof.profile import load

FILE = str(VERSION_1)


def test_it_prints_what_report_prints(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert main(["report", FILE, "--by", "op", "--sort", "inout", "--top", "3", "--hide-relay"]) == 0
    assert capsys.readouterr().out == printed(load(FILE), "InOut", by="op", top=3, hide_relay=True)
    assert main(["report", FILE, "--top", "all"]) == 0
    assert capsys.readouterr().out == printed(load(FILE), top=None)


def test_it_writes_the_format_of_the_extension(tmp_path, capsys):
    for name in ("out.md", "out.csv", "out.json"):
        assert main(["report", FILE, "--by", "line", "--sort", "Count", "-o", str(tmp_path / name)]) == 0
    lines = load(FILE).group_by("line")
    assert (tmp_path / "out.md").read_text("utf-8") == lines.to_markdown("Count")
    assert (tmp_path / "out.csv").read_text("utf-8") == lines.to_csv("Count")
    assert load(tmp_path / "out.json") == load(FILE)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("argv", "status", "phrase"),
    [
        ([], 2, "give a command"),
        (["report"], 2, "opprof report --help"),
        (["report", "no\nfile.json"], 1, "no\\nfile.json: cannot read it"),
        (["report", "none.json", "--sort", "x"], 2, "TotalTime, AvgTime"),
        (["report", "none.json", "--top", "-1"], 2, '--top is "-1"'),
        (["report", "none.json", "-o", "out.txt"], 2, ".json, .html, .md, .csv"),
        (["report", FILE, "--by", "x"], 2, "op, line, shape"),
    ],
)
def test_an_error_is_one_line(capsys, argv, status, phrase):
    assert main(argv) == status
    out, err = capsys.readouterr()
    assert (out, err[:8], err.count("\n")) == ("", "opprof: ", 1)
    assert phrase in err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(KeyboardInterrupt(), 130, "interrupted."), (OSError(28, "No space", "a"), 1, "a: No space.")],
)
def test_interrupts_and_system_errors(capsys, monkeypatch, error, status, message):
    def fail(*_):
        raise error

    monkeypatch.setattr(view_options, "print_view", fail)
    assert main(["report", FILE]) == status
    assert capsys.readouterr().err == f"opprof: {message}\n"


def test_version_and_help(capsys):
    assert (main(["--version"]), capsys.readouterr().out) == (0, f"opprof {opprof.__version__}\n")
    assert main(["report", "--help"]) == 0
    assert "--hide-relay" in capsys.readouterr().out


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        command = [sys.executable, "-m", "opprof", "report", FILE, "--top", "1"]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


def test_the_command_line_imports_nothing_heavy():
    code = "import sys, opprof.cli; print({'numpy', 'rich', 'pandas'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_details_prints_what_report_prints_with_details(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "160")
    assert main(["report", FILE, "--details"]) == 0
    assert (
        capsys.readouterr().out
        == printed(load(FILE), width=160, details=True)
        != printed(load(FILE), width=160)
    )
