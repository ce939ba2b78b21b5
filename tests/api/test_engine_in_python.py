"""An engine that is loaded into Python records into Python's session."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

from native_programs import c_api_options, compile_program, opprof_command
from opprof import profiler
from opprof.system.installed import installed
from profiling import op_named, profiled


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    library = tmp_path_factory.mktemp("plugin") / "plugin.so"
    compile_program(
        Path(__file__).with_name("plugin.cpp"), library, "-std=c++17", "-shared", "-fPIC", *c_api_options()
    )
    return ctypes.CDLL(str(library))


def test_its_ops_join_numpys_with_their_line_and_scope(plugin):
    values = np.ones(4)
    with profiler.profile(warmup=1, rerun=2), profiler.scope("python"):
        values + values
        assert plugin.step() == 103
    profile = profiler.result()
    step, add = op_named(profile, "step"), op_named(profile, "add")
    assert (step.calls, step.runs, step.bytes_in, step.bytes_out, step.flops) == (1, 3, 8, 4, 3)
    assert (step.library, add.library) == ("engine", "numpy")
    (record,) = step.records
    assert (record.scope, record.labels) == (("python", "engine"), {"layer": "7"})
    assert record.stack[0].line == add.records[0].stack[0].line + 1


def test_it_runs_once_and_unrecorded_while_the_profiler_is_off(plugin):
    with profiler.profile(rerun=2):
        profiler.pause()
        assert plugin.step() == 100
    assert plugin.step() == 100
    assert profiler.result().ops == ()


def test_an_exception_leaves_nothing_open(plugin):
    with profiler.profile(rerun=1):
        assert plugin.fail() == 1
        plugin.step()
    assert [(record.name, record.scope) for record in profiler.result().records] == [("step", ("engine",))]


def test_an_accelerators_time_is_kept_apart(plugin):
    profile = profiled(plugin.launch)
    kernel = op_named(profile, "kernel")
    assert (kernel.device, kernel.total_ns, kernel.flops) == ("npu:0", 1500, None)
    assert op_named(profile, "launch").relay


def test_every_function_of_the_header_is_exported_and_documented():
    header = Path(opprof_command("config", "--include-dir").stdout.strip(), "opprof.h").read_text()
    library = ctypes.CDLL(installed("libopprof.so"))
    guide = (Path(__file__).parents[2] / "docs/reference/c-api.md").read_text()
    names = re.findall(r"^OPPROF_EXPORT [^(;]*?(opprof_\w+)\(", header, re.MULTILINE)
    assert "opprof_begin" in names
    assert [name for name in names if not hasattr(library, name) or not re.search(rf"{name}\b", guide)] == []
    assert f"#define OPPROF_API_VERSION {library.opprof_api_version()}\n" in header


def test_config_needs_a_question():
    done = opprof_command("config")
    assert done.returncode == 2
    assert "--cmake-dir" in done.stderr
