"""Why a GPU was idle, against a count of microseconds and Holistic Trace Analysis; and the findings."""

import random

import pytest
from vendor_texts import ALL_REDUCE, as_trace, event

import opprof
from opprof import Profile
from opprof.cli import main
from samples import sample


def launched(number, launch_us, start_us, duration_us, name="gemm", kind="kernel", stream=7):
    return [
        event("cuda_runtime", "cudaLaunchKernel", launch_us, 1, correlation=number),
        event(kind, name, start_us, duration_us, correlation=number, device=0, stream=stream),
    ]


def kinds_of(profile):
    return {finding.kind: finding.saving_ns for finding in profile.findings()}


@pytest.mark.parametrize("seed", range(20))
def test_any_timeline_agrees_with_a_count_of_microseconds(load, seed):
    chance = random.Random(seed)
    names = {"gemm": "kernel", ALL_REDUCE: "kernel", "Memcpy HtoD": "gpu_memcpy"}
    work = [
        (
            start - chance.randrange(80),
            start,
            chance.randrange(1, 30),
            chance.choice([*names]),
            chance.randrange(3),
        )
        for start in chance.sample(range(100, 1200), 30)
    ]
    events = [e for n, (*w, name, s) in enumerate(work, 1) for e in launched(n, *w, name, names[name], s)]
    events += [
        event("user_annotation", f"r{n}", chance.randrange(1200), chance.randrange(99)) for n in range(4)
    ]
    (gpu,) = load(as_trace(chance.sample(events, len(events)))).gpu_time

    def ticks(chosen):
        return {tick for _, start, length, *_ in chosen for tick in range(start, start + length)}

    def waits_ns(chosen):
        busy, causes = ticks(chosen), {"host": 0, "kernel": 0, "other": 0}
        for launch, start, *_ in chosen:
            since = max((tick + 1 for tick in busy if tick < start), default=start)
            causes["host" if launch > since else "kernel" if start - since < 30 else "other"] += start - since
        return [1000 * time for time in causes.values()]

    def alone_ns(name):
        return 1000 * len(ticks(work) - ticks(each for each in work if each[3] != name))

    assert (gpu.busy_ns, gpu.idle_ns) == (1000 * len(ticks(work)), sum(waits_ns(work)))
    assert gpu.host_wait_ns == waits_ns(work)[0] == sum(each.time_ns for each in gpu.host_activity)
    assert (gpu.exposed_communication_ns, gpu.transfers.exposed_ns) == tuple(map(alone_ns, [*names][1:]))
    assert {s.stream: [s.host_wait_ns, s.kernel_wait_ns, s.other_wait_ns] for s in gpu.streams} == {
        str(stream): waits_ns([each for each in work if each[4] == stream]) for stream in range(3)
    }


# From Holistic Trace Analysis 0.5.0, in µs: the idle time, then each stream's three kinds of wait.
FROM_HTA = {
    "h100_launch_bound": (3598.39, {"7": (3598.39, 0, 0)}),
    "mi250_minitoy": (8762.84, {"0": (8762.84, 0, 0)}),
    "nccl_rank0": (675191.0, {"23": (1214793, 160, 34), "84": (794901, 6, 3142), "25": (560120, 35, 100413)}),
    "nccl_rank1": (
        651136.0,
        {"23": (1222526, 134, 30), "25": (556447, 17, 91823), "7": (407794, 3475, 524657)},
    ),
    "sglang_graph_decode": (463977.02, {"3": (398.64, 9.28, 273.69), "2": (465581.14, 0, 0)}),
    "v100_2021": (11896.0, {"7": (11896, 0, 0)}),
}


@pytest.mark.parametrize("name", FROM_HTA)
def test_samples_agree_with_holistic_trace_analysis(name):
    idle_us, streams = FROM_HTA[name]
    (gpu,) = opprof.load(sample(f"kineto/{name}.json.gz")).gpu_time
    assert gpu.idle_ns == pytest.approx(1000 * idle_us, abs=10)
    ours = {s.stream: (s.host_wait_ns, s.kernel_wait_ns, s.other_wait_ns) for s in gpu.streams}
    for stream, waits_us in streams.items():
        assert ours[stream] == pytest.approx([1000 * time_us for time_us in waits_us], abs=10)


def test_a_long_gap_names_what_the_host_did(load):
    host = [
        event("user_annotation", "step", 0, 9000),
        event("python_function", "train.py(12): next_batch", 100, 7000),
        event("cpu_op", "aten::stack", 200, 5000),
    ]
    profile = load(as_trace([*host, *launched(1, 5, 10, 90), *launched(2, 8000, 8100, 100, "relu")]))
    gap = profile.gpu_time[0].gaps[0]
    assert (gap.start_ns, gap.duration_ns, gap.next_name) == (90_000, 8_000_000, "relu")
    assert (gap.host.op, gap.host.scope, gap.host.time_ns) == ("aten::stack", "step", 5_000_000)
    (finding,) = profile.findings()
    assert (finding.kind, finding.source, finding.saving_ns) == ("launch", "train.py:12", 8_000_000)
    assert "ahead of time" in finding.advice
    assert Profile.from_json(profile.to_json()).findings() == [finding]


def test_many_short_gaps_call_for_fewer_launches(load):
    (finding,) = load(
        as_trace([e for n in range(1, 99) for e in launched(n, 20 * n, 20 * n + 3, 2)])
    ).findings()
    assert (finding.kind, finding.saving_ns) == ("launch", 97 * 18_000)
    assert "graph" in finding.advice


@pytest.mark.parametrize("period_us", [100, 400], ids=["busy", "idle, but launched in time"])
def test_a_gpu_with_work_queued_gets_no_finding(load, period_us):
    assert (
        load(as_trace([e for n in range(1, 99) for e in launched(n, n, period_us * n, 98)])).findings() == []
    )


@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [(ALL_REDUCE, "kernel", "communication"), ("Memcpy HtoD (Pageable -> Device)", "gpu_memcpy", "transfer")],
)
def test_only_what_nothing_overlaps_is_a_finding(load, name, kind, expected):
    def findings(start_us):
        return kinds_of(
            load(as_trace([*launched(1, 0, 10, 5000), *launched(2, 1, start_us, 3000, name, kind, 9)]))
        )

    assert findings(4010) == {expected: 2_000_000}
    assert findings(1000) == {}


def test_without_launch_calls_the_hosts_part_is_unknown(load):
    profile = load("KernelName,BeginNs,EndNs\n" + "".join(f"k,{n}00000,{n}10000\n" for n in range(1, 41)))
    (gpu,) = profile.gpu_time
    assert (gpu.host_wait_ns, gpu.streams[0].host_wait_ns, gpu.streams[0].other_wait_ns) == (
        None,
        None,
        39 * 90_000,
    )
    assert "no launch calls to confirm" in profile.findings()[0].evidence


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("kineto/h100_launch_bound.json.gz", {"launch"}),
        ("kineto/nccl_rank0.json.gz", {"launch", "communication"}),
        ("nsys/2026_h100_two_gpus.sqlite", {"transfer"}),
        ("rocprof/counter_passes.csv.gz", set()),
    ],
)
def test_the_samples_findings(name, kinds):
    assert set(kinds_of(opprof.load(sample(name)))) == kinds


@pytest.mark.parametrize("width", [80, 160])
def test_the_report_shows_the_waits(tmp_path, capsys, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    host = [event("user_annotation", "load\x1b[2J", 100, 7000)]
    (tmp_path / "t").write_text(as_trace([*host, *launched(1, 5, 10, 90), *launched(2, 8000, 8100, 100)]))
    assert main(["report", str(tmp_path / "t")]) == 0
    shown = capsys.readouterr().out
    assert "gpu:0, stream 7 2 190 µs 8.00 ms 8.00 ms 0 ns 0 ns" in " ".join(shown.split())
    assert "Longest gaps" in shown
    assert "\x1b" not in shown
    assert max(map(len, shown.splitlines())) <= width
