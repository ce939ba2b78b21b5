"""The sweep of GPU copies, on the simulated runtime: its figures are the simulator's settings."""

import json
import os
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from gpu_simulator import places

import opprof
from opprof import machine
from opprof.cli import main
from opprof.cli.commands import measuring
from opprof.machine.gpu_sweep import Gpu, sweep_gpus
from opprof.machine.plan import FULL, QUICK

RATE = 2e9
SMALL = replace(FULL, most_bytes=16 << 10, sample_ns=10_000, gpu_seconds=1e4)
simulated = pytest.mark.simulated_gpu


@pytest.fixture
def names(vendor, gpu, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("OPPROF_LIMITS", "on")
    monkeypatch.setattr(measuring, "FULL", SMALL)
    monkeypatch.setattr(machine, "QUICK", replace(QUICK, most_bytes=16 << 10, gpu_seconds=1e4))
    gpu.set_bandwidth(RATE)
    return [f"{'cuda' if vendor == 'cuda' else 'hip'}:{ordinal}" for ordinal in range(2)]


def held(gpu):
    made, freed = len(gpu.log("malloc", "host_malloc")), len(gpu.log("free", "host_free"))
    failed = sum(call.status != 0 for call in gpu.log("malloc", "host_malloc"))
    return made - failed - freed, gpu.live_events, gpu.live_streams


@simulated
def test_every_route_is_swept_and_all_is_given_back(gpu, names, tmp_path, capsys):
    before = held(gpu)
    assert main(["bandwidth", "--device", names[0][:-2], "-o", str(tmp_path / "gpu.json")]) == 0
    assert held(gpu) == before
    assert {call.status for call in gpu.log()} == {0}
    sweep = opprof.load_sweep(tmp_path / "gpu.json")
    managed = ("_managed", "_managed_prefetch")
    expected = set()
    for one, other in (names, names[::-1]):
        for suffix in ("_pageable", "_pinned", *managed):
            expected |= {f"host_to_device{suffix}/cpu/{one}", f"device_to_host{suffix}/{one}/cpu"}
        for suffix in ("", *managed):
            expected |= {f"device_to_device{suffix}/{one}/{one}", f"peer{suffix}/{one}/{other}"}
    assert {series.name for series in sweep.series} == expected
    for series in sweep.series:
        assert [(p.bytes, p.repetitions) for p in series.points] == [(4096, 5), (8192, 5), (16384, 5)]
        # The host's own clock times its reading of managed memory. A prefetch takes as long as a copy.
        if not series.pattern.startswith("device_to_host_managed"):
            rate = RATE / 2 if series.pattern.endswith("prefetch") else RATE
            assert [p.mean_bytes_per_second for p in series.points] == pytest.approx([rate] * 3, rel=1e-3)
    assert f"{names[0]} to {names[1]}" in capsys.readouterr().out
    assert sweep.limits.of(names[1]).bytes_per_second("copy", 8192) == 2 * RATE


@simulated
def test_managed_pages_go_back_to_the_source_before_each_timed_copy(gpu, names):
    first, second = map(Gpu.named, names)
    effort = opprof._native.ProbeEffort(1, 1, 1, True)
    for memory, timed in (("managed", ["copy"]), ("prefetched", ["prefetch to 1", "copy"])):
        gpu.clear()
        memory = getattr(opprof._native.ProbeMemory, memory)
        opprof._native.probe_transfer(first.driver, first.ordinal, second.ordinal, memory, 4096, effort)
        calls = gpu.log("memcpy", "event_record")
        steps = ["event" if call.kind == "event_record" else call.name or "copy" for call in calls]
        assert steps[1:] == ["prefetch to 0", "event", *timed, "event"] * 2
        assert {call.device for call in calls} == {1}


@simulated
def test_a_profiles_gpu_is_measured_once_and_the_program_keeps_its_device_and_capture(cp, gpu, names):
    stream = cp.cuda.Stream(non_blocking=True)
    stream.begin_capture(cp.cuda.runtime.streamCaptureModeGlobal)
    limits = machine.limits(["cpu", names[1], "tpu:0", None, names[1][:-1] + "7"])
    stream.end_capture()
    assert cp.cuda.runtime.getDevice() == 0
    assert [device.device for device in limits.devices] == ["cpu", names[1]]
    assert {call.device for call in gpu.work()} == {1}
    device = limits.of(names[1])
    assert device.memory_ns(1e6, 1e6) == pytest.approx(1e6 / RATE * 1e9)
    assert device.bytes_per_second("host_to_device_pinned", 4096) == RATE
    assert (device.level(gpu.l2_bytes), device.flops_per_second("float32")) == ("L2", None)

    gpu.clear()
    assert machine.limits([names[1]]) == limits
    assert gpu.work() == []


@simulated
def test_it_takes_no_more_than_a_quarter_of_a_devices_free_memory(gpu, names):
    gpu.set_memory_limit(gpu.used_bytes() + 70_000)
    sweep_gpus([Gpu.named(names[0])], replace(SMALL, most_bytes=1 << 30))
    assert max(call.bytes for call in gpu.log("malloc")) == 8192


@simulated
@pytest.mark.parametrize("kind", ["host_malloc", "memcpy_d2h", "event_elapsed", "stream_create"])
def test_a_failing_route_is_named_and_the_others_go_on(gpu, names, kind):
    before = held(gpu)
    gpu.fail(kind, 2, nth=2)
    timings = sweep_gpus([Gpu.named(names[0])], SMALL).timings
    (note,) = timings.notes
    assert "failed: out of memory" in note and note.count(names[0]) in (1, 2)
    assert sum(len(sizes) == 3 for sizes in timings.lines.values()) == 10
    assert held(gpu) == before


@simulated
def test_with_no_time_each_route_still_has_a_point(gpu, names, tmp_path, capsys):
    out = tmp_path / "brief.json"
    assert main(["bandwidth", "--device", names[0], "--seconds", "1e-9", "-o", str(out)]) == 0
    assert [len(series.points) for series in opprof.load_sweep(out).series] == [2] + [1] * 10
    assert "ran out with 21 points left" in capsys.readouterr().err
    assert json.loads(out.read_text())["limits"]["sweep"] == "partial"


@pytest.mark.parametrize("header", ["cudaTypedefs.h", "hip/hip_runtime_api.h"])
def test_the_calls_match_the_vendors_header(header):
    rocm = Path(os.environ.get("ROCM_HOME", "/opt/rocm"), "include")
    folders = [places.wheel_folder("cuda") / "nvidia/cu13/include", rocm, Path("/usr/include")]
    if not (folders := [folder for folder in folders if (folder / header).exists()]):
        pytest.skip(f"it needs {header}, from CuPy's CUDA wheels or Debian's libamdhip64-dev")
    command = [
        *shlex.split(os.environ.get("CXX", "c++")),
        *("-std=c++17", "-fsyntax-only", f"-I{places.REPOSITORY / 'csrc'}", f"-I{folders[0]}"),
        *(["-DCHECK_HIP", "-D__HIP_PLATFORM_AMD__"] if header.startswith("hip") else []),
        Path(__file__).with_name("transfer_header_check.cpp"),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
