"""Loading opprof does not decide which C++ runtime the program gets."""

import json
import subprocess
import sys

import pytest

LOADED = """
import json, re
maps = open("/proc/self/maps").read()
print(json.dumps(sorted(set(re.findall(r"/\\S*/lib(?:stdc\\+\\+|gcc_s)\\.so\\S*", maps)))))
"""
START = "from opprof import profiler; profiler.start()\n"


def runtimes_after(program):
    run = subprocess.run([sys.executable, "-c", program + LOADED], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def test_starting_loads_no_libstdcxx():
    added = set(runtimes_after(START)) - set(runtimes_after(""))
    assert [path for path in added if "libstdc++" in path] == []


def test_pytorch_gets_the_runtime_that_it_gets_alone():
    pytest.importorskip("torch")
    program = "import torch; torch.ones(3) + 1\n"
    recorded = "assert 'aten::add' in {op.name for op in profiler.result().ops}\n"
    assert runtimes_after(START + program + recorded) == runtimes_after(program) != []
