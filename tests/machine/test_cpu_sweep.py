"""What the sweep measures, what it may take, and what it leaves alone."""

import itertools
import json
import os
import signal
from dataclasses import replace
from types import SimpleNamespace

import pytest

import opprof
from opprof import _native
from opprof.cli import main
from opprof.cli.commands import measuring
from opprof.machine import cpu_sweep, store
from opprof.machine.cpu_sweep import PATTERNS, sweep_cpu
from opprof.machine.host import Host, this_host
from opprof.machine.load import Usage, others_were_busy, usage
from opprof.machine.plan import FULL, KIB, MIB, QUICK, SweepError
from opprof.machine.timings import Line, Repetition, Timings, best_rate
from opprof.model.limits import Cache
from profiling import output_of

BRIEF = replace(FULL, sample_ns=2000, most_bytes=16 * KIB, cpu_seconds=1e4)
SERVER = Host("big", tuple(range(64)), (Cache("L1", 48 * KIB, 3 * MIB), Cache("L3", 32 * MIB, 256 * MIB)))


@pytest.fixture
def fake(monkeypatch):
    """A machine on a fake clock, where memory moves `rate` bytes a second."""
    state = SimpleNamespace(now=0.0, rate=1e12, free_bytes=1 << 40, mapped=[], alive=0, refused_bytes=1 << 60)

    def spend(work, effort):
        time_ns = max(1, int(1e9 * work / state.rate))
        state.now += effort.repetitions * time_ns / 1e9
        sample = SimpleNamespace(work=work, wall_ns=time_ns, cpu_ns=time_ns)
        return SimpleNamespace(way="fake", samples=[sample] * effort.repetitions, trials=[])

    class Probe:
        instructions = "fake"

        def __init__(self, cpus, most_bytes):
            self.most_bytes = 0
            if most_bytes > state.refused_bytes:
                raise MemoryError
            self.most_bytes = most_bytes
            state.alive += most_bytes
            state.mapped.append(state.alive)

        def __del__(self):
            state.alive -= self.most_bytes

        def grow(self, size_bytes):
            assert size_bytes <= self.most_bytes

        def bandwidth(self, pattern, size_bytes, effort):
            self.grow(size_bytes)
            return spend(size_bytes, effort)

        def arithmetic(self, is_float64, effort):
            return spend(1000, effort)

    monkeypatch.setattr(cpu_sweep, "monotonic", lambda: state.now)
    monkeypatch.setattr(cpu_sweep, "usage", lambda: None)
    monkeypatch.setattr(_native, "CpuProbe", Probe)
    monkeypatch.setattr(
        _native, "ProbeEffort", lambda repetitions, *_: SimpleNamespace(repetitions=repetitions)
    )
    monkeypatch.setattr(_native, "available_memory_bytes", lambda: state.free_bytes)
    return state


def sizes_of(sweep, threads):
    return sorted(sweep.timings.lines[Line("triad", threads)])


def test_sizes_go_from_4_kib_to_well_past_the_last_cache(fake):
    sweep = sweep_cpu(SERVER, FULL)
    assert set(sweep.timings.lines) == {
        Line(*pair) for pair in itertools.product((*PATTERNS, "zero"), (1, 64))
    }
    assert sizes_of(sweep, 1) == sorted([1 << power for power in range(12, 29)] + [48 * MIB])
    assert (sizes_of(sweep, 64)[0], sizes_of(sweep, 64)[-1]) == (128 * KIB, 2048 * MIB)
    assert {len(runs) for sizes in sweep.timings.lines.values() for runs in sizes.values()} == {9}
    assert (sweep.limits.sweep, sweep.limits.busy, sweep.timings.notes) == ("full", False, [])


@pytest.mark.parametrize("free_mib", [1, 64, 100, 1024, 5000])
def test_it_never_holds_more_than_a_quarter_of_the_free_memory(fake, free_mib):
    fake.free_bytes = free_mib * MIB
    sweep = sweep_cpu(SERVER, FULL)
    assert fake.free_bytes / 16 < max(fake.mapped) <= fake.free_bytes / 4
    assert any("lack of memory" in note for note in sweep.timings.notes) == (free_mib < 5000)


def test_it_makes_do_with_what_can_be_mapped(fake):
    fake.refused_bytes = 3 * MIB
    assert sizes_of(sweep_cpu(SERVER, QUICK), 1)[-1] == 2 * MIB
    fake.refused_bytes = 0
    with pytest.raises(SweepError, match="too little free memory"):
        sweep_cpu(SERVER, QUICK)


def test_when_time_runs_out_every_pattern_still_has_both_ends_and_on_one_thread_each_level(fake):
    fake.rate = 1e8
    sweep = sweep_cpu(SERVER, QUICK)
    assert [len(curve.points) for curve in sweep.limits.of("cpu").bandwidth] == [5] * 6 + [2] * 6
    assert sizes_of(sweep, 1) == [4 * KIB, 64 * KIB, 32 * MIB, 64 * MIB, 128 * MIB]
    assert sweep.limits.sweep == "partial"


@pytest.mark.parametrize(("quota", "threads"), [(None, 4), (0.3, 1), (2.0, 2), (2.9, 2), (16, 4)])
def test_a_containers_cpu_quota_limits_the_threads(monkeypatch, quota, threads):
    monkeypatch.setattr(_native, "allowed_cpus", lambda: [4, 6, 5, 7])
    monkeypatch.setattr(_native, "cpu_quota", lambda: quota)
    assert this_host().cpus == (4, 6, 5, 7)[:threads]


def test_disturbed_repetitions_neither_lower_a_limit_nor_pass_for_calm():
    calm, slow, held_up = (Repetition(1000, *times, "") for times in ((100, 99), (200, 200), (1000, 50)))
    assert best_rate([slow, calm, held_up]) == 1e10
    assert best_rate([held_up]) == 2e10
    assert not Timings({Line("read"): {1: [calm] * 99 + [held_up]}}).is_busy
    assert Timings({Line("read"): {1: [calm, held_up]}}).is_busy
    assert Timings({Line("read"): {1: [calm] * 999, 2: [held_up]}}).is_busy


def test_work_on_other_cpus_makes_a_sweep_busy(fake, monkeypatch):
    assert usage().passed > usage().idle > 0
    assert not others_were_busy(Usage(100, 50, 1), Usage(104, 51.5, 3))
    monkeypatch.setattr(cpu_sweep, "usage", iter([Usage(100, 50, 1), Usage(104, 51, 3)]).__next__)
    assert sweep_cpu(SERVER, QUICK).limits.busy


def test_the_command_writes_what_it_shows_and_keeps_the_limits(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(measuring, "FULL", BRIEF)
    assert main(["bandwidth", "--device", "cpu", "-o", str(tmp_path / "sweep.json")]) == 0
    shown = capsys.readouterr()
    assert "measuring the cpu on 1 thread" in shown.err and "Peak float64" in shown.out
    assert main(["bandwidth", str(tmp_path / "sweep.json")]) == 0
    assert capsys.readouterr().out == shown.out

    host, sweep = this_host(), opprof.load_sweep(tmp_path / "sweep.json")
    assert sweep.limits == store.read_limits(store.path_of(host.identity))
    assert {s.name for s in sweep.series} == {
        f"{p}/threads:{n}" for p in PATTERNS for n in (1, len(host.cpus))
    }
    entries = {
        entry["name"]: entry for entry in json.loads((tmp_path / "sweep.json").read_text())["benchmarks"]
    }
    for series in sweep.series[: len(PATTERNS)]:
        assert [(point.bytes, point.repetitions) for point in series.points] == [
            (4096, 9),
            (8192, 9),
            (16384, 9),
        ]
        for point in series.points:
            mean, stddev = (
                entries[f"{point.name}_{kind}"]["bytes_per_second"] for kind in ("mean", "stddev")
            )
            assert (point.mean_bytes_per_second, point.stddev_bytes_per_second) == pytest.approx(
                (mean, stddev)
            )
    cpu = sweep.limits.of("cpu")
    assert {(peak.dtype, peak.threads) for peak in cpu.arithmetic} == {
        *itertools.product(("float32", "float64"), (1, len(host.cpus)))
    }
    assert cpu.fresh_ns_per_byte > 0


def test_the_widest_instructions_are_chosen():
    with open("/proc/cpuinfo") as file:
        flags = file.read().split()
    if "sse2" not in flags:
        pytest.skip("it knows the flags of x86-64 only")
    known = {"avx512f": "AVX-512", "fma": "AVX with FMA", "avx": "AVX", "sse2": "SSE2"}
    assert _native.CpuProbe([0], 4096).instructions == next(known[flag] for flag in known if flag in flags)


def test_ctrl_c_stops_it_and_nothing_is_kept(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    add = Timings.add
    monkeypatch.setattr(Timings, "add", lambda *given: (add(*given), signal.raise_signal(signal.SIGINT)))
    monkeypatch.setattr(measuring, "FULL", BRIEF)
    old = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(["bandwidth", "--device", "cpu", "-o", str(tmp_path / "sweep.json")]) == 130
    finally:
        signal.signal(signal.SIGINT, old)
    assert list(tmp_path.glob("**/*.json")) == []
    assert "interrupted" in capsys.readouterr().err


def test_a_real_quick_sweep_keeps_to_the_process_limits_and_leaves_it_as_it_was(tmp_path):
    program = """
        import os, resource, signal, sys
        from opprof import machine

        def state():
            blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])
            return os.sched_getaffinity(0), blocked, os.listdir("/proc/self/fd"), "numpy" in sys.modules

        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        mapped_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped_bytes + (40 << 20),) * 2)
        before = state()
        cpu = machine.limits().of("cpu")
        print(state() == before, cpu.threads, cpu.bandwidth[0].points[-1][0] <= 32 << 20)
    """
    assert output_of(program, env={"XDG_CACHE_HOME": str(tmp_path), "OPPROF_LIMITS": ""}) == "True 1 True\n"
    assert len(os.listdir(tmp_path / "opprof")) == 2
