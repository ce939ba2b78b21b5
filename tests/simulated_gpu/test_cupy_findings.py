"""CuPy's calls leave the evidence that findings need."""

from collections import Counter
from dataclasses import replace

import pytest
from gpu_profiling import statement_in, warm_profile

from made_limits import GPU, LIMITS
from opprof.analysis.findings import findings_of
from opprof.analysis.launches import is_mostly_launch
from opprof.model.limits import check_limits

pytestmark = pytest.mark.simulated_gpu


def profile_of(cp, gpu, statement):
    names = {"cp": cp, "a": cp.ones((256, 256)), "b": cp.ones((256, 256)), "small": cp.ones(1)}
    return warm_profile(gpu, statement_in(names, statement))


@pytest.mark.parametrize(
    ("statement", "counter", "expected"),
    [
        ("a + b.T; a + b[0]", "strided_calls", 1),
        ("a ** 5; a ** 0.5", "small_power_multiplies", 3),
        ("a * b + b * a", "temporaries", 2),
    ],
)
def test_counter(cp, gpu, statement, counter, expected):
    counters = Counter()
    for op in profile_of(cp, gpu, statement).ops:
        counters.update(op.counters)
    assert counters[counter] == expected


def test_a_fetch_in_a_loop_is_found_and_one_after_it_is_not(cp, gpu):
    loop = "for _ in range(100):\n    a += b\n"
    (finding,) = profile_of(cp, gpu, loop + "    float(small[0])").findings()
    assert (finding.kind, finding.source) == ("transfer", "<statement>:3")
    assert profile_of(cp, gpu, loop + "float(small[0])").findings() == []


def test_a_time_that_is_mostly_launch_gives_no_finding_about_the_kernel(cp, gpu):
    def kinds():
        loop = "for _ in range(100):\n    a ** 3"
        contents = profile_of(cp, gpu, loop).contents
        limits = check_limits({**LIMITS, "devices": [{**GPU, "device": contents.records[0].device}]})
        return [finding.kind for finding in findings_of(replace(contents, limits=limits))]

    gpu.set_kernel_ns(1_000_000)
    assert kinds() == ["power"]
    gpu.set_launch_ns(100_000)
    gpu.set_kernel_ns(2_000)
    assert kinds() == []


def test_a_loop_whose_times_are_mostly_launch_is_judged_by_the_hosts_time_alone(cp, gpu):
    def found(contents, times):
        """`times` stretches what the events read."""
        keys = ("total_ns", "self_ns", "program_ns", "first_ns")
        records = [
            record._replace(
                **{key: times * getattr(record, key) for key in keys},
                histogram=None,
                counters={**record.counters, "launch_bound_ns": times * record.self_ns},
            )
            if is_mostly_launch([record])
            else record
            for record in contents.records
        ]
        return [(it.kind, it.saving_ns, it.message) for it in findings_of(replace(contents, records=records))]

    gpu.set_launch_ns(20_000)
    gpu.set_kernel_ns(2_000)
    for body, kind in (("small += small", "overhead"), ("small += small; small.get()", "transfer")):
        contents = profile_of(cp, gpu, f"for _ in range(600):\n    {body}").contents
        assert all(is_mostly_launch([record]) for record in contents.records)
        assert found(contents, 1) == found(contents, 2)
        assert any(name == kind and "the host's time" in words for name, _, words in found(contents, 1))


@pytest.mark.parametrize("body", ["a += b", "a += b; b.set(host)"])
def test_a_time_that_is_mostly_launch_shows_neither_small_work_nor_a_wait(cp, gpu, body):
    gpu.set_launch_ns(100_000)
    gpu.set_kernel_ns(2_000)
    profile = profile_of(cp, gpu, f"host = a.get()\nfor _ in range(600):\n    {body}")
    assert all(is_mostly_launch(op.records) for op in profile.ops if op.calls > 1)
    assert profile.findings() == []


def test_a_time_that_is_mostly_launch_gives_no_finding_about_a_whole_statement(cp, gpu):
    piece = cp.ones(64)

    def grow():
        gathered = piece
        for _ in range(100):
            gathered = cp.concatenate([gathered, piece])

    gpu.set_kernel_ns(1_000_000)
    gpu.set_bandwidth(1e7)
    assert [finding.kind for finding in warm_profile(gpu, grow).findings()] == ["growth"]
    gpu.reset()
    gpu.set_launch_ns(100_000)
    gpu.set_kernel_ns(2_000)
    assert warm_profile(gpu, grow).findings() == []
