import pytest

from opprof.analysis.launches import is_mostly_launch
from opprof.model.gpu_peaks import published_bandwidth
from opprof.model.record import Record


@pytest.mark.parametrize(
    ("counters", "total_ns", "expected"),
    [
        ({"launch_bound_ns": 120_000, "launch_bound_calls": 1}, 240_000, True),
        ({"launch_bound_ns": 120_000, "launch_bound_calls": 24}, 240_001, False),
        ({"host_ns": 500_000}, 240_000, False),
        # Older profiles have only the count.
        ({"launch_bound_calls": 24}, 240_000, True),
        ({"launch_bound_calls": 12}, 12 * 10_000 + 12 * 5_700_000, False),
        ({"launch_bound_calls": 2}, 240_000, False),
    ],
)
def test_launches_are_weighed_by_time(counters, total_ns, expected):
    assert is_mostly_launch([Record("add", 24, total_ns, device="cuda:0", counters=counters)]) is expected


def test_an_amd_gpus_rate_comes_from_the_table():
    assert published_bandwidth("AMD Instinct MI300X") == pytest.approx(5.3e12)
    assert published_bandwidth("Simulated HIP GPU 0") is None
