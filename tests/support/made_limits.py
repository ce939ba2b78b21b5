"""A machine with round figures, and records to hold against it."""

from dataclasses import replace

from made_profiles import profile_of, record
from opprof import Profile
from opprof.model.frozen import FrozenDict

KIB, MIB = 1 << 10, 1 << 20
# One thread's bytes for each nanosecond. Four threads have twice that.
RATES = {4 * KIB: 400, 64 * KIB: 200, 2 * MIB: 100, 64 * MIB: 20}


def curves(threads, factor, rates=RATES):
    points = [[size, factor * rate * 1e9] for size, rate in rates.items()]
    return [
        {"pattern": pattern, "threads": threads, "points": points}
        for pattern in ("read", "write", "copy", "triad", "update")
    ]


CPU = {
    "device": "cpu",
    "threads": 4,
    "caches": [
        {"name": "L1", "size_bytes": 32 * KIB},
        {"name": "L2", "size_bytes": MIB},
        {"name": "L3", "size_bytes": 32 * MIB},
    ],
    "bandwidth": curves(1, 1) + curves(4, 2),
    "arithmetic": [
        {"dtype": dtype, "threads": threads, "flops_per_second": rate * threads}
        for dtype, rate in (("float32", 100e9), ("float64", 50e9))
        for threads in (1, 4)
    ],
    "fresh_ns_per_byte": 0.25,
    "fresh_huge_ns_per_byte": 0.05,
}
GPU = {
    "device": "cuda:0",
    "bandwidth": [
        *curves(1, 1, {4 * KIB: 1000}),
        {"pattern": "device_to_host_pinned", "points": [[4 * KIB, 10e9]]},
    ],
    "arithmetic": [{"dtype": "float64", "flops_per_second": 5e12}],
}
LIMITS = {"machine": "made up", "devices": [CPU, GPU]}


def calls_of(name, call_ns, bytes_in, bytes_out, flops=None, calls=10, category="elementwise", **fields):
    """The figures are for one call. The operations default to one for each float64 written."""
    flops = bytes_out // 8 if flops is None else flops
    totals = {"bytes_in": calls * bytes_in, "bytes_out": calls * bytes_out, "flops": calls * flops}
    return record(
        name, calls, calls * call_ns, category=category, **{"first_ns": call_ns, **totals, **fields}
    )


def judged(*records, **sections):
    return profile_of(*records, **{"limits": LIMITS, **sections})


def under_limits(profile, ns_per_byte=1):
    """A recorded profile on the made-up machine, with made-up times: its evidence alone is real."""
    records = []
    for made in profile.records:
        moved_bytes = (made.bytes_in or 0) + (made.bytes_out or 0)
        time_ns = 400 * made.calls + ns_per_byte * moved_bytes
        times = dict.fromkeys(("total_ns", "self_ns", "program_ns"), time_ns)
        counters = FrozenDict(
            {name: n for name, n in made.counters.items() if not name.startswith(("gil_", "pool_"))}
        )
        records.append(
            made._replace(**times, first_ns=time_ns / made.calls, histogram=None, counters=counters)
        )
    return Profile(replace(profile.contents, records=tuple(records), limits=judged().contents.limits))
