"""CuPy's calls leave the evidence that findings need."""

from collections import Counter
from dataclasses import replace

import pytest
from gpu_profiling import statement_in, warm_profile

from made_limits import GPU, LIMITS
from opprof.analysis.findings import findings_of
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
