"""Hooks go in when CuPy is imported and come out at the stop; commands work on a GPU."""

import ctypes
import pickle
import re
import sys
import types

import pytest
from gpu_profiling import KERNEL_NS, doctors_findings

import opprof
from opprof import profiler
from profiling import op_named, output_of, profiled, run_python

pytestmark = pytest.mark.simulated_gpu

WORD = ctypes.sizeof(ctypes.c_void_p)
# Positions in CPython's structs, in words.
TP_AS_NUMBER, TP_AS_MAPPING, TP_CALL, M_ML, D_METHOD, ML_METH, NB_MATRIX_MULTIPLY = 12, 14, 16, 2, 5, 1, 34


def word(address, index):
    return ctypes.c_size_t.from_address(address + index * WORD).value


def insides_of(value):
    if isinstance(value, types.FunctionType):
        return value.__code__
    if isinstance(value, types.BuiltinFunctionType):
        return word(word(id(value), M_ML), ML_METH)
    if isinstance(value, types.MethodDescriptorType):
        return word(word(id(value), D_METHOD), ML_METH)
    if isinstance(value, type):
        members = vars(value).items()
        own = {name: (id(m), None if isinstance(m, type) else insides_of(m)) for name, m in members}
        return word(id(value), TP_CALL), own
    return None


def everything_in(cp):
    """Each function and class of each of CuPy's modules, down to its code or C pointer."""
    found = {
        (module_name, name): (id(value), insides_of(value))
        for module_name, module in list(sys.modules.items())
        if module_name.startswith("cupy")
        for name, value in list(vars(module).items())
        if callable(value)
    }
    found["indexing"] = [word(word(id(cp.ndarray), TP_AS_MAPPING), index) for index in range(3)]
    found["matmul"] = word(word(id(cp.ndarray), TP_AS_NUMBER), NB_MATRIX_MULTIPLY)
    return found


def differences(before, after):
    return {key for key in before if before[key] != after[key]}


def test_every_hook_comes_out(cp, gpu, a):
    a + a
    before = everything_in(cp)
    for _ in range(2):
        with profiler.profile():
            hooked = differences(before, everything_in(cp))
        assert {("cupy", "ufunc"), ("cupy", "ndarray"), ("cupy", "sort"), ("cupy", "RawKernel")} <= hooked
        assert differences(before, everything_in(cp)) == set()
    gpu.clear()
    a + a
    assert gpu.kinds() == ["launch"]


def test_the_first_start_leaves_no_trace_either():
    program = f"""
        import sys; sys.path[:0] = {sys.path!r}
        import cupy, test_cupy_attachment as test
        before = test.everything_in(cupy)
        test.profiled(lambda: None)
        print(test.differences(before, test.everything_in(cupy)))
    """
    assert output_of(program) == "set()\n"


def test_names_taken_before_the_start_are_seen(cp, a):
    exp, sort = cp.exp, cp.sort
    assert sorted(op.name for op in profiled(lambda: sort(exp(a) + a)).ops) == ["add", "exp", "sort"]


def test_a_method_taken_while_profiling_works_afterwards(gpu, names, a):
    with profiler.profile():
        get = a.get
        assert pickle.loads(pickle.dumps(a)).shape == a.shape
    gpu.clear()
    assert (get() == names["host"]).all()
    assert gpu.log("event") == []


def test_a_pause_records_nothing(gpu, a):
    with profiler.profile(rerun=2):
        profiler.pause()
        a + a
    assert (gpu.kinds("launch", "event"), profiler.result().ops) == (["launch"], ())


def test_an_unsupported_version_gets_one_message(cp, gpu, a, monkeypatch, capsys):
    monkeypatch.setattr(cp, "__version__", "99.0.0")
    before = everything_in(cp)
    with profiler.profile():
        assert differences(before, everything_in(cp)) == set()
        a + a
    (note,) = profiler.result().notes
    assert re.match(r"CuPy 99\.0\.0 is not supported .* opprof knows CuPy 13 and 14\.", note)
    assert (capsys.readouterr().err, gpu.kinds("launch", "event")) == (f"opprof: {note}\n", ["launch"])


def test_run_profiles_an_unmodified_program(tmp_path, device):
    program = tmp_path / "program.py"
    program.write_text(
        "import cupy\n"
        "import cupyx.scipy.fft\n"
        "a = cupy.empty((64, 64))\n"
        "cupyx.scipy.fft.fft(a + a)\n"
        "cupy.random.default_rng(1).random(100)\n"
    )
    done = run_python("-m", "opprof", "run", "--sync", "-o", tmp_path / "run.json", program)
    assert (done.returncode, f"on {device}" in done.stderr) == (0, True), done.stderr
    profile = opprof.load(tmp_path / "run.json")
    add = op_named(profile, "add")
    assert (add.device, add.total_ns, add.source) == (device, KERNEL_NS, f"{program}:4")
    assert {op_named(profile, name).device for name in ("fft.fft", "random.random")} == {device}


def test_a_start_touches_no_driver_and_an_exit_waits_for_the_device():
    program = """
        from gpu_simulator.control import SimulatedGpu
        import opprof, cupy
        print(SimulatedGpu().log())
        a = cupy.empty((64, 64))
        a + a
    """
    done = run_python("-c", re.sub(r"\n +", "\n", program), env={"PROFILER_ENABLE": "1"})
    assert (done.returncode, done.stdout) == (0, "[]\n")
    assert re.search(r"add f64 .* 100 µs", done.stderr)


def test_a_driver_that_does_not_start_gets_one_message(vendor):
    program = """
        import cupy, numpy
        from gpu_simulator.control import SimulatedGpu
        from opprof import profiler
        a = cupy.empty((64, 64))
        a + a
        SimulatedGpu().fail("init", 100, sticky=True)
        with profiler.profile(rerun=2):
            a + a, a + a, numpy.ones(3)
        print([op.name for op in profiler.result().ops], *profiler.result().notes)
    """
    assert re.fullmatch(r"\['ones'\] (cuda|hip): \S+ finds no device\. Calls .*\n", output_of(program))


def test_doctor(device, vendor):
    # The rate of an AMD GPU comes from a table, which has no simulated one.
    rated = ", rated at 1.02 TB/s" if vendor == "cuda" else ""
    findings = doctors_findings()
    for expected in (
        r"(CUDA|HIP) +lib\S+, version \d+\.\d+, 2 devices",
        rf"{device} +.*, 17.2 GB, L2 cache 4.19 MB{rated}\n",
        r"Can measure: time, Peek \(a large copy moved 200 GB/s\), flush_cache\.",
        rf"CuPy +14\..*\n +Its ops are profiled, on {device}\.",
    ):
        assert re.search(expected, findings), findings
