"""The limits that a profile carries: their lookups, and their place in the file."""

import json
from dataclasses import replace

import pytest

import opprof
from opprof.model.limits import Curve, check_limits

SECTION = {
    "machine": "m",
    "busy": False,
    "devices": [
        {
            "device": "cpu",
            "threads": 4,
            "caches": [
                {"name": "L1", "size_bytes": 1000, "total_bytes": 4000, "later": [1]},
                {"name": "L2", "size_bytes": 50_000},
            ],
            "bandwidth": [
                {
                    "pattern": "read",
                    "threads": 1,
                    "points": [[500, 100e9], [2000, 30e9], [8000, 40e9], [10**6, 10e9]],
                },
                {"pattern": "read", "threads": 4, "points": [[2000, 400e9], [10**6, 8e9]]},
                {"pattern": "write", "threads": 1, "points": [[500, 50e9], [10**6, 5e9]]},
                {"pattern": "copy", "threads": 1, "points": [[500, 80e9], [10**6, 8e9]]},
                {"pattern": "update", "threads": 1, "points": [[500, 90e9], [10**6, 16e9]]},
            ],
            "arithmetic": [
                {"dtype": "float32", "threads": 1, "flops_per_second": 1e11},
                {"dtype": "float32", "threads": 4, "flops_per_second": 4e11},
            ],
        }
    ],
    "later": {"key": None},
}
CPU = check_limits(SECTION).of("cpu")


def profile_with(section):
    return json.dumps({"format": "opprof", "version": 1, "records": [], "limits": section})


@pytest.mark.parametrize(
    ("size_bytes", "rate"),
    [(1, 100e9), (1999, 100e9), (2000, 40e9), (999_999, 40e9), (10**6, 10e9), (1e12, 10e9)],
)
def test_a_size_gets_the_best_rate_from_the_size_below_it_on(size_bytes, rate):
    assert CPU.bytes_per_second("read", size_bytes) == rate


def test_more_threads_are_never_slower_than_one():
    assert CPU.bytes_per_second("read", 2000, None) == CPU.bytes_per_second("read", 2000, 4) == 400e9
    assert CPU.bytes_per_second("read", 2000, 2) == 2 * 100e9
    assert CPU.bytes_per_second("read", 10**6, None) == 10e9
    assert [CPU.flops_per_second("float32", threads) for threads in (1, None)] == [1e11, 4e11]


def test_levels():
    assert [CPU.level(size) for size in (1000, 1001, 50_000, 50_001)] == ["L1", "L2", "L2", "memory"]
    assert CPU.level(4000, None) == "L1"


def test_the_least_time_for_traffic():
    assert CPU.memory_ns(1e7, 0) == pytest.approx(1e7 / 10)
    assert CPU.memory_ns(0, 1e7) == pytest.approx(1e7 / 5)
    assert CPU.memory_ns(1e7, 1e7) == pytest.approx(2e7 / 16)
    assert CPU.memory_ns(1e7, 1e7, in_place=False) == pytest.approx(2e7 / 10)
    # In place, 600 kB read and written are 600 kB of cache, and not 1.2 MB.
    assert CPU.memory_ns(6e5, 6e5) == pytest.approx(12e5 / 90)


def test_the_rate_of_zeroing_bounds_only_an_op_that_reads_no_array():
    cpu = replace(CPU, bandwidth=(*CPU.bandwidth, Curve("zero", ((1, 50e9),))))
    assert cpu.memory_ns(8, 1e7) == pytest.approx(1e7 / 50, rel=1e-3)
    assert cpu.memory_ns(1e7, 1e7) == CPU.memory_ns(1e7, 1e7)


def test_what_was_not_measured_is_unknown():
    bare = check_limits({"machine": "m", "devices": [{"device": "cuda:0"}]})
    assert bare.of("cpu") is None
    assert bare.of("cuda:0").memory_ns(1, 1) is None
    assert (CPU.flops_per_second("float16"), CPU.bytes_per_second("triad", 1)) == (None, None)


def test_it_survives_a_load_and_a_save_with_keys_from_later_versions():
    assert json.loads(opprof.Profile.from_json(profile_with(SECTION)).to_json())["limits"] == SECTION


@pytest.mark.parametrize(
    ("device", "message"),
    [
        ({"bandwidth": [{"pattern": "read", "points": []}]}, r"bandwidth\[0\].points is empty"),
        ({"bandwidth": [{"pattern": "read", "points": [[1, 0]]}]}, "is 0, not a rate"),
        ({"bandwidth": [{"pattern": "read", "points": [[1]]}]}, "not a pair"),
        ({"arithmetic": [{"dtype": "float32", "flops_per_second": "fast"}]}, "not a number"),
        ({"caches": [{"name": "L1"}]}, "size_bytes is missing"),
        ({"threads": 0}, "from 1 up"),
    ],
)
def test_a_damaged_section_is_refused_at_load(device, message):
    with pytest.raises(opprof.ProfileFileError, match=rf"limits.devices\[0\].*{message}"):
        opprof.Profile.from_json(profile_with({"machine": "m", "devices": [{"device": "cpu", **device}]}))
