"""Sweeps of the real llama-bench, held against its own account of each test."""

import json
import re
import shlex
from pathlib import Path

import pytest

import opprof
from gguf_models import TINY, write_model
from native_programs import opprof_command, run_plain, run_profiled
from opprof.analysis.configurations import parts_of
from opprof.analysis.graphs import graph_totals
from opprof.model.about import about_of

PASSIVE = {"OMP_WAIT_POLICY": "passive"}


@pytest.fixture(scope="module")
def sweep(llama, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    other = write_model(folder / model.name, TINY._replace(layers=1))
    options = "-t 1-2 -p 5 -n 3 -r 2 -o json --hf-token hunter2"
    command = [llama / "bin/llama-bench", "-m", f"{model},{other}", *options.split()]
    done, profile = run_profiled(folder, command, "--record-memory", env=PASSIVE)
    return json.loads(done.stdout), profile, folder / "run.json"


def name_of(test):
    lengths = "+".join(
        f"{sign}{test[key]}" for sign, key in (("pp", "n_prompt"), ("tg", "n_gen")) if test[key]
    )
    return lengths + (f" @ d{test['n_depth']}" if test["n_depth"] else "")


def assert_agree(tests, profile, options=()):
    """Each row of llama-bench has its own tokens, and a time that lies inside what llama-bench measured."""
    for test in tests:
        kept = profile.where(model=test["model_filename"], threads=test["n_threads"], test=name_of(test))
        settings = {name: str(int(test[name])) for name in options}
        totals = {
            part.phase: graph_totals(part.contents)
            for part in parts_of(kept.contents)
            if part.settings and settings.items() <= part.settings.items()
        }
        runs = len(test["samples_ns"])
        tokens = {"prompt": runs * test["n_prompt"], "generation": runs * test["n_gen"]}
        assert {phase: some.tokens for phase, some in totals.items()} == {
            p: n for p, n in tokens.items() if n
        }
        assert sum(some.timed_ns for some in totals.values()) < 1.001 * sum(test["samples_ns"])
        assert all(some.timed_ns > some.wall_ns > some.node_ns > 0 for some in totals.values())


def test_each_configuration_is_kept_apart(sweep):
    tests, profile, _ = sweep
    assert len(tests) == 8
    assert_agree(tests, profile)
    assert graph_totals(profile.where(phase="warm-up").contents).tokens == 4 * (5 + 1)
    assert graph_totals(profile.where(phase="generation").contents).tokens_per_second is None


def test_depths_and_options_are_followed(llama, model, tmp_path):
    options = "-t 1 -fa 0,1 -p 3 -n 2 -pg 2,2 -d 0,3 -ub 1-2*2 -r 2 -o json"
    done, profile = run_profiled(tmp_path, [llama / "bin/llama-bench", "-m", model, *options.split()])
    tests = json.loads(done.stdout)
    assert len(tests) == 24
    assert_agree(tests, profile, ("flash_attn", "n_ubatch"))
    for part in parts_of(profile.contents):
        if part.settings:
            names = {record.name for record in part.contents.records}
            assert ("FLASH_ATTN_EXT" in names) == (part.settings["flash_attn"] == "1")
    assert not profile.notes


def test_tests_that_cannot_be_worked_out_are_numbered(llama, model, tmp_path):
    # llama-bench reads the 1 and ignores the rest, which stands in for an option that a later one sweeps.
    options = "-t 1 -p 2,4 -n 0 -r 1,2"
    _, profile = run_profiled(tmp_path, [llama / "bin/llama-bench", "-m", model, *options.split()])
    tokens = {
        p.settings["test"]: graph_totals(p.contents).tokens for p in parts_of(profile.contents) if p.settings
    }
    assert tokens == {"test 1": 2, "test 2": 4}
    assert "numbered" in profile.notes[0]


def test_the_head_says_what_was_run(sweep, llama):
    tests, profile, path = sweep
    about = about_of(profile.where(phase="prompt").contents)
    for text, test in zip(about["Model"], (tests[0], tests[-1]), strict=True):
        size = f"{test['model_n_params'] / 1e3:.3g}K parameters, {test['model_size'] / 1e3:.3g} kB"
        assert text == f"{test['model_filename']}: llama Q8_0, {size}"
    assert tests[0]["build_commit"] in about["Build"][0]
    assert about["CPU"][0] in tests[0]["cpu_info"]
    words = shlex.split(*about["Command"])
    assert (words[0], words[-4:]) == (str(llama / "bin/llama-bench"), ["-o", "json", "--hf-token", "HIDDEN"])
    assert "hunter2" not in path.read_text()


def test_every_quantisation_has_llama_cpps_name(llama):
    source = (Path(__file__).parents[3] / "csrc/adapters/ggml/model_files.cpp").read_text()
    ours = re.findall(r'"(\w*)"', source.partition("kFileTypes{")[2].partition("}")[0])
    header = (llama / "include/llama.h").read_text()
    theirs = re.findall(r"^ +LLAMA_FTYPE_(?:ALL|MOSTLY)_(\w+) += (\d+)", header, re.MULTILINE)
    assert {number: name for number, name in enumerate(ours) if name} == {int(n): name for name, n in theirs}


def test_a_model_in_several_files_is_one(llama, model, tmp_path):
    run_plain([llama / "bin/llama-gguf-split", "--split-max-tensors", 12, model, tmp_path / "part"])
    first = tmp_path / "part-00001-of-00002.gguf"
    # A copy of llama-bench under another name is followed too.
    (tmp_path / "llama-bench-master").symlink_to(llama / "bin/llama-bench")
    options = "-t 1 -p 0 -n 1 -r 1 -mmp 0 -o json"
    done, profile = run_profiled(tmp_path, [tmp_path / "llama-bench-master", "-m", first, *options.split()])
    (test,) = json.loads(done.stdout)
    assert_agree([test], profile)
    (text,) = about_of(profile.contents)["Model"]
    assert text.startswith(f"{first}: llama Q8_0, {test['model_n_params'] / 1e3:.3g}K parameters")


@pytest.mark.parametrize("width", [80, 160])
def test_the_report_has_a_speed_for_each_test_in_order(sweep, width):
    tests, _, path = sweep
    text = opprof_command("report", path, env={"COLUMNS": str(width)}).stdout
    assert max(map(len, text.splitlines())) <= width
    rows = re.findall(r"^(?:prompt|generation) +\S+ +(\w+) +(\d) ", text, re.MULTILINE)
    assert rows == [(name_of(test), str(test["n_threads"])) for test in tests]
    assert text.count("tokens/s)") == len(tests)


def test_the_markdown_is_fit_for_a_pull_request(sweep):
    text = sweep[1].to_markdown()
    assert re.findall(r"^- \*\*(\w+):", text, re.MULTILINE)[:3] == ["Model", "Build", "CPU"]
    assert "**Command:**" in text
    assert text.count("<details>") == text.count("</details>") == 8
    for by in (text, sweep[1].group_by("node").to_markdown()):
        assert max(line.count(" | ") + 1 for line in by.splitlines()) <= 10


def test_where_keeps_one_configuration(sweep):
    tests, _, path = sweep
    selection = [f"--where=model={tests[0]['model_filename']}", "--where=threads=2", "--phase=generation"]
    assert re.findall(r"Graphs +(\d+)", opprof_command("report", path, *selection).stdout) == ["6"]
    refused = opprof_command("report", path, "--where", "threads=3")
    assert refused.returncode == 2 and "give one of" in refused.stderr


def test_each_buffer_of_a_sweep_has_a_name_of_its_own(sweep):
    names = [buffer.name for buffer in opprof.load_allocations(sweep[2]).buffers]
    assert len(set(names)) == len(names)
    assert {f"CPU {kind} (test {n})" for kind in ("KV cache", "compute") for n in range(1, 9)} <= set(names)
    assert sum("weights" in name for name in names) >= 2


@pytest.mark.slow
def test_a_long_sweep_loses_detail_but_no_configuration(llama, tmp_path):
    deep = write_model(tmp_path / "deep.gguf", TINY._replace(layers=100))
    options = "-t 1 -p 0 -n 1 --poll 1-30 -r 1 -o json"
    done, profile = run_profiled(
        tmp_path, [llama / "bin/llama-bench", "-m", deep, *options.split()], "--quiet"
    )
    parts = [part.contents for part in parts_of(profile.contents) if part.settings]
    assert len(parts) == len(json.loads(done.stdout)) == 30
    assert len({sum(record.calls for record in part.records) for part in parts}) == 1
    first, last = (
        {name for record in part.records for name in record.labels} for part in (parts[0], parts[-1])
    )
    assert {"node", "layer", "block"} <= first and {"node", "layer", "block"} & last == {"block"}
    assert not profile.contents.session.lost
