"""The page shows a file only if it is the one that ran."""

import json
import os
import runpy

import pytest

import opprof
from opprof import profiler

# The profile itself has the text of the lines that took time. The others can come only from the file.
PROGRAM = "import numpy as np\n# the line above\nnp.ones(3)\n"


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "program.py"
    path.write_text(PROGRAM)
    os.utime(path, (1e9, 1e9))
    with profiler.profile():
        runpy.run_path(str(path))
    return path


def edited(change):
    document = json.loads(profiler.result().to_json())
    change(document)
    return opprof.Profile.from_json(json.dumps(document))


def test_an_unchanged_file_is_shown(script):
    assert "the line above" in profiler.result().to_html()


def test_a_file_that_changed_since_is_not(script):
    script.write_text("# a new first line\n" + PROGRAM)
    # Before the profile began, but perhaps after the module was loaded.
    edited_s = profiler.result().meta["began_at_unix_ns"] / 1e9 - 0.001
    os.utime(script, (edited_s, edited_s))
    assert "the line above" not in profiler.result().to_html()


def test_another_hosts_file_is_not(script):
    assert "the line above" not in edited(lambda document: document["meta"].update(host="other")).to_html()


def test_a_file_that_is_no_source_is_not(script):
    notes = script.rename(script.with_suffix(".txt"))
    script.symlink_to(notes)
    assert "the line above" not in profiler.result().to_html()


def test_a_touched_file_is_named_in_a_note_and_keeps_its_timed_lines(script, show):
    profile = profiler.result()
    script.touch()
    page = show(profile)
    assert (
        "program.py: the file has changed since the run began" in page.locator("#source .note").inner_text()
    )
    assert "np.ones(3)" in page.locator("#source").text_content()
